"""Recommendations and dead letters, for a person at a terminal."""

import time
from contextlib import suppress

import msgspec

from dateline.console import printable
from dateline.records.events import Recommendation
from dateline.records.refusal import RefusedError, SkippedError
from dateline.records.topics import TopicDecoder
from dateline.settings import Settings
from streams.tools import TopicReader

_SHOWN = 5
_READ_EVERY = 10  # seconds


class Readable:
    def __init__(self, settings: Settings) -> None:
        self._articles = TopicReader(settings, settings.articles_topic)
        self._decoder = TopicDecoder(settings)
        self._titles: dict[str, str] = {}
        self._read_at = -float("inf")

    def text(self, value: bytes) -> str:
        with suppress(msgspec.DecodeError):
            return self._list(msgspec.json.decode(value, type=Recommendation))
        with suppress(msgspec.DecodeError, KeyError):
            letter = msgspec.json.decode(value, type=dict)
            return printable(
                "{topic}, partition {partition}, offset {offset}: {reason}".format_map(letter)
            )
        return printable(value.decode(errors="replace"))

    def _list(self, message: Recommendation) -> str:
        self._read_titles()
        about = message.user_id or "no reader", message.placement, message.model, message.arm
        lines = [f"{message.timestamp:%T}  {', '.join(filter(None, about))}"]
        for item in message.items[:_SHOWN]:
            title = self._titles.get(item.article_id) or item.article_id
            lines.append(f"  {item.score:.2f}  {title[:70]}  ({item.reason.replace('_', ' ')})")
        if more := len(message.items[_SHOWN:]):
            lines.append(f"        and {more} more")
        return "\n".join(map(printable, lines))

    def _read_titles(self) -> None:
        if time.monotonic() > self._read_at + _READ_EVERY:
            for record in self._articles.new_records():
                with suppress(RefusedError, SkippedError):
                    article = self._decoder.article(*record)
                    self._titles[article.article_id] = article.title
            self._read_at = time.monotonic()
