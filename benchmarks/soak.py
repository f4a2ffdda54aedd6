"""One worker's memory and disk over every day of the data, with two days of reader history."""

import time
from contextlib import suppress

import psutil

from benchmarks.data import Data
from benchmarks.rig import answered, new_rig


def run(data: Data) -> None:
    with new_rig(data, history_days=2) as rig:
        total = 0
        for day in data.archive().days():
            rig.send_clicks(clicks := data.clicks(day))
            total += clicks.height
        worker = rig.dateline.worker().wait_until_ready()
        print(f"{'clicks':>10} {'memory MB':>10} {'disk MB':>8}")
        for twelfth in range(1, 13):
            while answered(worker) < total * twelfth // 12:
                time.sleep(0.5)
            disk = 0
            for path in worker.state_dir.rglob("*"):
                with suppress(FileNotFoundError):  # RocksDB is compacting.
                    disk += path.stat().st_size
            memory = psutil.Process(worker.process.pid).memory_info().rss
            print(f"{answered(worker):10,} {memory / 1e6:10.0f} {disk / 1e6:8.1f}", flush=True)
