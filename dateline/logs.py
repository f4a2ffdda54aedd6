"""Log lines as JSON, for a log collector."""

import json
import logging
import sys
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def format_logs(chosen: str | None) -> None:
    """Unless a format is `chosen`, a terminal gets text, and anything else JSON."""
    if chosen == "json" or not (chosen or sys.stderr.isatty()):
        logging.captureWarnings(True)
        for handler in logging.getLogger().handlers:
            handler.setFormatter(_JsonLines())
