"""`offline adapt-text`: fine-tunes the text encoder on the newsroom's own articles.

It learns to match each title with its own text, among the others of a batch. That needs no labels.
An article with only one of the two is matched with itself, through dropout, as in SimCSE.
"""

import random
from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl
import torch
from filelock import FileLock
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from dateline.console import progress
from dateline.errors import DatelineError
from dateline.settings import Settings
from dateline.storage import atomically
from model.rankers.text import find_encoder, load_encoder
from model.rankers.training.device import training_device
from model.settings import text_encoder
from offline.archive.store import Archive

MIN_ARTICLES = 64
_BATCH = 32
_SHARPNESS = 20

Pairs = list[tuple[str, str]]


class Adapted(NamedTuple):
    name: str
    # How often a held-out title finds its own text among 32, before and after.
    before: float
    after: float


def adapt_text(settings: Settings, limit: int, epochs: int) -> Adapted:
    pairs = _pairs(Archive(settings.home), limit)
    if len(pairs) < MIN_ARTICLES:
        raise DatelineError(
            f"{len(pairs)} archived articles have text, and {MIN_ARTICLES} are needed"
        )
    shuffle = random.Random(settings.training.seed).shuffle
    torch.manual_seed(settings.training.seed)
    shuffle(pairs)
    held_out, pairs = pairs[: len(pairs) // 10], pairs[len(pairs) // 10 :]
    base = find_encoder(settings.home, text_encoder(settings))
    encoder = load_encoder(base, training_device())
    # The word table is most of the weights, and a newsroom's few articles would only bend it.
    encoder[0].auto_model.get_input_embeddings().requires_grad_(False)
    optimiser = torch.optim.AdamW([p for p in encoder.parameters() if p.requires_grad], 2e-5)
    before = _accuracy(encoder, held_out)
    with progress("Adapting the text encoder", epochs * len(pairs)) as advance:
        for _ in range(epochs):
            shuffle(pairs)
            for batch in _batches(pairs):
                similarity = _similarity(encoder.train(), batch)
                optimiser.zero_grad()
                own = torch.arange(len(batch), device=similarity.device)
                cross_entropy(_SHARPNESS * similarity, own).backward()
                optimiser.step()
                advance(len(batch))
    name, folder = f"adapted-{datetime.now(UTC):%Y%m%dT%H%M%S}", settings.home / "encoders"
    with FileLock(folder / ".lock"), atomically(folder / name) as draft:
        encoder.save(str(draft), create_model_card=False)
    return Adapted(name, before, _accuracy(encoder, held_out))


def _pairs(archive: Archive, limit: int) -> Pairs:
    title, text = pl.col("title"), pl.col("text").str.slice(0, 1000)
    latest = archive.articles().unique("article_id", keep="last", maintain_order=True)
    pairs = latest.sort("published_at", maintain_order=True).select(
        title=pl.when(title != "").then(title).otherwise(text),
        text=pl.when(text != "").then(text).otherwise(title),
    )
    return (
        pairs.filter(title != "").unique("title", maintain_order=True).tail(limit).collect().rows()
    )


def _batches(pairs: Pairs) -> list[Pairs]:
    return [pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH)]


def _similarity(encoder: Any, batch: Pairs) -> Tensor:
    def embed(texts: tuple[str, ...]) -> Tensor:
        tokens = encoder.preprocess(list(texts))
        moved = {k: v.to(encoder.device) if isinstance(v, Tensor) else v for k, v in tokens.items()}
        return normalize(encoder(moved)["sentence_embedding"])

    titles, texts = map(embed, zip(*batch, strict=True))
    return titles @ texts.T


@torch.no_grad()
def _accuracy(encoder: Any, pairs: Pairs) -> float:
    found = (_similarity(encoder.eval(), batch).argmax(1).tolist() for batch in _batches(pairs))
    return sum(at == own for batch in found for own, at in enumerate(batch)) / len(pairs)
