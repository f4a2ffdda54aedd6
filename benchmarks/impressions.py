"""A backlog in which each click is followed by impressions of ten articles. They are simulated."""

import polars as pl

from benchmarks.backlog import clicks_per_cpu_second
from benchmarks.data import Data
from benchmarks.rig import new_rig

_CLICKS, _SHOWN = 80_000, 10


def run(data: Data) -> None:
    clicks, usual = data.clicks()[:_CLICKS].with_row_index(), 0.0
    others = [pl.col("article_id").shift(37 * n, fill_value="none") for n in range(1, _SHOWN + 1)]

    def seeing(shown: list[pl.Expr]) -> pl.DataFrame:
        return clicks.with_columns(
            article_id=pl.lit(""), list_id="event_id", article_ids=pl.concat_list(shown)
        )

    cases = {
        "none": [],
        "in one record": [seeing(others)],
        "in ten records": [seeing([each]) for each in others],
    }
    for name, seen in cases.items():
        records = pl.concat([clicks, *seen], how="diagonal").sort("index", maintain_order=True)
        with new_rig(data) as rig:
            rate = clicks_per_cpu_second(rig, records, lambda: rig.dateline.worker().process)
        usual = usual or rate
        print(f"  {name:16} {rate:7,.0f} clicks per CPU-second, {usual / rate:.2f} times the cost")
