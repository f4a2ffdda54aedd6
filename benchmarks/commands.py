"""Each command from start to end, in a new home: wall time, CPU time and peak memory."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.data import Data
from benchmarks.rig import new_rig
from deploy.local import Deployment


def run(data: Data) -> None:
    with TemporaryDirectory() as name, Deployment(Path(name)) as dateline:
        for command in ("deploy", "streams", "offline"):
            timed(dateline, f"{command} --help", command, "--help")
        for file, kind in data.files(dateline.folder):
            timed(dateline, f"import, {kind}", "offline", "import", file, f"--format={kind}")
        day = f"--day={data.day}"
        timed(dateline, "retrain", "offline", "retrain", day)
        timed(dateline, "replay", "offline", "replay", day, "--out=lists.jsonl")
        timed(dateline, "evaluate", "offline", "evaluate", day)
    with new_rig(data) as rig:
        started = time.monotonic()
        rig.dateline.worker().wait_until_ready()
        print(f"  {'worker, until ready':24} {time.monotonic() - started:6.1f} s")


def timed(dateline: Deployment, label: str, *command: object) -> None:
    started, peak = time.monotonic(), 0
    process = dateline.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    watched = psutil.Process(process.pid)
    # The kernel's own peak would count the pages of this process, which the child starts with.
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        time.sleep(0.02)
        with suppress(psutil.Error):
            peak = max(peak, watched.memory_info().rss)
    if os.waitstatus_to_exitcode(ended[1]) not in (0, 3):
        raise SystemExit(f"{label} failed.")
    wall, cpu = time.monotonic() - started, sum(ended[2][:2])
    print(f"  {label:24} {wall:6.1f} s, {cpu:6.1f} s of CPU, {peak / 1e9:.2f} GB", flush=True)
