"""Writes to Kafka in batches, and returns only when the brokers have them."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from aiokafka.producer.message_accumulator import BatchBuilder

from dateline.records.times import now
from dateline.settings import Settings
from streams.kafka.clients import new_producer, patiently

Record = tuple[bytes | None, bytes | None, Sequence[tuple[str, bytes]]]  # key, value, headers
Partition = tuple[str, int]  # topic, number
Outbox = defaultdict[Partition, list[Record]]


def new_outbox() -> Outbox:
    return defaultdict(list)


class Publisher:
    """Retries for as long as an error is one that can pass, and raises on any other."""

    def __init__(self, settings: Settings) -> None:
        self._producer = new_producer(settings)

    async def start(self) -> None:
        await self._producer.start()

    async def stop(self) -> None:
        await self._producer.stop()

    async def partitions(self, topic: str) -> int:
        return len(await patiently(partial(self._producer.partitions_for, topic)))

    async def send(self, outbox: Outbox) -> dict[Partition, int]:
        """Return the offset after each partition's last record.

        Each has one batch on its way at a time, so a failure leaves no hole before a success.
        """
        ends, waiting = {}, dict(outbox)
        while waiting:
            batches = {to: self._first_batch(records) for to, records in waiting.items()}
            deliveries = [
                await patiently(partial(self._producer.send_batch, batch, topic, partition=number))
                for (topic, number), batch in batches.items()
            ]
            for to, delivered in zip(batches, await asyncio.gather(*deliveries), strict=True):
                count = batches[to].record_count()
                ends[to], waiting[to] = delivered.offset + count, waiting[to][count:]
            waiting = {to: records for to, records in waiting.items() if records}
        return ends

    def _first_batch(self, records: list[Record]) -> BatchBuilder:
        batch, timestamp = self._producer.create_batch(), now() // 1000
        for key, value, headers in records:
            if not batch.append(timestamp=timestamp, key=key, value=value, headers=headers):
                break
        return batch
