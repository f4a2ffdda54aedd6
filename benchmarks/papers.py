"""Both papers' networks on one day, under the live protocol and under MLA4SNR's own."""

from benchmarks.data import Data
from offline.evaluation import report
from offline.evaluation.protocols import compare
from offline.workspace import load_model


def run(data: Data) -> None:
    for protocol in ("live", "paper"):
        models = {kind: load_model(data.settings, data.model(kind)) for kind in ("mla4snr", "dor")}
        outcome = compare(data.settings, data.day, models, paper=protocol == "paper")
        print(report.as_text(report.summarise(outcome, str(data.day), protocol)), flush=True)
