"""The readers who have asked to be forgotten."""

from collections import defaultdict

from dateline.records.events import Click, Forget
from model.state.readers import Reader


class Forgotten:
    def __init__(self) -> None:
        self.by_reader: dict[str, set[Forget]] = defaultdict(set)

    def add(self, forget: Forget) -> None:
        self.by_reader[forget.user_id].add(forget)

    def covers(self, click: Click) -> bool:
        forgets = self.by_reader.get(click.user_id, ())
        return any(each.covers(click.time, click.route, click.offset) for each in forgets)

    def must_erase(self, user_id: str, reader: Reader) -> bool:
        """Whether the reader's state rests on any click that is covered."""
        earliest = reader.first_active
        firsts = [(route, reader.first_offsets.get(route, 0)) for route in reader.offsets]
        return any(
            forget.covers(earliest, route, offset)
            for forget in self.by_reader.get(user_id, ())
            for route, offset in firsts or [(0, -1)]
        )
