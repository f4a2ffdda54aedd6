"""Text vectors for a worker, which cannot wait for them."""

import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from dateline.errors import DatelineError
from model.rankers.text import TextVectors, encode

log = logging.getLogger(__name__)

_MAX_WAITING = 50_000


class BackgroundTextVectors(TextVectors):
    """Never makes its caller wait. A process encodes, since a thread would contend for the GIL."""

    _PRAGMAS = "journal_mode = WAL", "synchronous = NORMAL"  # No click waits for a disk flush.

    def __init__(self, encoder: str, folder: Path, words: bool) -> None:
        super().__init__(encoder, folder, words)
        self._urgent: dict[str, None] = {}
        self._expected: dict[str, None] = {}
        self._work = threading.Condition()
        self._closed = False
        self._process = _Encoder(encoder, words)
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def waiting(self) -> int:
        return len(self._urgent) + len(self._expected)

    def expect(self, texts: Iterable[str]) -> None:
        """Encode these when nothing is more urgent."""
        self._enqueue(self._expected, texts)

    def is_waiting(self, text: str) -> bool:
        return text in self._urgent

    def close(self) -> None:
        with self._work:
            self._closed = True
            self._work.notify()

    def _provide(self, texts: list[str]) -> dict[str, np.ndarray]:
        self._enqueue(self._urgent, texts)
        return {}

    def _enqueue(self, queue: dict[str, None], texts: Iterable[str]) -> None:
        with self._work:
            queue.update(dict.fromkeys(islice(filter(None, texts), _MAX_WAITING - len(queue))))
            self._work.notify()

    def _run(self) -> None:
        broken = False
        while True:
            with self._work:
                self._work.wait_for(lambda: self.waiting or self._closed)
                if self._closed:
                    return self._process.close()
                queue = self._urgent or self._expected
                texts = list(islice(queue, 16))
            try:
                if broken:
                    self._process, broken = _Encoder(self.encoder, self.words), False
                if missing := [text for text in texts if self._lookup(text) is None]:
                    self._store(missing, self._process.encode(missing))
            except Exception as error:
                log.error("Texts could not be encoded; trying again in 10 s: %r", error)
                self._process.close()
                broken = True
                time.sleep(10)
                continue
            with self._work:
                self.arrivals += 1
                for text in texts:
                    del queue[text]


class _Encoder:
    """A process that encodes texts. It ends when its pipe closes, as when the worker dies."""

    def __init__(self, name: str, words: bool) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            spawn = multiprocessing.get_context("spawn")
            spawn.Process(target=_serve, args=(name, words, theirs), daemon=True).start()
        self.encode(["Ready?"])

    def encode(self, texts: list[str]) -> list[np.ndarray]:
        self._pipe.send(texts)
        if isinstance(answer := self._pipe.recv(), DatelineError):
            raise answer
        return answer

    def close(self) -> None:
        self._pipe.close()


def _serve(name: str, words: bool, pipe: Connection) -> None:
    os.setpgid(0, 0)  # Ctrl-C is for the worker.
    os.nice(10)
    with suppress(EOFError, ConnectionError):
        try:
            while True:
                pipe.send(encode(name, pipe.recv(), words))
        except DatelineError as error:
            pipe.send(error)
