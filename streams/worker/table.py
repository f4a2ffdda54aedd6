"""A partitioned table in RocksDB, whose truth is its changelog topic.

Faust's own tables write RocksDB before the changelog is acknowledged, restore one event at a time,
and let a worker that has lost a partition overwrite its successor. In this one:

- RocksDB takes a write after the changelog has, in one batch with the changelog's position.
- Each record names the offset that its writer expected it to get, and counts only if it got it.
  So of two writers that started from the same state, one loses, and knows it.
"""

import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from rocksdict import BlockBasedOptions, Cache, Options, Rdict, WriteBatch, WriteOptions

from dateline.settings import Settings
from model import wire
from streams.kafka.clients import check_alive, new_consumer, patiently, positions
from streams.kafka.publisher import Publisher, new_outbox

log = logging.getLogger(__name__)

Changes = dict[tuple[int, bytes], bytes | None]  # By partition and key. None deletes.

_REBUILD_EVERY = 60  # seconds, at most. A disk that fails again at once ends the worker.
_POSITIONS = b"\xff\xff"  # Above every partition's prefix.


class DamagedError(Exception):
    """The copy in RocksDB could not be used, and is now empty. `restore` has to come next."""


def _open_store(folder: Path) -> Rdict:
    blocks = BlockBasedOptions()
    blocks.set_block_cache(Cache(64 << 20))
    blocks.set_bloom_filter(10, False)
    options = Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_size(16 << 20)
    options.set_max_open_files(256)
    options.set_keep_log_file_num(2)
    store = Rdict(str(folder), options)
    writes = WriteOptions()  # The changelog is the write-ahead log.
    writes.disable_wal = True  # type: ignore[method-assign, assignment]
    store.set_write_options(writes)
    return store


class Table:
    def __init__(
        self,
        settings: Settings,
        topic: str,
        topic_id: str,
        publisher: Publisher,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        folder = self._folder = settings.worker_dir / "readers-rocksdb" / topic_id
        folder.mkdir(parents=True, exist_ok=True)
        for other in set(folder.parent.iterdir()) - {folder}:
            shutil.rmtree(other)  # A copy of some other changelog.
        try:
            self._store = _open_store(folder)
        except Exception as error:  # rocksdict raises nothing narrower.
            log.warning("Rebuilding %s, which cannot be opened: %s", folder, error)
            shutil.rmtree(folder)
            self._store = _open_store(folder)
        self._settings, self._topic, self._publisher = settings, topic, publisher
        self._on_progress, self._rebuilt_at = on_progress, -float("inf")
        self.positions: dict[int, int] = {}  # For each partition held, the changelog's next offset.

    def close(self) -> None:
        self._store.close()

    def get(self, keys: Iterable[tuple[int, bytes]]) -> list[bytes | None]:
        wanted = [_prefix(partition) + key for partition, key in keys]
        with self._or_rebuilt():
            return self._store.get(wanted)  # type: ignore[return-value, arg-type]

    def scan(self, partition: int, start: bytes, count: int) -> list[tuple[bytes, bytes]]:
        return self._items(_prefix(partition), start, count)

    async def write(self, changes: Changes) -> bool:
        """False means that another worker wrote first, and that `restore` has to come next."""
        if not changes:
            return True
        outbox = new_outbox()
        ends: dict[int, int] = {}
        for (partition, key), value in changes.items():
            offset = ends.get(partition) or self.positions[partition]
            headers = wire.expecting(offset)
            outbox[self._topic, partition].append((key, value, headers))
            ends[partition] = offset + 1
        reached = await self._publisher.send(outbox)
        if any(end != ends[partition] for (_, partition), end in reached.items()):
            return False
        self._apply(changes, ends)
        return True

    async def restore(self, partitions: Iterable[int]) -> bool:
        """Hold these partitions alone, up to date. False means what it does for `write`."""
        self.positions = dict.fromkeys(partitions, 0)
        for key, value in self._items(_POSITIONS, b"", 1 << 16):
            if (partition := int.from_bytes(key)) in self.positions:
                self.positions[partition] = int.from_bytes(value)
            else:
                self._drop(partition)
        if not self.positions:
            return True
        options = {"max_partition_fetch_bytes": 4 << 20, "fetch_max_wait_ms": 20}
        async with new_consumer(self._settings, **options) as consumer:
            void = await self._read_changelog(consumer)
        # Compaction would keep a void record in place of the valid one before it.
        return await self.write(dict(zip(void, self.get(void), strict=True)))

    async def _read_changelog(self, consumer: AIOKafkaConsumer) -> list[tuple[int, bytes]]:
        """Return the keys whose last record is void."""
        partitions = [TopicPartition(self._topic, number) for number in self.positions]
        consumer.assign(partitions)
        ends = await patiently(partial(consumer.end_offsets, partitions))
        for tp, end in ends.items():
            if self.positions[tp.partition] > end:  # The brokers have lost the log's tail.
                self._drop(tp.partition)
                self.positions[tp.partition] = 0
            consumer.seek(tp, self.positions[tp.partition])
        void: dict[tuple[int, bytes], int] = {}  # With their offsets.
        while any(self.positions[tp.partition] < end for tp, end in ends.items()):
            check_alive(consumer)
            changes: Changes = {}
            for records in (await consumer.getmany(timeout_ms=200)).values():
                self._on_progress()
                for record in records:
                    key = record.partition, record.key
                    if _is_valid(record):
                        changes[key] = record.value
                        void.pop(key, None)
                    else:
                        void[key] = record.offset
            reached = {tp.partition: offset for tp, offset in positions(consumer).items()}
            # Until a void record is repaired, a restart has to meet it again.
            stored = dict(reached)
            for (partition, _), offset in void.items():
                stored[partition] = min(offset, stored.get(partition, offset))
            self._apply(changes, stored)
            self.positions |= reached
        return list(void)

    def _items(self, prefix: bytes, start: bytes, count: int) -> list[tuple[bytes, bytes]]:
        items: list[tuple[bytes, bytes]] = []
        with self._or_rebuilt():
            cursor = self._store.iter()
            cursor.seek(prefix + start)
            while len(items) < count and cursor.valid() and cursor.key().startswith(prefix):
                items.append((cursor.key().removeprefix(prefix), cursor.value()))
                cursor.next()
            try:
                cursor.status()
            finally:
                del cursor  # It would keep the store open.
            return items

    def _apply(self, changes: Changes, positions: dict[int, int]) -> None:
        batch = WriteBatch(raw_mode=True)
        for (partition, key), value in changes.items():
            if value is None:
                batch.delete(_prefix(partition) + key)
            else:
                batch.put(_prefix(partition) + key, value)
        for partition, position in positions.items():
            batch.put(_POSITIONS + _prefix(partition), position.to_bytes(8))
        with self._or_rebuilt():
            self._store.write(batch)
        self.positions |= positions

    def _drop(self, partition: int) -> None:
        batch = WriteBatch(raw_mode=True)
        batch.delete_range(_prefix(partition), _prefix(partition + 1))
        batch.delete(_POSITIONS + _prefix(partition))
        with self._or_rebuilt():
            self._store.write(batch)

    @contextmanager
    def _or_rebuilt(self) -> Iterator[None]:
        """RocksDB finds a damaged block only when it reads it."""
        try:
            yield
        except Exception as error:
            log.warning("Rebuilding %s, which cannot be used: %s", self._folder, error)
            with suppress(Exception):
                self._store.close()
            shutil.rmtree(self._folder)
            self._store, self.positions = _open_store(self._folder), {}
            if time.monotonic() - self._rebuilt_at < _REBUILD_EVERY:
                raise
            self._rebuilt_at = time.monotonic()
            raise DamagedError from error


def _prefix(partition: int) -> bytes:
    return partition.to_bytes(2)


def _is_valid(record: ConsumerRecord) -> bool:
    return wire.expecting(record.offset)[0] in record.headers
