"""Errors that are the user's to mend. Commands print them without a traceback."""


class DatelineError(Exception):
    """The message names the cause and, where there is one, the remedy."""

    exit_code = 1


class UsageError(DatelineError):
    exit_code = 2


class UnreachableError(DatelineError):
    """Worth trying again."""


class NewerFormatError(DatelineError):
    def __init__(self, what: str, found: object, known: int) -> None:
        super().__init__(
            f"{what} has format {found}, and this release reads format {known}. Upgrade Dateline."
        )
