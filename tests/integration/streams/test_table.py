"""Two writers on one changelog, as when a worker wakes after its partitions were given away."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from streams.kafka.publisher import Publisher
from streams.worker.table import Table


def last_records(site):
    return {record.key(): record.value() for record in site.read(site.topics.readers)}


def test_a_stale_writer_loses_and_compaction_cannot_keep_its_record(site, monkeypatch):
    site.create_topics()
    key, other = (0, b"reader"), (0, b"other")

    async def scenario():
        async with AsyncExitStack() as cleanup:
            publisher = Publisher(site.parsed())
            await publisher.start()
            cleanup.push_async_callback(publisher.stop)

            async def table(name):
                settings = site.parsed().model_copy(update={"state_dir": site.folder / name})
                opened = Table(settings, site.topics.readers, "id", publisher)
                cleanup.callback(opened.close)
                assert await opened.restore([0])
                return opened

            stale = await table("stale")
            assert await stale.write({key: b"1"})
            owner = await table("owner")
            assert await owner.write({key: b"2"})
            assert not await stale.write({key: b"stale", other: b"stale"})
            assert stale.get([key, other]) == [b"1", None]

            assert not await owner.write({(0, b"third"): b"3"})
            with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
                patch.setattr(owner, "write", lambda _: 1 / 0)  # It dies before the repair.
                await owner.restore([0])
            assert await owner.restore([0])
            assert last_records(site) == {b"reader": b"2", b"other": None, b"third": None}
            assert owner.get([key, other]) == [b"2", None]
            assert (await table("new")).get([key, other]) == [b"2", None]

            damaged = site.folder / "damaged" / "readers-rocksdb" / "id"
            damaged.mkdir(parents=True)
            (damaged / "CURRENT").write_text("half a wri")
            assert (await table("damaged")).get([key]) == [b"2"]

            assert await owner.restore([1])
            assert owner.get([key]) == [None]  # A partition that is given up leaves the disk.

    asyncio.run(scenario())
