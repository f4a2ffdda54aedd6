"""Two days, each with a model trained on the three days before it, beside the baselines."""

from datetime import timedelta
from statistics import mean

import polars as pl

from benchmarks.data import Data
from dateline.records.times import DAY, start_of
from offline.evaluation import report
from offline.evaluation.protocols import compare
from offline.evaluation.ranking import evaluate_rankers
from offline.replay import Replay
from offline.workspace import load_model

_MADE_UP_WAIT = 30_000_000  # Globo dates the last click of each of its sessions 30 s on.


def run(data: Data) -> None:
    ratios = []
    for day in (data.day, data.day + timedelta(1)):
        model = {"mla4snr": load_model(data.settings, data.model(day=day))}
        live = compare(data.settings, day, model)
        print(report.as_text(report.summarise(live, str(day), "live")))
        real = live.where(pl.col("wait") != _MADE_UP_WAIT)
        print(f"NDCG@10 on the {real.cases.height:,} cases whose gap is not exactly 30 s:")
        print("  " + ", ".join(f"{ranker} {real.ndcg(ranker):.4f}" for ranker in real.scores))
        baseline = max(live.ndcg(ranker) for ranker in live.scores if ranker not in model)
        print(f"NDCG@10 {live.ndcg('mla4snr'):.4f}, best baseline {baseline:.4f}", flush=True)
        ratios.append(live.ndcg("mla4snr") / baseline)
    print(f"The model's NDCG@10 is {mean(ratios):.3f} times the best baseline's.", flush=True)
    print(f"Without context, on {data.day}: {_without_context(data):.4f}")


def _without_context(data: Data) -> float:
    bare = data.changed("no-context", lambda clicks: clicks.drop("context"))
    model, start = load_model(bare.settings, bare.model()), start_of(data.day)
    replay = Replay(bare.settings, bare.archive(), start, start + DAY, None)
    cases = replay.cases("Evaluating", start + DAY, start + 2 * DAY)
    return evaluate_rankers(cases, {"model": model}, replay.engine).ndcg("model")
