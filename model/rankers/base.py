"""The interface of every ranker, baselines too."""

from typing import Protocol

import numpy as np

from model.rankers.batch import RankingBatch
from model.state.catalog import Catalog


class Ranker(Protocol):
    name: str

    def score(self, batch: RankingBatch, catalog: Catalog) -> np.ndarray:
        """[clicks, shortlist]: from 0 to 1, higher is better. Padding may score anything."""
