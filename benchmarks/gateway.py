"""One gateway: its lists per CPU-second, and what it adds to the latency of the topics."""

import asyncio
import time
from itertools import islice

import aiohttp
import msgspec
import numpy as np

from benchmarks.data import Data
from benchmarks.latency import waits_for
from benchmarks.rig import cpu_seconds, new_rig
from dateline.records.messages import click_message
from offline.archive.schemas import to_clicks

_TOKEN = "benchmark"
_RATE, _SECONDS = 500, 12
_AT_ONCE, _FLAT_OUT = 64, 20_000


def run(data: Data) -> None:
    clicks = data.clicks()
    with new_rig(data, api_token=_TOKEN, gateway__deadline_ms=5000) as rig:
        worker, gateway = rig.dateline.worker(), rig.dateline.gateway()
        worker.wait_until_ready()
        url = f"{gateway.wait_until_ready().url}/v1/recommendations"
        paced = _RATE * _SECONDS
        messages = (click_message(each)[1] for each in to_clicks(clicks[: _FLAT_OUT + paced]))
        bodies = map(msgspec.json.encode, messages)

        before = cpu_seconds(gateway.process)
        asyncio.run(_call(url, list(islice(bodies, _FLAT_OUT)), 0))
        print(f"  {_FLAT_OUT / (cpu_seconds(gateway.process) - before):,.0f} lists per CPU-second")
        before = cpu_seconds(gateway.process)
        by_http = np.percentile(asyncio.run(_call(url, list(bodies), _RATE)), 90)
        share = (cpu_seconds(gateway.process) - before) / _SECONDS
        consumer = rig.consumer()
        while consumer.consume(10_000, 2):
            pass
        waits = waits_for(rig, consumer, clicks[_FLAT_OUT + paced :][:paced], _RATE)
        by_kafka = 1000 * np.percentile(waits, 90)
        consumer.close()
        print(
            f"  p90 at {_RATE} a second: {by_kafka:.1f} ms on the topics, {by_http:.1f} ms by HTTP"
        )
        print(f"  The gateway then takes {share:.2f} of a core")
        if gateway.metric("dateline_gateway_lists_total", made_by="fallback"):
            raise SystemExit("Some lists were fallbacks.")


async def _call(url: str, bodies: list[bytes], rate: float) -> list[float]:
    """Milliseconds from when each was due. With no `rate`, _AT_ONCE are always under way."""
    waits, remaining = [], iter(enumerate(bodies))
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {_TOKEN}"}) as session:
        started = time.monotonic()

        async def caller() -> None:
            for number, body in remaining:
                if (due := started + number / rate if rate else 0) > time.monotonic():
                    await asyncio.sleep(due - time.monotonic())
                async with session.post(url, data=body, raise_for_status=True) as response:
                    await response.read()
                waits.append(1000 * (time.monotonic() - due))

        await asyncio.gather(*(caller() for _ in range(_AT_ONCE)))
    return waits
