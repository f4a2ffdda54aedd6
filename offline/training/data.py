"""A window's cases, as a ranker's trainer is given them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from dateline.settings import Settings
from model.rankers.batch import RankingBatch
from model.settings import text_encoder
from model.state.catalog import Catalog
from offline.training.window import Window


class WindowData:
    """All but its held-out hours. Once the cases are read, `replay` stands where those begin."""

    def __init__(self, settings: Settings, window: Window, scratch: Path) -> None:
        self.settings, self.text_encoder, self.scratch = settings, text_encoder(settings), scratch
        self.size, self.replay, self._window = window.training_cases, window.replay(), window

    @property
    def catalog(self) -> Catalog:
        return self.replay.engine.catalog

    def cases(self, at_most: int) -> Iterator[tuple[RankingBatch, np.ndarray]]:
        """Impressions if the window has any. Else shortlists, with the next article clicked."""
        split, share = self._window.split, at_most / self.size
        if self._window.has_impressions:
            for batch, clicked, _ in self.replay.impressions("Making cases", split, share):
                yield batch, clicked
            return
        for cases in self.replay.cases("Making cases", split, split, share):
            batch, clicked = cases.shortlisted()
            yield batch, np.arange(batch.candidates.shape[1]) == clicked[:, None]

    def require(self, cases: int) -> None:
        self._window.require(cases)

    def entities(self, only_new: bool) -> list[list[str]]:
        window, published = self._window, pl.col("published_at")
        wanted = published.fill_null(0) < window.end
        if only_new:
            wanted &= published >= window.start
        named = window.archive.articles().filter(wanted & (pl.col("entities").list.len() > 0))
        latest = named.unique("article_id", keep="last", maintain_order=True)
        return list(latest.select("entities").collect().to_series().to_list())
