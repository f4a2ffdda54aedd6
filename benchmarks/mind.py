"""DOR and its ablations on MIND: trained on the days before the last, and evaluated on that."""

import time
from datetime import date
from pathlib import Path
from typing import Any
from unittest.mock import patch

from dateline.files.formats import Format
from dateline.settings import LayoutSettings, Settings
from model.rankers.base import Ranker
from model.settings import load_settings
from offline.archive.importer import import_files
from offline.archive.schemas import IMPRESSIONS
from offline.archive.store import Archive
from offline.evaluation import report
from offline.evaluation.protocols import compare_on_impressions
from offline.training.retrain import retrain
from offline.workspace import load_model

PLAIN = {"live_signals": False}
VARIANTS: dict[str, dict[str, Any]] = {
    "DOR": {},
    "no live signals": PLAIN,
    "  no dual observation": PLAIN | {"internal_observation": False, "external_observation": False},
    "  no entities": PLAIN | {"entities": False},
    "  TransE": PLAIN | {"embedding": "transe"},
    "  TransH": PLAIN | {"embedding": "transh"},
    "  5 neighbours": PLAIN | {"neighbours": 5},
    "NRMS-style": {"nrms": True},
}


def run(folder: Path, home: Path) -> None:
    import_files(load_settings(home=home), [folder], Format.MIND, LayoutSettings())
    first, *_, last = Archive(home).days(IMPRESSIONS)
    models: dict[str, Ranker] = {}
    for name, options in VARIANTS.items():
        settings, started = load_settings(home=home, dor=options), time.monotonic()
        version = retrain(settings, last, (last - first).days, False, "dor").version
        models[name] = load_model(settings, version)
        print(f"Trained {name.strip()} in {time.monotonic() - started:.0f} s", flush=True)
        if name == "DOR":
            models["no impression signals"] = _without_impressions(
                settings, last, (last - first).days
            )
    outcome = compare_on_impressions(settings, last, models)
    print(report.as_text(report.summarise(outcome, str(last), "impressions")))


def _without_impressions(settings: Settings, day: date, days: int) -> Ranker:
    """As on a site that sends none. Signals that never varied in training count for nothing."""
    seen = Archive.seen
    with patch.object(Archive, "seen", lambda archive, *_: seen(archive, 0, 0)):
        return load_model(settings, retrain(settings, day, days, False, "dor").version)
