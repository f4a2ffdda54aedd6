"""MLA4SNR's layers against the paper's equations, worked out with plain loops."""

import math

import pytest
import torch
from torch import nn

from model.rankers.batch import new_ranking_batch
from model.rankers.mla4snr.batch_graph import BatchGraph, batch_graph
from model.rankers.mla4snr.gean import Gean
from model.rankers.mla4snr.losses import LOSSES, ndcg_loss
from model.rankers.mla4snr.network import INPUTS
from model.rankers.mla4snr.prediction import Prediction
from model.rankers.mla4snr.transformer import SessionEncoder


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def naive_gean_layer(layer, nodes, neighbours):
    updated = []
    for i, mine in enumerate(nodes):
        c = [(layer.attention.weight @ torch.cat([mine, nodes[j]])).relu() for j in neighbours[i]]
        total = torch.zeros_like(mine)
        for j, c_j in zip(neighbours[i], c, strict=True):
            alpha = c_j.exp() / sum(c_h.exp() for c_h in c)
            total += alpha * (layer.transform.weight @ nodes[j])
        updated.append(total)
    return updated


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_gean(depth):
    gean, centres, others = Gean(6, depth), torch.randn(4, 6), torch.randn(3, 6)
    edges = [(0, 0), (1, 0), (2, 0), (1, 1), (2, 2), (1, 2)]  # Centre 3 has no neighbour.
    neighbours = [[4 + o for o, c in edges if c == centre] for centre in range(4)]
    neighbours += [[c for o, c in edges if o == other] for other in range(3)]
    nodes, expected = [*centres, *others], centres.clone()
    for number, layer in enumerate(gean.layers, 1):
        nodes = naive_gean_layer(layer, nodes, neighbours)
        expected += torch.stack(nodes[:4]) / (number + 1)
    torch.testing.assert_close(gean(centres, others, torch.tensor(edges).T), expected)


def test_the_session_encoder_is_a_transformer_over_each_session_alone():
    encoder, articles = SessionEncoder(8, 1, 2), torch.randn(30, 8)
    ours, theirs = encoder.layers[0], nn.TransformerEncoderLayer(8, 2, 16, dropout=0)
    theirs.self_attn.in_proj_weight = ours.query_key_value.weight
    theirs.self_attn.in_proj_bias = ours.query_key_value.bias
    theirs.self_attn.out_proj = ours.output
    theirs.linear1, _, theirs.linear2 = ours.feed_forward
    sessions = [[3], [5, 1, 4], list(range(1, 21))]
    batch = new_ranking_batch(len(sessions), 1, 0, False)
    batch.session[:] = [session + [0] * (20 - len(session)) for session in sessions]
    graph = batch_graph(*(getattr(batch, name) for name in INPUTS), encode_others=False)
    encoded = encoder(articles, BatchGraph(*map(torch.from_numpy, graph)))
    for session, found in zip(sessions, encoded, strict=True):
        waves = [
            [(math.sin, math.cos)[j % 2](position / 10000 ** (j // 2 * 2 / 8)) for j in range(8)]
            for position in range(len(session))
        ]
        flat = theirs(articles[session] + torch.tensor(waves)).flatten()
        torch.testing.assert_close(
            found, encoder.output(nn.functional.pad(flat, (0, 160 - len(flat))))
        )


@pytest.mark.parametrize("encode_others", [False, True])
def test_a_batchs_graph_links_each_click_to_its_own_neighbours_and_places(encode_others):
    batch = new_ranking_batch(3, 1, 0, False)  # The second is a front page, and from nowhere.
    batch.session[0, :2], batch.session[2, 0] = (2, 1), 3
    batch.neighbours[0, 0, :3], batch.neighbours[2, :2, 0] = (1, 2, 4), (3, 5)
    batch.places[0], batch.places[2] = (70, 71, 0), (70, 0, 72)
    batch.place_sessions[2, 0, :2] = 6, 7
    graph = batch_graph(*(getattr(batch, name) for name in INPUTS), encode_others)
    sessions = [graph.articles[slots[slots >= 0]].tolist() for slots in graph.slots]
    assert sessions[:3] == [[2, 1], [], [3]]
    others = [each[::-1] for each in sessions[3:]]
    others += [[first, *graph.rest[graph.owners == n]] for n, first in enumerate(graph.first)]
    nodes = [*others, *graph.places]
    linked = [[nodes[node] for node, to in graph.to_clicks.T if to == click] for click in range(3)]
    assert linked == [[[1, 2, 4], 70, 71], [], [[3], [5], 70, 72]]
    assert [(others[n], graph.places[place]) for n, place in graph.to_places.T] == [([6, 7], 72)]


def test_the_papers_prediction_layer_is_two_layers_over_a_concatenation():
    layer, sessions, vectors = (
        Prediction(4, [5], signals=[]),
        torch.randn(1, 4),
        torch.randn(3, 4),
    )
    first = torch.cat([layer.session_part.weight, layer.article_part.weight], dim=1)
    expected = [
        layer.rest[0]((first @ torch.cat([sessions[0], v]) + layer.session_part.bias).relu())
        for v in vectors
    ]
    found = layer(sessions, vectors, layer.article_part(vectors), torch.arange(3)[None], None)
    torch.testing.assert_close(found[0], torch.cat(expected))


def naive_gain(s, clicked, top, temperature):
    size, gain = len(s), 0
    for k in range(1, min(top, size) + 1):
        row = [((size + 1 - 2 * k) * x - sum(abs(x - y) for y in s)) / temperature for x in s]
        gain += (2 ** torch.stack(row).softmax(0)[clicked] - 1) / math.log2(k + 1)
    return gain


@pytest.mark.parametrize("size", [1, 4, 12])
@pytest.mark.parametrize("temperature", [0.5, 10])
def test_the_ndcg_loss_and_its_gradient(size, temperature):
    logits, real = (
        torch.randn(2, 12, dtype=torch.float64, requires_grad=True),
        torch.arange(12) < size,
    )
    clicked = torch.tensor([0, size - 1])
    found = ndcg_loss(logits, real.expand(2, -1), clicked, 10, temperature)
    expected = (
        -sum(naive_gain(s[:size], c, 10, temperature) for s, c in zip(logits, clicked, strict=True))
        / 2
    )
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-6)
    gradients = [torch.autograd.grad(loss, logits)[0] for loss in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-6)


def test_when_cold_the_ndcg_loss_is_minus_ndcg():
    logits, real = torch.tensor([[3.0, 1.0, 2.0, 0.0]]), torch.ones(1, 4, dtype=torch.bool)
    assert ndcg_loss(logits, real, torch.tensor([1]), temperature=0.01) == pytest.approx(-0.5)


@pytest.mark.parametrize("loss", LOSSES.values())
def test_a_loss_learns_nothing_from_the_order_or_from_ties(loss):
    real = torch.ones(1, 20, dtype=torch.bool)
    tied = [float(loss(torch.zeros(1, 20), real, torch.tensor([at]))) for at in range(20)]
    assert tied == pytest.approx([tied[0]] * 20)
    assert loss(torch.eye(20)[:1] * 3, real, torch.tensor([0])) < tied[0]
