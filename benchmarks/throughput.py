"""Clicks per CPU-second under a backlog of one day, beside the peers."""

import gc
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import torch

from benchmarks.backlog import clicks_per_cpu_second
from benchmarks.data import Data
from benchmarks.rig import new_rig
from deploy import processes
from model.engine.engine import Engine, Readers
from offline.archive.schemas import to_clicks
from offline.workspace import load_model
from streams.worker.slices import MAX_RECORDS

_PEERS = Path(__file__).parent / "peers"
_QUIX = "quixstreams~=3.23"
_FOR_THE_TUTORIAL = 60_000  # clicks


def run(data: Data) -> None:
    peers = {
        "tutorial Faust agent": (Path(sys.executable), "faust_agent"),
        "Quix Streams": (_quix(data), "quix_app"),
    }
    baseline = 0.0

    def report(name: str, rate: float) -> None:
        print(f"  {name:36} {rate:7,.0f}  {rate / (baseline or rate):5.1f} times", flush=True)

    for name, (python, script) in peers.items():
        rate = _peer(data, python, script)
        report(f"{name}, no model", rate)
        baseline = baseline or rate
    report("Dateline's transport alone", _peer(data, sys.executable, "transport"))
    report("Dateline, sequential rules", worker(data, None))
    for each in dict.fromkeys([data.globo, None]):
        for kind in ("mla4snr", "dor"):
            which = Data(data.homes, each)
            report(f"Dateline, {kind.upper()}, {which.label}", worker(which, kind))
    report("The engine alone, MLA4SNR", _engine(data))


def worker(data: Data, kind: str | None) -> float:
    with new_rig(data, kind) as rig:
        return clicks_per_cpu_second(rig, data.clicks(), lambda: rig.dateline.worker().process)


def _peer(data: Data, python: str | Path, script: str) -> float:
    clicks = data.clicks()[: _FOR_THE_TUTORIAL if script == "faust_agent" else None]
    with new_rig(data, None, http_port=0) as rig:
        command = python, _PEERS / f"{script}.py", rig.address, rig.dateline.folder / "state"
        start = partial(
            rig.dateline.launch, command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        return clicks_per_cpu_second(rig, clicks, start)


def _quix(data: Data) -> Path:
    """Its dependencies clash with Faust's."""
    python, uv = data.homes / "quix" / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        processes.start([*uv, "venv", "--python", sys.executable, python.parents[1]]).wait()
    processes.start([*uv, "pip", "install", "--python", python, _QUIX]).wait()
    return python


def _engine(data: Data) -> float:
    """From decoded clicks to messages, with the readers in memory."""
    ranker, engine = load_model(data.settings, data.model()), Engine(data.settings)
    clicks, threads = list(to_clicks(data.clicks())), torch.get_num_threads()
    readers: Readers = {}
    for article in data.articles():
        engine.catalog.announce(article)
    engine.compile()
    torch.set_num_threads(1)
    gc.disable()
    started = time.process_time()
    for start in range(0, len(clicks), MAX_RECORDS):
        engine.recommend(clicks[start : start + MAX_RECORDS], readers, ranker)
    spent = time.process_time() - started
    gc.enable()
    torch.set_num_threads(threads)
    return len(clicks) / spent
