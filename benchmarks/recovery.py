"""How soon a killed worker serves again, with a wiped disk and 100,000 simulated open sessions."""

import shutil
import time

import polars as pl

from benchmarks.data import Data
from benchmarks.rig import new_rig
from dateline.records.times import MINUTE

SESSIONS, CLICKS_EACH = 100_000, 3


def run(data: Data) -> None:
    day, size = data.clicks(), SESSIONS * CLICKS_EACH
    number = pl.int_range(size + 1)
    moment = day["time"][-1] + number * (20 * MINUTE // size)
    clicks = day.sample(size + 1, with_replacement=True, seed=0).with_columns(
        user_id=(number % SESSIONS).cast(str), event_id=number.cast(str), timestamp=moment
    )
    with new_rig(data) as rig:
        rig.send_clicks(clicks[:size])
        worker = rig.dateline.worker()
        worker.wait_until_answered(size, patience=600)
        time.sleep(2)  # For its last commit.
        worker.process.kill()
        worker.process.wait()
        shutil.rmtree(worker.state_dir)

        started = time.monotonic()
        rig.send_clicks(clicks[size:])
        rig.dateline.worker().wait_until_answered(1)
        elapsed = time.monotonic() - started
        [answer] = (each for each in rig.recommendations() if each["event_id"] == str(size))
    print(
        f"Serving {elapsed:.1f} s after the kill, with session_length {answer['session_length']}."
    )
