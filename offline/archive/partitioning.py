"""Sorts records of any order into days on disk, holding few of them in memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count, islice
from pathlib import Path

import polars as pl

from dateline.records.events import Article, Click, ControlRecord, Impression
from offline.archive.schemas import KINDS, kind_of, to_frame

Record = Click | Article | Impression | ControlRecord

_CHUNK = 4000  # records
_BUFFER = 32 << 20  # bytes


def partition_by_day(records: Iterable[Record], folder: Path, writer: int = 0) -> Counter[str]:
    """Write the records to FOLDER/KIND/DAY/, and count those that may not be kept."""
    unkept: Counter[str] = Counter()
    remaining, numbers = iter(records), count()
    while True:
        held: dict[str, list[pl.DataFrame]] = defaultdict(list)
        size = 0.0
        while size < _BUFFER and (chunk := list(islice(remaining, _CHUNK))):
            sorted_out = defaultdict(list)
            for record in chunk:
                if type(record) is Click and (record.request or not record.consent):
                    unkept["requests" if record.request else "without consent"] += 1
                else:
                    sorted_out[kind_of(record).name].append(record)
            for each, some in sorted_out.items():
                held[each].append(to_frame(some, KINDS[each]))
                size += held[each][-1].estimated_size()
        if not held:
            return unkept
        for each, frames in held.items():
            kind = KINDS[each]
            by_day = pl.concat(frames).group_by(pl.col(kind.dated_by).dt.date())
            for (day,), frame in by_day:
                path = folder / kind.name / str(day) / f"{writer}-{next(numbers):09}"
                path.parent.mkdir(parents=True, exist_ok=True)
                frame.write_parquet(path, compression="lz4", statistics=False)
