"""Puts a worker's parts together, starts them in order, and stops them."""

import asyncio
import gc
from collections.abc import AsyncIterable
from contextlib import AsyncExitStack
from functools import partial

from dateline import gazetteer
from dateline.errors import DatelineError
from dateline.kafka.topics import names
from dateline.records.topics import TopicDecoder
from dateline.settings import Settings
from model.engine.engine import Engine
from streams.kafka.follower import Follower
from streams.kafka.publisher import Publisher
from streams.kafka.topic_watch import TopicWatch
from streams.tasks import Tasks
from streams.worker import metrics
from streams.worker.agent import Agent
from streams.worker.control import Control
from streams.worker.health import Health
from streams.worker.list_metrics import ListMetrics
from streams.worker.readers import ReaderTable
from streams.worker.served_model import ServedModel
from streams.worker.shared import Shared
from streams.worker.slices import SlicedApp, Slices
from streams.worker.snapshots import Snapshots
from streams.worker.table import Table


async def _keep_snapshots(snapshots: Snapshots, readers: ReaderTable, shared: Shared) -> None:
    """All workers have the same state, so the one with the first partition writes it."""
    while True:
        await asyncio.sleep(1)
        if snapshots.is_due() and readers.holds(0):
            await snapshots.save(*shared.restart_point())


class Worker(Tasks):
    """After an error, what was not committed is done again."""

    def __init__(self, settings: Settings, health: Health) -> None:
        super().__init__()
        self._settings, self._health = settings, health
        self._started = AsyncExitStack()

    async def start(self) -> None:
        """The group is joined last, so that no partition waits for this worker to warm up."""
        settings, topics = self._settings, names(self._settings)
        self.spawn(self._health.tick())
        engine = Engine(settings)
        TopicDecoder(settings)  # A bad mapping is refused before anything is waited for.
        # The first time on a machine, these build the gazetteer and compile the engine.
        await asyncio.gather(
            asyncio.to_thread(gazetteer.database), asyncio.to_thread(engine.compile)
        )
        metrics.SIGNAL_CLICKS.set_function(engine.clicks_counted)

        health = self._health
        watch = TopicWatch(settings, (), health.kafka_is_available, self._on_remade)
        await watch.confirm()
        self.spawn(watch.run())
        changelog, publisher = watch.found[topics.readers], Publisher(settings)
        self._started.push_async_callback(publisher.stop)
        await publisher.start()
        table = Table(settings, topics.readers, changelog.topic_id, publisher, health.progressed)
        self._started.callback(table.close)
        readers = ReaderTable(table, changelog.partitions, engine.memory)
        list_metrics = ListMetrics(engine)
        model = ServedModel(engine, list_metrics)
        # Control records have followers of their own, so that no withdrawal waits behind articles.
        follower = partial(Follower, settings, watch, health.progressed)
        control = Control(engine, readers, watch, publisher, follower)
        shared = Shared(engine, model, follower)
        snapshots = Snapshots(engine, changelog.topic_id)
        with health.excused():
            position = await asyncio.to_thread(snapshots.load)
        for each in (*control.followers, shared.articles):
            self.spawn(each.follow())
            await each.catch_up()
        start = (position.topic_id, position.offset) if position else None
        self.spawn(shared.signals.follow(start))
        await shared.signals.catch_up()
        with health.excused():
            await model.update()
        self.spawn(model.watch())
        self.spawn(list_metrics.watch())
        self.spawn(_keep_snapshots(snapshots, readers, shared))
        gc.freeze()
        gc.set_threshold(100_000)

        path = Agent(
            engine, readers, shared, control, model, list_metrics, publisher, health, watch
        )
        inputs = [topics.clicks, topics.forwarded, topics.articles, topics.control]
        app = SlicedApp(settings, watch, inputs)

        @app.agent(app.slices)
        async def recommend(stream: AsyncIterable[Slices]) -> None:
            await self.guard(path.run(stream, app.consumer))
            await asyncio.Future()  # Faust would restart it, past the clicks that it failed on.

        self._started.push_async_callback(app.drain)
        self.spawn(app.run())

    async def stop(self) -> None:
        self._health.serving(False)
        await self._started.aclose()

    def _on_remade(self, topic: str) -> None:
        metrics.REMADE_TOPICS.inc()
        if topic == names(self._settings).readers:
            raise DatelineError("Start the worker again. Histories will begin anew.")
