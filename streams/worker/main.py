"""A worker as a process: its state folder, its signals and its exit code."""

import asyncio
import logging
import os
import signal
import sys
from typing import NoReturn

from aiokafka.errors import KafkaError
from filelock import FileLock, Timeout

from dateline.errors import DatelineError
from dateline.logs import format_logs
from dateline.settings import Settings
from streams.worker.health import Health

log = logging.getLogger(__name__)

_DRAIN = 20  # seconds
_LEAVE = 3  # seconds, after a failure


def run(settings: Settings) -> NoReturn:
    try:
        held = FileLock(settings.worker_dir / "lock").acquire(timeout=0)
    except Timeout:
        raise DatelineError(
            f"another worker is using the state folder {settings.worker_dir}. "
            "Give each worker its own DATELINE_STATE_DIR."
        ) from None
    format_logs(settings.log_format)
    signal.signal(signal.SIGTERM, lambda *_: _exit(0))  # There is nothing to drain yet.
    health = Health()
    health.listen(settings.http_host, settings.http_port)
    logging.getLogger("mode").setLevel(logging.ERROR)  # It warns of its timers while Kafka is down.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # It logs every retry.
    logging.getLogger("streams.worker.slices").setLevel(logging.WARNING)  # Faust's start and stop.
    with held:
        # Not uvloop: its write to a socket that was just reset raises what aiokafka does not
        # expect, and the client then hangs.
        asyncio.run(_serve(settings, health))


async def _serve(settings: Settings, health: Health) -> NoReturn:
    from streams.worker.app import Worker

    worker = Worker(settings, health)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, worker.end)
    worker.spawn(worker.start())
    code = 1
    try:
        await worker.ended
        code = 0
    except DatelineError as error:
        log.error("%s", error)
    except KafkaError as error:
        log.error("Kafka refused the worker: %r. Nothing is lost: start it again.", error)
    except Exception:
        log.exception("The worker failed. Nothing is lost: start it again.")
    stopping = asyncio.create_task(worker.stop())
    if not (await asyncio.wait([stopping], timeout=_LEAVE if code else _DRAIN))[0]:
        log.warning("Kafka did not answer. What was not committed will be answered again.")
        _exit(1)
    stopping.result()
    _exit(code)


def _exit(code: int) -> NoReturn:
    """End now, without waiting for threads that may be loading a model or waiting for Kafka."""
    sys.stderr.flush()
    os._exit(code)
