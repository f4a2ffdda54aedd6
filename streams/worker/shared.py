"""What a worker learns from the articles and the other workers, and what it tells them."""

import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from aiokafka import ConsumerRecord

from dateline.kafka.topics import names
from dateline.records.refusal import RefusedError, SkippedError
from dateline.records.topics import TopicDecoder
from model import wire
from model.engine.engine import Engine
from model.state.readers import SessionEvent
from streams.kafka.follower import Follower, Handler
from streams.kafka.publisher import Outbox, new_outbox
from streams.worker.served_model import ServedModel

_ABSORB_AT_ONCE = 1000
_GRAPH_BYTES = 16 << 20  # Of the latest events, from which a starting worker rebuilds the graph.


class Shared:
    def __init__(
        self, engine: Engine, model: ServedModel, follower: Callable[[str, Handler, int], Follower]
    ) -> None:
        self._engine, self._model = engine, model
        self._topics, self._decoder = names(engine.settings), TopicDecoder(engine.settings)
        self._sender = uuid.uuid4().bytes
        self._unshared: list[SessionEvent] = []
        self._latest: deque[tuple[str, int, int]] = deque()  # Records: topic id, offset and size.
        self._latest_bytes = 0
        self.articles = follower(self._topics.articles, self._on_articles, 8)
        self.signals = follower(self._topics.signals, self._on_signals, 16)

    def note(self, events: list[SessionEvent]) -> None:
        self._unshared += map(SessionEvent.shared, events)

    def take_outbox(self) -> Outbox:
        """The events noted since the last call."""
        outbox, unshared, self._unshared = new_outbox(), self._unshared, []
        for value in wire.pack_events(unshared):
            outbox[self._topics.signals, 0].append((self._sender, value, []))
        return outbox

    def restart_point(self) -> tuple[str, int]:
        """A topic id and an offset, from which to read on after a snapshot that is taken now."""
        return self._latest[0][:2] if self._latest else ("", 0)

    def _on_signals(self, records: list[ConsumerRecord], topic_id: str) -> None:
        events: list[SessionEvent] = []
        for record in records:
            self._latest.append((topic_id, record.offset, record.serialized_value_size))
            self._latest_bytes += record.serialized_value_size
            while self._latest_bytes > _GRAPH_BYTES:
                self._latest_bytes -= self._latest.popleft()[2]
            if record.key != self._sender:
                with suppress(RefusedError):
                    events += wire.unpack_events(record.value)
        for start in range(0, len(events), _ABSORB_AT_ONCE):
            self._engine.absorb(events[start : start + _ABSORB_AT_ONCE])

    def _on_articles(self, records: list[ConsumerRecord], topic_id: str) -> None:
        for record in records:
            with suppress(RefusedError, SkippedError):  # The intake reports it.
                article = self._decoder.article(record, topic_id)
                self._model.expect(self._engine.catalog.announce(article))
        self._engine.prepare()
