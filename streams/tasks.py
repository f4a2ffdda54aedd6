"""A process's background tasks. An error in any of them ends it."""

import asyncio
from collections.abc import Coroutine
from typing import Any

_CLOSING = 5  # seconds


class Tasks:
    def __init__(self) -> None:
        self._running: list[asyncio.Task[None]] = []
        self.ended: asyncio.Future[None] = asyncio.Future()  # Raises what went wrong, if anything.

    def spawn(self, work: Coroutine[Any, Any, Any]) -> None:
        self._running.append(asyncio.create_task(self.guard(work)))

    def end(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)

    async def cancel(self) -> None:
        """Let each close what it has open, as it could not if the event loop cancelled all."""
        for task in self._running:
            task.cancel()
        await asyncio.wait(self._running, timeout=_CLOSING)

    async def guard(self, work: Coroutine[Any, Any, Any]) -> None:
        try:
            await work
        except Exception as error:
            if not self.ended.done():
                self.ended.set_exception(error)
