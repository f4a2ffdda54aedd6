"""Opening what the offline commands work on, in DATELINE_HOME."""

from datetime import date
from functools import partial

from dateline.errors import DatelineError
from dateline.settings import Settings
from model.rankers.base import Ranker
from model.rankers.baselines import fallback_after
from model.rankers.registry import load_ranker
from model.rankers.split import Split, dor_for_placements
from model.rankers.text import text_vectors
from model.versions import Versions
from offline.archive.store import Archive


def load_model(settings: Settings, name: str) -> Ranker:
    return load_ranker(Versions(settings.home), name, partial(text_vectors, settings.home))


def in_service(settings: Settings) -> Split:
    """What a worker would answer with now."""
    versions, load = Versions(settings.home), partial(load_model, settings)
    name = versions.service().current
    current = load(name) if name else fallback_after(versions.last_retrain())
    return Split.of(
        versions.running_experiment(), current, load, dor_for_placements(settings, versions)
    )


def archive_with(settings: Settings, day: date) -> Archive:
    archive = Archive(settings.home)
    if day not in archive.days():
        raise DatelineError(f"there are no clicks of {day}. {describe(archive)}")
    return archive


def describe(archive: Archive) -> str:
    if days := archive.days():
        return f"The archive has clicks from {days[0]} to {days[-1]}."
    return f"The archive in {archive.folder} is empty: run `offline import`, or set `brokers`."
