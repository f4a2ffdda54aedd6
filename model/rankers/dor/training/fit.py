"""Fitting DOR to stored cases."""

import copy
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from model.rankers.dor.inputs import ArticleInputs
from model.rankers.dor.internal import Tokens
from model.rankers.dor.network import Dor
from model.rankers.dor.ranker import DorRanker, centred
from model.rankers.dor.settings import DorSettings
from model.rankers.dor.training.training_set import TrainingSet, select
from model.rankers.kind import Trained, TrainingData
from model.rankers.training.device import training_device
from model.rankers.training.loop import MIN_STEPS, train_network
from model.rankers.training.position_bias import PositionBias
from model.signals import SIGNAL_NAMES

_BATCH = 64
_WEIGHT_DECAY = 0.1
_CAUTION = 0.01  # The layers that bend pretrained vectors learn this much slower: the paper's rate.


def train(data: TrainingData, options: DorSettings) -> Trained:
    prepared = TrainingSet(data, options)
    network = fit(prepared, options, data.settings.training.seed)
    shape = options.model_dump(mode="json") | {"text_encoder": prepared.encoder}
    ranker = DorRanker("new", network, prepared.texts, SIGNAL_NAMES)
    return Trained(ranker, shape, prepared.cases.count)


def fit(data: TrainingSet, options: DorSettings, seed: int) -> Dor:
    torch.manual_seed(seed)
    device = torch.device(training_device())
    categories = torch.cat([data.kinds.flatten(), data.kinds.new_zeros(1)]).unique()
    network, graph = (
        Dor(options, copy.deepcopy(data.lexicon), len(categories), len(SIGNAL_NAMES)),
        copy.deepcopy(data.graph),
    )
    network.categories.keys.copy_(categories)
    data.cases.standardise(network.mean, network.deviation, network.signal_part.weight)
    bias = PositionBias().to(device)
    whole = nn.ModuleList([network, graph]).to(device)
    words, entities = (
        Tokens(*(t.to(device) for t in each)) for each in (data.words, data.entities)
    )
    kinds, kept_apart = data.kinds.to(device), data.cases.kept_apart(_BATCH)

    def loss(cases: np.ndarray) -> Tensor:
        columns, named = data.cases.tensors(cases, device)
        (vectors, lengths), (rows, counts) = select(words, named), select(entities, named)
        inputs = Tokens(vectors.float(), lengths), Tokens(graph(rows), counts), kinds[named]
        clicked, shown_at = columns.pop("clicked"), columns.pop("shown_at")
        logits = network(network.articles(ArticleInputs(*inputs)), **columns)
        return log_loss(bias(logits, shown_at), columns["candidates"] != 0, clicked)

    deviations = {  # Of a normal prior on the click network, which counts for less as cases grow.
        network.article_part.weight: 0.05,
        network.categories.vectors.weight: 0.1,
        network.signal_part.weight: 0.1,
        network.output.weight: 0.1,
    }

    def with_prior(cases: np.ndarray) -> Tensor:
        penalty = sum((weights / each).square().sum() / 2 for weights, each in deviations.items())
        return loss(cases) + penalty / data.cases.count

    bending = nn.ModuleList([network.words, network.entities, network.beliefs, graph])
    slow = set(bending.parameters())
    groups: list[dict[str, Any]] = [
        {"params": list(bending.parameters()), "lr": options.learning_rate * _CAUTION},
        {"params": [each for each in network.parameters() if each not in slow]},
        bias.group(options.learning_rate),
    ]
    optimiser = torch.optim.AdamW(groups, options.learning_rate, weight_decay=_WEIGHT_DECAY)
    steps = max(MIN_STEPS, ceil(options.epochs * data.cases.count / _BATCH))
    batches = data.cases.batches(_BATCH, seed)
    train_network(
        whole, optimiser, steps, batches, with_prior, lambda: -float(sum(map(loss, kept_apart)))
    )
    network.lexicon.entity_vectors.copy_(graph.table())
    return network.cpu()


def log_loss(logits: Tensor, real: Tensor, clicked: Tensor) -> Tensor:
    """In each list, the clicked articles weigh as much together as the others do."""
    losses = binary_cross_entropy_with_logits(
        centred(logits, real), clicked.float(), reduction="none"
    )
    sides = torch.stack([clicked, real & ~clicked])
    return ((losses * sides).sum(2) / sides.sum(2).clamp(min=1)).sum(0).mean()
