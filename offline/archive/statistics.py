"""What some days of clicks amount to. It sees one day at a time, and keeps little."""

import polars as pl

from dateline.records.times import to_datetime


class Statistics:
    def __init__(self, gap: int) -> None:
        self.clicks, self._gap = 0, gap
        self._sessions = self._placed = 0
        self._span: list[int] = []
        self._readers = pl.Series(dtype=pl.UInt64)
        self._articles = pl.DataFrame(schema={"article_id": pl.String, "len": pl.Int64})
        self._open = pl.DataFrame(schema={"reader": pl.UInt64, "time": pl.Int64})  # At midnight.

    def count(self, clicks: pl.LazyFrame) -> None:
        """A day's. Days come in order."""
        time, placed = pl.col("time"), pl.any_horizontal(pl.col("country", "region", "city") != "")
        day = clicks.select("user_id", "article_id", time, placed=placed).collect()
        if day.is_empty():
            return
        reads = day.select(reader=pl.col("user_id").hash(), time=time)
        both = pl.concat([self._open, reads]).sort("reader", "time")
        goes_on = (pl.col("reader") == pl.col("reader").shift()) & (time.diff() <= self._gap)
        self._sessions += day.height - both.select(goes_on.sum()).item()
        self._open = both.filter(time >= time.max() - self._gap).group_by("reader").max()
        self._readers = pl.concat([self._readers, reads["reader"].unique()]).unique()
        on_articles = day.group_by("article_id").len().cast({"len": pl.Int64})
        self._articles = pl.concat([self._articles, on_articles]).group_by("article_id").sum()
        self._placed += int(day["placed"].sum())
        self._span += day.select(first=time.min(), last=time.max()).row(0)
        self.clicks += day.height

    def lines(self, known_articles: pl.LazyFrame) -> list[str]:
        first, last = (f"{to_datetime(at(self._span)):%F %H:%M}" for at in (min, max))
        known = self._articles.lazy().join(
            known_articles.select("article_id"), "article_id", "semi"
        )
        on_known = known.select(pl.col("len").sum()).collect().item()
        return [
            f"from {first} to {last} UTC",
            f"{len(self._readers):,} readers, {self._sessions:,} sessions, "
            f"{self._articles.height:,} articles",
            f"{self._placed / self.clicks:.1%} with a place, "
            f"{on_known / self.clicks:.1%} on a known article",
        ]
