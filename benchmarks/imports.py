"""Importing all the days' clicks as one CSV file in random order, and ten such of other readers."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.commands import timed
from benchmarks.data import Data
from dateline.records.times import DAY, start_of
from deploy.local import Deployment


def run(data: Data) -> None:
    days = data.archive().days()
    clicks = data.archive().clicks(start_of(days[0]), start_of(days[-1]) + DAY).collect()
    columns = "article_id", pl.col("timestamp") // 1000, "country", "region"
    with TemporaryDirectory() as name:
        for copy in range(10):
            table = clicks.select(pl.col("user_id") + f"-{copy}", *columns)
            table.sample(fraction=1, shuffle=True, seed=copy).write_csv(Path(name) / f"{copy}.csv")
        for label, files in (("once", "0.csv"), ("ten times", "*.csv")):
            with Deployment(Path(name), home=Path(name) / label) as dateline:
                timed(dateline, f"import, {label}", "offline", "import", files)
