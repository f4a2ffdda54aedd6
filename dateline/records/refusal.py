"""Why a record goes no further."""

CODES = (
    *("empty", "too_large", "invalid_json"),
    *("invalid_field", "missing_field", "invalid_time", "unknown_action"),
)


class RefusedError(Exception):
    """A record that cannot be used. The reason repeats no value, which may be personal."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class SkippedError(Exception):
    """A sound record of a kind that is not wanted, such as a tracker's other events."""
