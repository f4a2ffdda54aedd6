"""Lets each click into the shared state once, however often it is shared."""

from model.state.readers import SessionEvent

_RECENT = 100_000


class Deduplicator:
    """High-water marks catch a replay, at any distance.

    They cannot catch one event that was sent twice, to two partitions, when a crash makes the
    other copy arrive first. The recent events do.
    """

    def __init__(self) -> None:
        self.restored: dict[int, int] = {}  # The marks of the snapshot that the state began with.
        self._marks: dict[int, int] = {}
        self._recent: set[int] = set()
        self._earlier: set[int] = set()

    def marks(self) -> dict[int, int]:
        """The last offset that has been counted, by route."""
        routes = self.restored.keys() | self._marks.keys()
        return {
            each: max(self.restored.get(each, -1), self._marks.get(each, -1)) for each in routes
        }

    def is_new(self, event: SessionEvent) -> bool:
        if event.offset >= 0:
            if self._marks.get(event.route, -1) >= event.offset:
                return False
            self._marks[event.route] = event.offset
        if event.event in self._recent or event.event in self._earlier:
            return False
        self._recent.add(event.event)
        if len(self._recent) == _RECENT:
            self._earlier, self._recent = self._recent, set()
        return True

    def not_restored(self, events: list[SessionEvent], new: list[bool]) -> list[bool]:
        """Those of the `new` events that the snapshot has not counted."""
        if not self.restored:
            return new
        return [
            is_new and not self.restored.get(event.route, -1) >= event.offset >= 0
            for event, is_new in zip(events, new, strict=True)
        ]
