"""Some commits, the working tree and a bare echo: under a backlog, and at 10 and 1,000 a second."""

import os
import shutil
import subprocess
import sys
import tarfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from confluent_kafka import Consumer

from benchmarks.data import Data
from benchmarks.latency import waits_for
from benchmarks.rig import Rig, cpu_seconds, new_rig
from deploy.local import Deployment
from model.versions import Versions

_ROOT = Path(__file__).parents[1]
_RATES = 1000, 10
_TURNS, _SECONDS, _BACKLOG = 6, 4, 40_000  # A turn's length, and its clicks under a backlog.
_LAST_CHECKPOINT = 0.6  # seconds


@dataclass
class _Contender:
    name: str
    rig: Rig
    process: subprocess.Popen[Any]
    consumer: Consumer
    # By rate, where 0 is a backlog:
    spent: Counter[int] = field(default_factory=Counter)  # CPU microseconds
    waits: defaultdict[int, list[float]] = field(default_factory=lambda: defaultdict(list))

    def answer(self, clicks: pl.DataFrame, rate: int) -> None:
        before = cpu_seconds(self.process)
        if rate:
            self.waits[rate] += waits_for(self.rig, self.consumer, clicks, rate)
        else:
            self.rig.send_clicks(clicks)
            lists = 0
            while lists < clicks.height:
                if self.process.poll() is not None:
                    raise SystemExit(f"{self.name} has ended.")
                lists += len(self.consumer.consume(clicks.height - lists, 0.2))
        time.sleep(_LAST_CHECKPOINT)
        self.spent[rate] += round(1e6 * (cpu_seconds(self.process) - before))


def run(data: Data, commits: Sequence[str] = ()) -> None:
    """They take short turns at the same clicks, so that the machine's moods are the same to all."""
    clicks = pl.concat(data.clicks(data.day + timedelta(days)) for days in range(2))
    backlog = min(_BACKLOG, clicks.height // (2 * _TURNS))
    sizes = {rate: rate * _SECONDS or backlog for rate in (0, *_RATES)}
    with ExitStack() as stack:
        contenders, sent = list(_started(data, commits, stack)), backlog
        for each in contenders:
            each.answer(clicks[:sent], 0)
            each.spent.clear()
        for rate, _ in product(sizes, range(_TURNS)):
            for each in contenders:
                each.answer(clicks[sent : sent + sizes[rate]], rate)
            sent += sizes[rate]
    print(f"  {'':14}{'per CPU-second':>16}", *(f"{f'p90, core at {r:,}':>22}" for r in _RATES))
    for each in contenders:
        line = f"  {each.name:14}{1e6 * _TURNS * backlog / each.spent[0]:16,.0f}"
        for rate in _RATES:
            core = each.spent[rate] / 1e6 / (_TURNS * _SECONDS)
            line += f" {1000 * np.percentile(each.waits[rate], 90):12.1f} ms {core:6.3f}"
        print(line)


def _started(data: Data, commits: Sequence[str], stack: ExitStack) -> Iterator[_Contender]:
    """Each commit serves a model that it trained itself. All run on the installed libraries."""

    def contender(name: str, rig: Rig, process: subprocess.Popen[Any]) -> _Contender:
        return _Contender(name, rig, process, stack.enter_context(closing(rig.consumer())))

    for name in commits:
        with patch.dict(os.environ, PYTHONPATH=str(tree := _checked_out(data, name))):
            rig = stack.enter_context(new_rig(data, None))
            shutil.copytree(Versions(tree / "home").folder, rig.versions.folder, dirs_exist_ok=True)
            worker = rig.dateline.worker()
        yield contender(name, rig, worker.process)
    rig = stack.enter_context(new_rig(data))
    yield contender("working tree", rig, rig.dateline.worker().process)
    rig = stack.enter_context(new_rig(data, None))
    echo = sys.executable, _ROOT / "benchmarks" / "peers" / "echo.py", rig.address
    yield contender("echo", rig, rig.dateline.launch(echo))


def _checked_out(data: Data, commit: str) -> Path:
    git = partial(subprocess.check_output, cwd=_ROOT, text=True)
    name = git(["git", "rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}"]).strip()
    tree = data.homes / f"{data.label.lower()}-{name}"
    if not Versions(tree / "home").service().current:
        tree.mkdir(parents=True, exist_ok=True)
        git(["git", "archive", f"--output={tree / 'source.tar'}", name])
        with tarfile.open(tree / "source.tar") as source:
            source.extractall(tree, filter="data")
        with patch.dict(os.environ, PYTHONPATH=str(tree)), Deployment(tree) as dateline:
            for file, kind in data.files(tree):
                dateline.run("offline", "import", file, f"--format={kind}")
            dateline.run("offline", "retrain", f"--day={data.day}")
    return tree
