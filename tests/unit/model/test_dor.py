"""DOR's parts."""

import pytest
import torch

from dateline.errors import DatelineError
from dateline.records.events import Impression
from dateline.records.times import DAY, MINUTE, start_of
from model.knowledge.vectors import read_vectors
from model.rankers.dor.internal import Observation, Tokens
from model.rankers.dor.training.gflm import Hop
from model.settings import load_settings
from model.signals.popularity import POPULAR_1
from offline.archive.store import Archive
from offline.replay import Replay
from tests.support.records import MONDAY, click

START = start_of(MONDAY.date())


def test_vector_files_in_each_layout(tmp_path):
    def read(text):
        (tmp_path / "v.txt").write_text(text)
        return {name: v.tolist() for name, v in read_vectors(tmp_path / "v.txt", lambda *_: True)}

    expected = {"a": [1, 2], ". .": [3, -4]}
    assert read("a 1 2\n. . 3 -4\n") == read("2 2\na 1 2 \r\n. . 3 -4 \r\n") == expected
    assert read("P31\t1\t2\t\n") == {"P31": [1, 2]}
    with pytest.raises(DatelineError, match="line 2: expected a name and 2 numbers"):
        read("a 1 2\nb 3\n")


def test_a_hop_is_equations_5_to_10():
    torch.manual_seed(0)
    hop, own, others, relations = Hop(6), torch.randn(1, 6), *torch.randn(2, 1, 3, 6)
    hop.departures.data.normal_()
    heads = []
    for w, a in zip(hop.departures + torch.eye(6), hop.attention.transpose(0, 1), strict=True):
        rows = [torch.cat([own[0] @ w, others[0, j] @ w, relations[0, j] @ w]) for j in range(2)]
        weights = torch.nn.functional.leaky_relu(torch.stack(rows) @ a.flatten(), 0.2).softmax(0)
        heads.append(weights @ others[0, :2] @ w)
    expected = torch.nn.functional.leaky_relu(torch.stack(heads).mean(0), 0.2)
    found = hop(own, others, relations, torch.tensor([[True, True, False]]))
    assert torch.allclose(found[0], expected, atol=1e-5)


def test_the_internal_observation_is_a_cnn_and_attention_within_each_article():
    torch.manual_seed(0)
    observe, words = Observation(6, True), torch.randn(7, 6)
    for parameter in observe.parameters():
        parameter.data.normal_(0, 0.3)
    kernel = observe.convolution.weight.unflatten(0, (3, -1)).permute(1, 2, 0)
    observe.convolution.bias.data.zero_()
    found = observe(Tokens(words, torch.tensor([3, 0, 4])))
    seen = words[3:] + observe.output(torch.conv1d(words[3:].T, kernel, padding=1).T.relu())
    expected = observe.attention(seen).softmax(0) @ seen
    assert torch.allclose(found[2], expected / expected.norm(), atol=1e-5)
    assert not found[1].any()


def test_an_impression_has_its_own_history_and_knows_only_earlier_clicks():
    settings, time = load_settings(), START + 5 * MINUTE
    shown = tuple(f"s{n}" for n in range(250))
    impression = Impression("u", "1", time, ("old", "older"), shown, ("s1",))
    Archive(settings.home).add([impression, click("v", "s2", 1), click("u", "s1", 5)])
    replay = Replay(
        settings, Archive(settings.home), START, START + DAY, None, for_impressions=True
    )
    [(batch, clicked, _)] = replay.impressions("Replaying", START + DAY)
    ids = replay.engine.catalog.ids
    assert (tuple(ids(batch.candidates[0])), clicked.argmax()) == (shown, 1)
    assert ids(batch.history[0, :3]).tolist() == ["older", "old", None]
    shares = batch.signals[0, POPULAR_1]
    assert shares[2] > 0.9 > 0.001 > shares[1]
