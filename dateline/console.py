"""What the three commands share: error reports, logging and progress bars."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import typer
from typer.core import TyperGroup

from dateline.errors import DatelineError


class _ClientLog(logging.Handler):
    """kafka-python times out on a wrong password or certificate, and only logs the cause."""

    cause = ""

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection to"):
            self.cause = record.getMessage()
            if "disconnected" in self.cause:
                self.cause += ". A broker hangs up on a wrong password, or the wrong TLS setting."

    def explain(self, error: object) -> str:
        cause, self.cause = self.cause, ""
        return f"{error}. {cause}" if cause else str(error)


client_log = _ClientLog()


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        for package in ("dateline", "model", "streams", "offline", "deploy"):
            logging.getLogger(package).setLevel(logging.INFO)
        logging.getLogger("kafka").addHandler(client_log)
        logging.getLogger("kafka").propagate = False
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer ends quietly, as `| head` expects.
        except (DatelineError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(getattr(error, "exit_code", 1)) from None


def printable(text: str) -> str:
    """Somebody else's text, which must not steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def commands(summary: str) -> typer.Typer:
    """A command with subcommands. These import what they need when run, so that --help is quick."""
    return typer.Typer(
        cls=_Commands,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


class Advance(Protocol):
    def __call__(self, amount: int, /) -> None: ...


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Advance]:
    """A bar on a terminal; in a log file, one line when the work ends."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
