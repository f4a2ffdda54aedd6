"""/metrics, /healthz and /readyz, from a thread of their own. Nothing else is served."""

import asyncio
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from dateline.errors import DatelineError
from streams.worker import metrics

_STUCK = 120  # seconds without a turn of the event loop, or without progress while Kafka is there
_GIVE_UP = 240  # seconds without progress, for a supervisor that asks no /healthz
_STALLED = 10  # seconds without a finished batch, which may be an empty one


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Health:
    def __init__(self) -> None:
        self._ticked = time.monotonic()
        self._served = -float("inf")
        self._kafka_seen, self._wasted, self._excused = time.monotonic(), 0.0, False
        self._metrics = make_wsgi_app()
        metrics.READY.set_function(self._ready)

    def listen(self, host: str, port: int) -> None:
        try:
            server = make_server(host, port, self._respond, ThreadingWSGIServer, _Quiet)
        except OSError as error:
            raise DatelineError(
                f"cannot listen on {host}:{port} ({error.strerror}). "
                "Each worker on a machine needs its own DATELINE_HTTP_PORT."
            ) from None
        threading.Thread(target=server.serve_forever, args=(5,), daemon=True).start()

    async def tick(self) -> None:
        while True:
            self._ticked = time.monotonic()
            await asyncio.sleep(5)

    def serving(self, serving: bool) -> None:
        self._served = time.monotonic() if serving else -float("inf")

    def progressed(self) -> None:
        self._wasted = 0

    def kafka_is_available(self) -> None:
        """To be called about each second, while it is. An outage is no worker's fault."""
        clock = time.monotonic()
        self._wasted += 0 if self._excused else min(clock - self._kafka_seen, 2)
        self._kafka_seen = clock
        if self._wasted > _GIVE_UP:
            raise DatelineError(
                f"Kafka is there, and the worker has made no progress for {_GIVE_UP} s. "
                "Nothing is lost: start it again."
            )

    @contextmanager
    def excused(self) -> Iterator[None]:
        """For work of any length that does not depend on Kafka."""
        self._excused = True
        try:
            yield
        finally:
            self._excused = False

    def _ready(self) -> bool:
        return time.monotonic() - self._served < _STALLED

    def _respond(self, request: dict[str, Any], start: Any) -> Iterable[bytes]:
        path, clock = request["PATH_INFO"], time.monotonic()
        if path == "/metrics":
            return self._metrics(request, start)
        checks = {
            "/healthz": max(clock - self._ticked, self._wasted) < _STUCK,
            "/readyz": self._ready(),
        }
        statuses = {True: "200 OK", False: "503 Service Unavailable", None: "404 Not Found"}
        status = statuses[checks.get(path)]
        start(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]
