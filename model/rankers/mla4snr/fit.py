"""Fitting MLA4SNR to stored cases."""

from collections.abc import Iterable
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dateline.settings import TrainingSettings
from model.rankers.kind import Trained, TrainingData
from model.rankers.mla4snr.batch_graph import BatchGraph
from model.rankers.mla4snr.first_pass import fit_first_pass
from model.rankers.mla4snr.losses import LOSSES, TOP
from model.rankers.mla4snr.network import INPUTS, ArticleInputs, Mla4snr
from model.rankers.mla4snr.ranker import Mla4snrRanker
from model.rankers.mla4snr.settings import NetworkSettings
from model.rankers.mla4snr.training_set import TrainingSet
from model.rankers.training.device import training_device
from model.rankers.training.loop import MIN_STEPS, train_network
from model.rankers.training.position_bias import PositionBias

_BATCH = 256
# Hiding an article's text, category and places keeps the network from knowing yesterday's hits by
# them. It also readies it for a new article whose text is not encoded yet.
_DROPOUT = 0.5
_WEIGHT_DECAY = 0.15  # λ of equation 13, applied as AdamW does.
_PRIOR = 10  # It holds a small site's model near the rules, and counts for less as cases grow.


def train(data: TrainingData, shape: NetworkSettings) -> Trained:
    prepared = TrainingSet(data)
    ranker = Mla4snrRanker("new", fit(prepared, shape, data.settings.training), prepared.texts)
    stored_shape = shape.model_dump() | {"text_encoder": prepared.encoder}
    return Trained(ranker, stored_shape, prepared.cases.count)


def fit(data: TrainingSet, shape: NetworkSettings, training: TrainingSettings) -> Mla4snr:
    torch.manual_seed(training.seed)
    device = torch.device(training_device())
    network, bias = data.new_network(shape).to(device), PositionBias().to(device)

    def on_device(arrays: Iterable[np.ndarray]) -> list[Tensor]:
        return [torch.from_numpy(each).to(device) for each in arrays]

    articles = ArticleInputs(*on_device(data.articles))
    kept_apart = data.cases.kept_apart(_BATCH)

    def predict(cases: np.ndarray, biased: bool = True) -> tuple[Tensor, Tensor, Tensor]:
        """The arguments of a loss. Only the articles that the cases name go through the network."""
        columns, named = data.cases.tensors(cases, device)
        inputs = ArticleInputs(*(tensor[named] for tensor in articles))
        if network.training:
            for tensor in (inputs.text, inputs.category, inputs.places.view(-1)):
                tensor[torch.rand(len(tensor), device=device) < _DROPOUT] = 0
        graph = network.graph_of(*(columns[name].cpu().numpy() for name in INPUTS))
        candidates, signals = columns["candidates"], columns["signals"].transpose(1, 2)
        logits = network(
            *network.articles(inputs), candidates, signals, BatchGraph(*on_device(graph))
        )
        return bias(logits, columns["shown_at"] * biased), candidates != 0, columns["clicked"]

    def check() -> float:
        """The sum of the cases' NDCG. A tie counts against the clicked article."""
        network.fix_place_states(articles)
        total = 0.0
        for logits, _, clicked in map(predict, kept_apart):
            ranks = (~(logits < logits.gather(1, clicked[:, None]))).sum(1)
            total += float(((ranks <= TOP) / torch.log2(ranks + 1.0)).sum())
        return total

    groups: list[Any] = [{"params": network.parameters()}, bias.group(training.learning_rate)]
    optimiser = torch.optim.AdamW(
        groups, training.learning_rate, weight_decay=_WEIGHT_DECAY, fused=True
    )
    steps = max(MIN_STEPS, ceil(training.epochs * data.cases.count / _BATCH))
    layers = network.prediction.modules()
    weights = [each.weight for each in layers if isinstance(each, torch.nn.Linear)]

    def loss(cases: np.ndarray) -> Tensor:
        prior = sum(each.square().sum() for each in weights) * _PRIOR / data.cases.count
        return LOSSES[training.loss](*predict(cases)) + prior

    train_network(network, optimiser, steps, data.cases.batches(_BATCH, training.seed), loss, check)
    if network.signals and kept_apart:
        with torch.no_grad():
            logits = (
                torch.cat([predict(cases, biased=False)[0] for cases in kept_apart]).cpu().numpy()
            )
        cases = np.concatenate(kept_apart)
        linear, size = fit_first_pass(
            logits, cases["candidates"] != 0, cases["signals"].astype(np.float32)
        )
        network.first_pass, network.second_pass = torch.tensor(linear), torch.tensor(size)
    return network.cpu()
