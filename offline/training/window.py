"""The days that a model is made from, and where its held-out hours begin."""

from collections import Counter
from datetime import date, timedelta
from functools import cached_property
from itertools import accumulate
from math import ceil

import numpy as np
import polars as pl

from dateline import gazetteer
from dateline.errors import DatelineError
from dateline.records.events import Place
from dateline.records.times import DAY, HOUR, start_of
from dateline.settings import Settings
from model.places.locations import locate
from offline.archive.store import Archive
from offline.cases import clicks_with_next
from offline.replay import Replay
from offline.workspace import describe

MIN_CASES = 100
_MIN_DAYS, _PLENTY = 3, 100_000  # cases
_ENOUGH = 2 * MIN_CASES  # To advise. Some are held out, and some were never shortlisted.


class Window:
    """The `days` days before `day`. Training has them until `split`, and the check the rest."""

    def __init__(
        self,
        settings: Settings,
        archive: Archive,
        day: date,
        days: int | None,
        impressions: bool = False,
    ) -> None:
        """Its cases are `impressions`, if that is asked for and it has any.

        With no number of `days`, it takes as many as a quiet site needs. On a very busy one, it
        takes only their latest part, and its cases are those of a sample of the readers.
        """
        self._settings, self._whole, self._day, self.end = settings, archive, day, start_of(day)
        span, most = (days or _MIN_DAYS) * DAY, settings.training.max_clicks
        records = max(1, archive.count(self.end - span, self.end))
        self._one_in = ceil(min(records, most) / settings.training.sampled_clicks)
        self.archive = archive.parted(self._one_in)[0]
        self.days = days or self._enough_days()
        self.start = self.end - (span * most // records if records > most else self.days * DAY)
        shown = self.archive.impressions(self.start, self.end).select("time").collect()["time"]
        self.has_impressions = impressions and len(shown) > 0
        times = shown.to_numpy() if self.has_impressions else self._case_times(self.start, self.end)
        self.require(len(times))

        # The held-out hours hold at least 1,000 cases, but at most a fifth.
        hours = settings.training.held_out_hours * HOUR
        count = len(times) - int(np.searchsorted(times, times[-1] - hours))
        self.split = int(times[-min(max(count, 1000), len(times) // 5)])
        self.training_cases = max(1, int(np.searchsorted(times, self.split)))
        self.held_out_cases = len(times) - self.training_cases

    def hold_nothing_out(self) -> None:
        self.training_cases += self.held_out_cases
        self.split, self.held_out_cases = self.end, 0

    def replay(self) -> Replay:
        span = self.start, self.end, self.readers_country
        return Replay(
            self._settings,
            self._whole,
            *span,
            for_impressions=self.has_impressions,
            one_in=self._one_in,
        )

    @cached_property
    def readers_country(self) -> str | None:
        """Where most readers are."""
        if not self._settings.use_places:
            return None
        places = self.archive.clicks(self.start, self.end).group_by(*Place.__struct_fields__).len()
        countries: Counter[int] = Counter()
        for *names, count in places.sort(pl.all()).top_k(1000, by="len").collect().rows():
            countries[locate(Place(*names), 0)[0]] += count
        nodes = (gazetteer.get(country) for country, _ in countries.most_common())
        return next((node.name for node in nodes if node), None)

    def require(self, cases: int) -> None:
        if cases < MIN_CASES:
            first, last = (self._day - timedelta(back) for back in (self.days, 1))
            raise DatelineError(
                f"too little to train on. From {first} to {last}, {cases} clicks led on to an "
                f"article that could have been offered, and {MIN_CASES} are needed. "
                f"{describe(self.archive)} {self._advice()}".strip()
            )

    def _enough_days(self) -> int:
        """Days that are missing from the archive's end are an outage, and are not passed over."""
        days, cases, archived = _MIN_DAYS, 0, self.archive.days()
        for day in (day for day in reversed(archived) if day < self._day):
            back = (self._day - day).days
            if cases >= _PLENTY or back > (self._settings.keep_days if cases else _MIN_DAYS):
                break
            days = max(days, back)
            cases += len(self._case_times(start_of(day), start_of(day) + DAY))
        return days

    def _case_times(self, start: int, end: int) -> np.ndarray:
        followed = clicks_with_next(self.archive, start, end, self._settings.session_gap, end)
        return followed.drop_nulls("next").select("time").collect()["time"].to_numpy()

    def _advice(self) -> str:
        """The latest days that hold enough."""
        if not (days := self.archive.days()[::-1]):
            return ""
        counts = (len(self._case_times(start, start + DAY)) for start in map(start_of, days))
        seen, total = [], 0
        for day, total in zip(days, accumulate(counts), strict=True):
            seen += [day] * bool(total)
            if total >= _ENOUGH:
                break
        if total < 1.25 * MIN_CASES:
            return f"All its days have {total} such clicks, so no --day or --days would work yet."
        after = seen[0] + timedelta(1)
        needed = max((after - seen[-1]).days, self._settings.training.days or _MIN_DAYS)
        if after == self._day and needed <= self.days:
            return "Most next clicks are on articles that are not announced, or are too old."
        return f"This would work: offline retrain --day {after} --days {needed}"
