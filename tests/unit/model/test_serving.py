"""What makes serving fast changes no result."""

import numba
import numpy as np
import pytest
import torch

from dateline.records.decoding import decode_article, decode_click
from model.rankers.mla4snr.batch_graph import BatchGraph
from model.rankers.mla4snr.first_pass import FirstPass, fit_first_pass
from model.rankers.mla4snr.network import INPUTS, ArticleInputs, Mla4snr, article_inputs
from model.rankers.mla4snr.ranker import Mla4snrRanker
from model.rankers.mla4snr.settings import NetworkSettings
from model.state.simd import WIDTH, add_scaled, dot, exponentiate, logarithm
from tests.support.records import decoded
from tests.unit.model.test_rankers import new_engine

PAPER = {"preset": "paper", "width": 16, "hidden": [16], "layers": 2}


def tensors(arrays):
    return map(torch.from_numpy, arrays)


@pytest.mark.parametrize("shape", [{}, PAPER, {"session_graph": False}, {"place_sessions": False}])
def test_the_exported_network_scores_as_the_trained_one_does(shape, simulated):
    engine = new_engine(decoded(simulated[0], decode_article))
    batch = engine.step(decoded(simulated[1][:400], decode_click), {}).batch.as_served()
    places = np.unique([0, *batch.places.ravel()])[:-1]  # The last is one that it never met.
    torch.manual_seed(0)
    network = Mla4snr(NetworkSettings(**shape), 0, 1, len(places), 2)
    network.places.keys.copy_(torch.from_numpy(places))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.15)
    ranker = Mla4snrRanker("random", network, None)
    assert batch.neighbours.any()
    profiles = list(map(engine.catalog.profile, range(2 * len(engine.catalog.id_map.index) + 2)))
    inputs = article_inputs(profiles, [None] * len(profiles), 0)
    tables = network.articles(ArticleInputs(*tensors(inputs)))
    for some in (slice(0, 1), slice(399, 400), slice(None)):
        scores = ranker.score(part := batch.select(some), engine.catalog)
        graph = network.graph_of(*(getattr(part, name) for name in INPUTS))
        candidates, signals, *graph = tensors([part.candidates, np.log(part.signals).mT, *graph])
        logits = network(*tables, candidates, signals, BatchGraph(*graph))
        expected = logits.softmax(1).detach().numpy()
        np.testing.assert_allclose(scores, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("unexplained", "passes_on"), [(0.1, 24), (10, 0)])
def test_a_first_pass_is_kept_only_where_it_finds_the_networks_best(unexplained, passes_on):
    random = np.random.default_rng(0)
    signals = random.normal(size=(600, 5, 100)).astype(np.float32)
    candidates = np.tile(np.arange(100)[::-1], (600, 1))  # The last of each is padding.
    own = unexplained * random.normal(size=100)

    def network(candidates, signals):
        return np.where(candidates, signals @ [2, -1, 0, 1, 3] + own[candidates] + 7, -1e4)

    logits = network(candidates, signals.transpose(0, 2, 1))
    weights, size = fit_first_pass(logits, candidates != 0, signals)
    assert size == passes_on
    if size:
        found = FirstPass(weights, np.arange(5), size).logits(network, candidates, np.exp(signals))
        np.testing.assert_allclose(np.sort(found)[:, -10:], np.sort(logits)[:, -10:], atol=1e-4)
        np.testing.assert_allclose(found[:, :-1], logits[:, :-1], atol=0.6)


def test_the_vector_instructions_agree_with_numpy():
    @numba.njit
    def apply(a, b):
        product = dot(a, b)
        add_scaled(a, 0.5, b)
        exponentiate(b)
        return product

    a, b = np.random.default_rng(0).uniform(-20, 20, (2, WIDTH)).astype(np.float32)
    total, powers = a.copy(), b.copy()
    assert apply(total, powers) == pytest.approx(a @ b, rel=1e-4)
    np.testing.assert_allclose(total, a + 0.5 * b, atol=1e-5)
    np.testing.assert_allclose(powers, np.exp(b.clip(-15, 15)), rtol=2e-5)


def test_the_vectorised_logarithm_agrees_with_numpys():
    values = np.exp(np.random.default_rng(0).uniform(-30, 30, 10_000)).astype(np.float32)
    found = numba.njit(lambda values: [logarithm(each) for each in values])(values)
    np.testing.assert_allclose(found, np.log(values), atol=1e-5)
