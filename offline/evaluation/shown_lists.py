"""Lists that another recommender made, or that workers published, evaluated by the next clicks."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from msgspec import Meta, Struct

from dateline.errors import DatelineError
from dateline.files.import_report import ImportReport
from dateline.files.reading import PATTERNS, read_tables
from dateline.files.sources import find_files
from dateline.records.clock import Clock
from dateline.records.decoding import MAX_ARTICLE_BYTES, Source, check_id, check_time, parse
from dateline.records.layout import Layout
from dateline.records.refusal import RefusedError
from dateline.records.times import MINUTE
from dateline.settings import LayoutSettings
from offline.evaluation import metrics
from offline.evaluation.ranking import Outcome
from offline.evaluation.verdict import AGAINST

Row = tuple[str, str, int | None, list[str], str, str]

_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("user_id", "event_id"), pl.String),
    "made_at": pl.Int64,
    "items": pl.List(pl.String),
    **dict.fromkeys(("experiment", "arm"), pl.String),
}


class _Item(Struct):
    article_id: str | int


class _List(Struct):
    user_id: str | int | None = None
    event_id: str | int | None = None
    timestamp: Any = None
    items: Annotated[list[_Item | str | int], Meta(max_length=1000)] = []
    experiment: str = ""
    arm: str = ""


def decode_list(source: Source, clock: Clock) -> Row:
    sent = parse(source, _List, MAX_ARTICLE_BYTES)
    event_id = check_id(sent.event_id, "event_id", needed=False)
    if (time := check_time(sent.timestamp, "timestamp", clock)) is None and not event_id:
        raise RefusedError("missing_field", "it has neither an event_id nor a timestamp")
    ids = [str(item.article_id if isinstance(item, _Item) else item) for item in sent.items]
    return check_id(sent.user_id, "user_id"), event_id, time, ids, sent.experiment, sent.arm


def as_frame(rows: Iterable[Row]) -> pl.DataFrame:
    remaining, frames = iter(rows), [pl.DataFrame(schema=_COLUMNS)]
    while some := list(islice(remaining, 50_000)):
        frames.append(pl.DataFrame(some, _COLUMNS, orient="row"))
    return pl.concat(frames)


def read_lists(path: Path, options: LayoutSettings) -> pl.DataFrame:
    """A refused row is an error, since it could only count against its recommender."""
    report = ImportReport()
    files, layout = (
        find_files([path], PATTERNS, options.encoding),
        Layout(_List.__struct_fields__, options),
    )
    lists = as_frame(read_tables(files, layout, ["user_id", "items"], decode_list, report))
    if report.refused:
        raise DatelineError("; ".join(report.refusals()))
    if not lists["items"].list.len().sum():
        raise DatelineError(f"{path} holds no list. Name their field with --map items=FIELD.")
    return lists


def ranks_on(lists: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """For each case, its list's `arm` and the `rank` of the next article there. Null for no list.

    A click's list is the one with its event_id. Else it is the reader's nearest in time, within a
    minute, unless that is as near to their next click: it may have been made for that one.
    """
    lists = lists.with_row_index("list")
    keys = cases.select("user_id", "event_id", "timestamp", "wait", "next").with_row_index("case")
    by_event = lists.unique(["user_id", "event_id"], keep="first").select(
        "user_id", "event_id", "list"
    )
    own = keys.join(by_event, ["user_id", "event_id"], "left", maintain_order="left")["list"]
    timed = lists.drop_nulls("made_at").select("user_id", "made_at", "list").sort("made_at")
    near = keys.sort("timestamp").join_asof(
        timed,
        left_on="timestamp",
        right_on="made_at",
        by="user_id",
        strategy="nearest",
        tolerance=MINUTE,
        check_sortedness=False,
    )
    in_time = 2 * (pl.col("made_at") - pl.col("timestamp")) < pl.col("wait").clip(1)
    chosen = own.fill_null(near.sort("case").select(pl.when(in_time).then("list")).to_series())
    found = keys.with_columns(list=chosen).join(
        lists.select("list", "items", "arm"), "list", "left", maintain_order="left"
    )
    ranks = [
        None if items is None else items.index(article) + 1.0 if article in items else np.inf
        for items, article in found.select("items", "next").iter_rows()
    ]
    return found.select("arm", rank=pl.Series(ranks, dtype=pl.Float64))


def scores_of(ranks: pl.Series) -> pl.DataFrame:
    """The metrics that a list alone can tell."""
    return pl.DataFrame(metrics.accuracy(ranks.to_numpy(), np.ones(1))).drop("auc")


def beside(outcome: Outcome, lists: pl.DataFrame) -> Outcome:
    """Add the lists as the ranker "against". All are then evaluated on the cases that have one."""
    ranks = ranks_on(lists, outcome.cases)["rank"]
    if ranks.null_count() == len(ranks):
        raise DatelineError(
            "no list of --against belongs to a click of that day. A list needs its reader's "
            "user_id, and the click's event_id or a timestamp within a minute of the click's."
        )
    part = outcome.where(pl.lit(ranks.is_not_null()))
    scores = part.scores | {AGAINST: scores_of(ranks.drop_nulls())}
    return Outcome(part.cases, scores, {}, outcome.memories, outcome.examples)
