"""What the trained rankers share: a cache of article vectors, and their choice of signals."""

from collections.abc import Sequence

import numpy as np
from safetensors.torch import save
from torch import nn

from model.compiled import compiled_entry
from model.rankers.batch import RankingBatch
from model.rankers.text import TextVectors
from model.signals import SIGNAL_NAMES
from model.state.catalog import Catalog, Profile, version_of

Content = np.ndarray | None

_AT_ONCE = 256


def contents(profiles: Sequence[Profile], texts: TextVectors | None) -> list[Content]:
    """Each article's text as the encoder has it. With no encoder, the publisher's own vector."""
    if texts:
        return texts.get([profile.text for profile in profiles])
    return [np.frombuffer(each.vector, np.float16) if each.vector else None for each in profiles]


@compiled_entry
def _find_stale(nodes: np.ndarray, known: np.ndarray, rows: np.ndarray, out: np.ndarray) -> int:
    count = 0
    for node in nodes:
        if node and known[node] != version_of(node, rows):
            out[count], count = node, count + 1
    return count


class TrainedRanker:
    """Keeps what the network makes of each catalog node, until the node's profile changes."""

    network: nn.Module

    def __init__(self, name: str, texts: TextVectors | None, signals: Sequence[str]) -> None:
        """It reads those `signals`, in that order."""
        self.name, self.texts, self.signals = name, texts, list(signals)
        self._signal_rows = np.array(list(map(SIGNAL_NAMES.index, signals)), np.int64)
        self._versions = np.zeros(0, np.int64)
        self._cached: list[np.ndarray] = []
        self._awaiting_text: dict[int, str] = {}
        self._arrivals = 0

    def score(self, batch: RankingBatch, catalog: Catalog) -> np.ndarray:
        raise NotImplementedError

    def weights(self) -> bytes:
        return save(self.network.state_dict())

    def _describe(self, profiles: list[Profile], content: list[Content]) -> Sequence[np.ndarray]:
        """What is kept of each article, in `_cached`."""
        return []

    def _log_signals(self, signals: np.ndarray) -> np.ndarray:
        """Its own, from a part of a batch's."""
        return np.log(signals.take(self._signal_rows, axis=1))

    def _blanks(self) -> Sequence[np.ndarray]:
        """One row of each of `_cached`."""
        return self._describe([Profile()], [None])

    def warm(self, nodes: np.ndarray, catalog: Catalog) -> None:
        nodes = np.asarray(nodes, np.int32)
        if len(self._versions) != catalog.nodes:
            self._versions = np.zeros(catalog.nodes, np.int64)
            # NumPy's zeros take no memory until they are written.
            self._cached = [
                np.zeros((catalog.nodes, *a.shape[1:]), a.dtype) for a in self._blanks()
            ]
        if self.texts and self._arrivals != self.texts.arrivals:
            self._arrivals, waiting = self.texts.arrivals, self.texts.is_waiting
            for node in [node for node, text in self._awaiting_text.items() if not waiting(text)]:
                self._versions[node] = 0
                del self._awaiting_text[node]
        stale = np.empty_like(nodes)
        if count := _find_stale(nodes, self._versions, catalog.row_versions, stale):
            stale = np.unique(stale[:count])
            for start in range(0, len(stale), _AT_ONCE):
                self._renew(stale[start : start + _AT_ONCE], catalog)

    def _renew(self, nodes: np.ndarray, catalog: Catalog) -> None:
        profiles = [catalog.profile(node) for node in nodes.tolist()]
        content = contents(profiles, self.texts)
        for node, profile, vector in zip(nodes.tolist(), profiles, content, strict=True):
            if self.texts and profile.text and vector is None:
                self._awaiting_text[node] = profile.text
        for cached, new in zip(self._cached, self._describe(profiles, content), strict=True):
            cached[nodes] = new
        self._versions[nodes] = catalog.versions(nodes)
