"""Training cases on disk, so that memory does not grow with the days trained on."""

from collections.abc import Iterator
from math import ceil
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import torch
from torch import Tensor

from model.state.catalog import Catalog, Profile

Columns = dict[str, Tensor]

_SHARD_SIZE = 10_000
_CHECK_SIZE = 5_000
_NAMING = ("session", "neighbours", "place_sessions", "read", "candidates")  # They hold articles.


class CaseStore:
    """Shuffles cases into shard files. Shard 0 is kept apart, to check the training.

    In a stored case, articles are indexes into `profiles`, and signals are logarithms.
    """

    def __init__(self, folder: Path, expected: int, seed: int, check_share: float = 0.15) -> None:
        self.profiles = {Profile(text="", category=-1): 0}  # Index 0 pads, and equals no article.
        self.count = 0
        self._folder = Path(mkdtemp(dir=folder))
        self._random = np.random.default_rng(seed)
        self._check_share = min(check_share, _CHECK_SIZE / expected)
        self._training_shards = range(1, 2 + expected // _SHARD_SIZE)
        self._indexes: dict[int, int] = {}  # By catalog version.

    def append(self, catalog: Catalog, **columns: np.ndarray) -> None:
        naming = {name: array for name, array in columns.items() if name in _NAMING}
        indexes = self._index_nodes(list(naming.values()), catalog)
        columns |= {name: indexes[array] for name, array in naming.items()}
        columns["signals"] = np.log(columns["signals"]).astype(np.float16)
        fields = [(name, array.dtype, array.shape[1:]) for name, array in columns.items()]
        self._layout = np.dtype(fields, align=True)
        cases = np.empty(len(columns["signals"]), self._layout)
        for name, array in columns.items():
            cases[name] = array
        shards = self._random.choice(self._training_shards, len(cases))
        shards[self._random.random(len(cases)) < self._check_share] = 0
        for shard in np.unique(shards):
            with self._path(shard).open("ab") as file:
                cases[shards == shard].tofile(file)
        self.count += len(cases)

    def sample(self) -> np.ndarray:
        return self._read(self._training_shards[0])

    def kept_apart(self, size: int) -> list[np.ndarray]:
        cases = self._read(0)
        return [cases[start : start + size] for start in range(0, len(cases), size)]

    def batches(self, size: int, seed: int) -> Iterator[np.ndarray]:
        """Without end."""
        random = np.random.default_rng(seed)
        while True:
            for shard in random.permutation(self._training_shards):
                cases = self._read(shard)
                for some in np.array_split(random.permutation(len(cases)), ceil(len(cases) / size)):
                    yield cases[some]

    def standardise(self, mean: Tensor, deviation: Tensor, weights: Tensor) -> None:
        """Set a network's means and deviations of the signals, and ready its `weights`."""
        sample = self.sample()
        signals = sample["signals"].transpose(0, 2, 1)[sample["candidates"] != 0]
        spread, centre = torch.std_mean(torch.from_numpy(signals).float(), dim=0)
        mean.copy_(centre)
        deviation.copy_(spread.clamp(min=0.3))
        # A signal that never varied has taught nothing, so it must not matter once it does.
        weights.data *= spread > 0

    def tensors(self, cases: np.ndarray, device: torch.device) -> tuple[Columns, Tensor]:
        """The cases' columns, with articles renumbered among those named; and which those are."""
        columns = {
            name: torch.from_numpy(cases[name].copy()).to(device)
            for name in cases.dtype.names or ()
        }
        naming = [name for name in columns if name in _NAMING]
        named = torch.zeros(len(self.profiles), dtype=torch.bool, device=device)
        named[0] = True
        for name in naming:
            named[columns[name]] = True
        renumbered = named.cumsum(0, dtype=torch.int32) - 1
        columns |= {name: renumbered[columns[name]] for name in naming}
        return columns | {"signals": columns["signals"].float()}, named

    def _read(self, shard: int) -> np.ndarray:
        path = self._path(shard)
        return np.fromfile(path, self._layout) if path.exists() else np.zeros(0, self._layout)

    def _index_nodes(self, arrays: list[np.ndarray], catalog: Catalog) -> np.ndarray:
        indexes = np.zeros(catalog.nodes, np.int32)
        for array in arrays:
            indexes[array] = 1
        indexes[0] = 0
        nodes = np.flatnonzero(indexes)
        for node, version in zip(nodes.tolist(), catalog.versions(nodes).tolist(), strict=True):
            if version not in self._indexes:
                profile = catalog.profile(node)
                self._indexes[version] = self.profiles.setdefault(profile, len(self.profiles))
            indexes[node] = self._indexes[version]
        return indexes

    def _path(self, shard: int) -> Path:
        return self._folder / f"{shard}.cases"
