"""How much each reader read, and whether two arms differ in that."""

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

import numpy as np
import polars as pl

from dateline.records.times import DAY
from model.state.readers import BOT_LIMIT
from offline.archive.store import Archive
from offline.evaluation.click_through import impressions_with_clicks
from offline.evaluation.metrics import Estimate

# Each is one column's sum over another's.
MEASURES = {
    "articles_per_reader": ("articles", "one"),
    "articles_per_session": ("articles", "sessions"),
    "return_rate": ("returned", "one"),
    "click_through_rate": ("clicked", "seen"),
}
MIN_READERS = 30  # In each arm. With fewer, the normal interval is too narrow.


class Difference(NamedTuple):
    difference: float
    margin: float
    relative: float  # To the control.
    relative_margin: float

    @property
    def significant(self) -> bool:
        return abs(self.difference) > self.margin


def by_reader(archive: Archive, span: range, gap: int) -> pl.DataFrame:
    """A row for everybody who clicked or asked for a list, bots aside.

    An article counts once in a session. If any are announced, other pages do not count.
    """
    time, announced = pl.col("time"), archive.articles().select("article_id").unique().collect()
    is_article = pl.col("article_id").is_in(announced.to_series().implode()) | announced.is_empty()
    clicks = archive.clicks(span.start, span.stop).select("user_id", "article_id", "time")
    sessions = (
        clicks.with_columns(session=(time.diff() > gap).fill_null(True).cum_sum().over("user_id"))
        .group_by("user_id", "session")
        .agg(
            time.min(), clicks=pl.len(), articles=pl.col("article_id").filter(is_article).n_unique()
        )
    )
    visits = pl.concat(
        [sessions, archive.assigned(span.start, span.stop).select("user_id", "time")],
        how="diagonal",
    )
    readers = visits.group_by("user_id").agg(
        pl.col("articles").sum(),
        sessions=pl.col("session").count(),
        returned=(time // DAY).n_unique() > 1,
        longest=pl.col("clicks").max().fill_null(0),
    )
    shown = impressions_with_clicks(archive, span).group_by("user_id")
    both = readers.join(shown.agg(pl.col("clicked").sum(), seen=pl.len()), "user_id", "left")
    people = both.filter(pl.col("longest") <= BOT_LIMIT).drop("longest").with_columns(one=1)
    return people.with_columns(pl.exclude("user_id").cast(float).fill_null(0)).collect()


def measured(readers: pl.DataFrame) -> Iterator[tuple[str, Estimate]]:
    """Readers are independent, and their clicks are not: the variance is by the delta method."""
    for name, columns in MEASURES.items():
        above, below = (readers[column].to_numpy() for column in columns)
        if total := below.sum():
            ratio = above.sum() / total
            variance = np.square(above - ratio * below).sum() * len(above) / max(len(above) - 1, 1)
            yield name, Estimate(float(ratio), float(1.96 * sqrt(variance) / total))


def difference(arm: Estimate, control: Estimate) -> Difference | None:
    if not control.mean:
        return None
    ratio = arm.mean / control.mean
    relative_margin = float(np.hypot(arm.margin, ratio * control.margin)) / control.mean
    margin = float(np.hypot(arm.margin, control.margin))
    return Difference(arm.mean - control.mean, margin, ratio - 1, relative_margin)


def split_is_wrong(counts: list[int], shares: list[float]) -> bool:
    """Whether some arm is so far from its share that chance does that once in a thousand."""
    total, wanted = sum(counts), np.array(shares) / sum(shares)
    deviations = np.sqrt(total * wanted * (1 - wanted))
    return bool((np.abs(counts - total * wanted) > 3.5 * deviations + 1).any())
