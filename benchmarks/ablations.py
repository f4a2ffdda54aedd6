"""What each part of the model is worth, on the day before those that accuracy is reported on."""

import time
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import MappingProxyType
from typing import Any, NamedTuple

from benchmarks.data import Data
from dateline.records.times import DAY
from dateline.settings import Settings, TrainingSettings
from model.rankers.base import Ranker
from model.rankers.baselines import SEQUENTIAL_RULES
from model.rankers.mla4snr.fit import fit
from model.rankers.mla4snr.network import Mla4snr
from model.rankers.mla4snr.ranker import Mla4snrRanker
from model.rankers.mla4snr.settings import NetworkSettings
from model.rankers.mla4snr.training_set import TrainingSet
from model.settings import load_settings
from offline.evaluation.metrics import estimate
from offline.evaluation.ranking import NDCG, Outcome, evaluate_rankers
from offline.replay import Replay
from offline.training.data import WindowData
from offline.training.window import Window

_CASES = 100_000


class Variant(NamedTuple):
    network: Mapping[str, Any] = MappingProxyType({})
    training: Mapping[str, Any] = MappingProxyType({})
    unseen: tuple[str, ...] = ()  # Signals that have one of these in their name.


_NO_GRAPHS = {"article_graph": False, "session_graph": False}
VARIANTS = {
    "default": Variant(),
    "no live vectors": Variant({"live_inputs": False}, unseen=("LIVE",)),
    "no counts by context": Variant(unseen=("CONTEXT",)),
    "no live inputs": Variant({"live_inputs": False}),
    "no place sessions": Variant({"place_sessions": False}),
    "neither graph": Variant(_NO_GRAPHS),
    "no live signals": Variant({"live_signals": False, "hidden": [48]}),
    "ndcg loss": Variant(training={"loss": "ndcg"}),
    "bpr loss": Variant(training={"loss": "bpr"}),
    "bce loss": Variant(training={"loss": "bce"}),
}


class Blinded(TrainingSet):
    unseen: tuple[str, ...] = ()

    def new_network(self, shape: NetworkSettings) -> Mla4snr:
        network = super().new_network(shape)
        for at, name in enumerate(network.signals):
            if any(part in name for part in self.unseen):
                network.prediction.deviation[at] = float("inf")
        return network


def run(data: Data) -> None:
    settings = partial(load_settings, home=data.home, training={"max_cases": _CASES})
    with_places = _measure(data, settings(), VARIANTS)
    without = _measure(data, settings(use_places=False), {"no places": Variant()})
    default = with_places.scores["default"][NDCG]
    for name, scores in (without.scores | with_places.scores).items():
        change, margin = estimate(scores[NDCG] - default, with_places.cases["user_id"])
        print(f"{name:22} NDCG@10 {scores[NDCG].to_numpy().mean():.4f} {change:+.4f} ±{margin:.4f}")


def _measure(data: Data, settings: Settings, variants: dict[str, Variant]) -> Outcome:
    window = Window(settings, data.archive(), data.day - timedelta(1), 3)
    rankers: dict[str, Ranker] = {SEQUENTIAL_RULES.name: SEQUENTIAL_RULES}
    with TemporaryDirectory() as folder:
        cases = Blinded(WindowData(settings, window, Path(folder)))
        for name, (shape, training, unseen) in variants.items():
            cases.unseen = unseen
            started = time.process_time()
            network = fit(cases, NetworkSettings(**shape), TrainingSettings(**training))
            rankers[name] = Mla4snrRanker(name, network, cases.texts)
            print(f"Trained {name} in {time.process_time() - started:.0f} CPU-seconds", flush=True)
    end = window.end + DAY
    replay = Replay(settings, window.archive, window.end, end, window.readers_country)
    return evaluate_rankers(replay.cases("Evaluating", end, end, 0.5), rankers, replay.engine)
