"""When, in a replay, each control record and each revision of an article takes effect."""

from collections import deque

import polars as pl

from dateline.records.events import Article, ControlRecord
from dateline.records.times import DAY
from model.engine.engine import Engine
from offline.archive.schemas import to_record
from offline.archive.store import Archive


def control_schedule(archive: Archive) -> deque[tuple[int, ControlRecord]]:
    """Each with the time from which it holds: never after one that follows it in the log."""
    since = pl.coalesce("applied_at", "time").cum_min(reverse=True).over("partition")
    rows = archive.control_records().sort("partition", "offset").with_columns(since=since)
    ordered = rows.sort("since", maintain_order=True).collect()
    return deque(
        (row["since"], to_record(row, ControlRecord)) for row in ordered.iter_rows(named=True)
    )


def revision_schedule(
    archive: Archive, engine: Engine, start: int, end: int
) -> deque[tuple[int, Article]]:
    """Each revision with the time from which it holds, in that order.

    That is when it was received. But a first revision is known from the start, since a newsroom
    often announces its back catalogue after the clicks; the engine still waits for its publish
    time. To spare the catalog, one that is published later comes in the day before.
    """
    revisions = archive.articles()
    published, received = pl.col("published_at"), pl.col("received_at")
    if revisions.select(pl.len()).collect().item() > engine.settings.max_articles:
        clicked = archive.clicks(start - engine.memory, end)
        shown = archive.impressions(start, end)
        named = (
            clicked.select("article_id"),
            archive.with_urls_resolved(archive.control_records()).select("article_id"),
            *(shown.select(article_id=pl.col(each).explode()) for each in ("history", "shown")),
        )
        ids = pl.concat(named).unique().collect(engine="streaming").to_series()
        oldest = start - max(1, engine.settings.max_age_days) * DAY
        recent = published.max().over("article_id") >= oldest
        revisions = revisions.filter(pl.col("article_id").is_in(ids.implode()) | recent)
    early = pl.when(published.is_null()).then(0).otherwise((published // DAY - 1) * DAY)
    first = pl.col("article_id").is_first_distinct() & ~pl.col("withdrawn")
    since = pl.when(first).then(pl.min_horizontal(early, received)).otherwise(received)
    rows = revisions.with_columns(since=since).filter(pl.col("since") < end)
    ordered = rows.sort("since", maintain_order=True).collect()
    return deque((row["since"], to_record(row, Article)) for row in ordered.iter_rows(named=True))
