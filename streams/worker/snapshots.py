"""Keeps a snapshot of the shared state in DATELINE_HOME, since the signals topic is short."""

import asyncio
import logging
import time

import msgspec
from filelock import FileLock

from dateline.storage import atomically
from model.engine.engine import Engine
from model.engine.snapshot import Snapshot
from model.wire import SnapshotPosition
from streams.worker import metrics

log = logging.getLogger(__name__)

# One is due after so many seconds. Or sooner, after as many clicks as the last one holds, within
# these bounds.
_SOONEST, _LATEST = 20, 300
_FEWEST, _MOST = 30_000, 200_000


class Snapshots:
    def __init__(self, engine: Engine, deployment: str) -> None:
        self._engine, self._deployment = engine, deployment
        self._path = engine.settings.snapshot_file
        self._clicks, self._saved_at = 0, time.monotonic()

    def load(self) -> SnapshotPosition | None:
        """Into the engine, which is new. Without one, it is only colder."""
        try:
            snapshot = Snapshot.from_bytes(self._path.read_bytes())
            position = msgspec.convert(snapshot.header.position, SnapshotPosition)
            if position.deployment != self._deployment:
                return None
            self._engine.restore(snapshot)
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            log.warning("Starting without the snapshot %s: %s", self._path, error)
            return None
        self._clicks = self._engine.clicks_counted()
        return position

    def is_due(self) -> bool:
        enough = self._clicks + min(max(self._clicks, _FEWEST), _MOST)
        busy = self._engine.clicks_counted() >= enough
        return time.monotonic() - self._saved_at > (_SOONEST if busy else _LATEST)

    async def save(self, topic_id: str, offset: int) -> None:
        self._saved_at = time.monotonic()
        if self._clicks == self._engine.clicks_counted():
            return
        self._clicks, snapshot = self._engine.clicks_counted(), self._engine.snapshot()
        snapshot.header.position = SnapshotPosition(self._deployment, topic_id, offset)
        try:
            await asyncio.to_thread(self._write, snapshot)
            metrics.SNAPSHOTS.inc()
        except OSError as error:
            log.warning("The snapshot %s could not be written: %s", self._path, error)

    def _write(self, snapshot: Snapshot) -> None:
        lock = FileLock(self._path.with_name(".lock"), timeout=10)
        with lock, atomically(self._path) as draft:
            draft.write_bytes(snapshot.to_bytes())
