"""DOR, on simulated readers with a planted preference."""

import random
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch

from dateline.records.events import Impression, fingerprint
from dateline.records.times import DAY, MINUTE, start_of
from model.rankers.dor.training.entities import entity_graph
from model.rankers.mla4snr.settings import NetworkSettings
from model.settings import load_settings
from offline.archive.store import Archive
from offline.evaluation.protocols import compare_on_impressions
from offline.training.retrain import retrain
from offline.workspace import load_model
from tests.support.records import MONDAY, article

CLUBS, TUESDAY = 8, (MONDAY + timedelta(days=1)).date()
START = start_of(MONDAY.date())


def plant(describe):
    """Each reader follows one club, and each article is about a player who is in no other.

    Tuesday's candidates are new, so that nothing can be learnt about them by heart.
    """
    pick, players = random.Random(0), range(600)
    records = [article(f"n{n}", **describe(n)) for n in players]
    for number in range(600):
        club, day = number % CLUBS, number // 400
        history = pick.sample(players[club:200:CLUBS], 4)
        today = players[200 * (1 + day) :][:200]
        shown = [pick.choice([n for n in today if n % CLUBS == each]) for each in range(CLUBS)]
        ids = (tuple(f"n{n}" for n in some) for some in (history, shown, [shown[club]]))
        records.append(Impression(f"u{number}", "1", START + day * DAY + number * MINUTE, *ids))
    Archive(load_settings().home).add(records)


def auc(triples=(), text_encoder="none", **options):
    Path("graph.tsv").write_text("".join("\t".join(triple) + "\n" for triple in triples))
    settings = load_settings(
        network={"text_encoder": text_encoder},
        knowledge={"triples": ["graph.tsv"]},
        dor={"live_signals": False} | options,
        max_articles=2000,
    )
    model = load_model(settings, retrain(settings, TUESDAY, 1, False, "dor").version)
    return compare_on_impressions(settings, TUESDAY, {"dor": model}).scores["dor"]["auc"].mean()


PLAYS_FOR = [(f"Q{n}", "plays for", f"Q{1000 + n % CLUBS}") for n in range(600)]


def test_a_preference_that_only_the_knowledge_graph_reveals_is_found():
    plant(lambda n: {"entities": [f"Q{n}"], "category": "sport"})
    assert auc(PLAYS_FOR) > 0.95
    assert auc(PLAYS_FOR, entities=False) == pytest.approx(0.5, abs=0.01)
    assert auc() == pytest.approx(0.5, abs=0.08)  # The entities alone say nothing.


def test_the_graphs_labels_find_entities_in_the_text_and_its_attention_needs_no_embedding():
    plant(lambda n: {"title": f"A goal by Ola Nr{n}, again"})
    labels = [(f"Q{n}", "label", f"Ola Nr{n}") for n in range(600)]
    noise = np.random.default_rng(0).normal(size=(1008, 40))
    lines = ("\t".join([f"Q{n}", *map(str, row), "\n"]) for n, row in enumerate(noise))
    Path("entities.vec").write_text("".join(lines))
    assert auc(PLAYS_FOR + labels, entity_vectors="entities.vec") > 0.9
    assert auc(PLAYS_FOR + labels, entity_vectors="entities.vec", neighbours=0) < 0.6


@pytest.mark.parametrize(
    "variant", [{}, {"nrms": True}, {"internal_observation": False, "external_observation": False}]
)
def test_word_vectors_from_a_file_reveal_a_preference(variant):
    plant(lambda n: {"title": f"The Word{n} of", "text": "unknown words"})
    vectors = np.eye(CLUBS)[np.arange(600) % CLUBS] + np.random.default_rng(0).normal(
        0, 0.1, (600, CLUBS)
    )
    lines = (f"word{n} {' '.join(map(str, row))}\n" for n, row in enumerate(vectors))
    Path("glove.txt").write_text("".join([f"the{' 0.1' * CLUBS}\n", *lines]))
    assert auc(word_vectors="glove.txt", **variant) > 0.95


def test_the_text_encoders_own_word_vectors_reveal_a_preference():
    topics = ["football", "opera", "taxes", "snow", "cancer", "ships", "cooking", "Python"]
    plant(lambda n: {"title": f"{n // CLUBS % 9} things about {topics[n % CLUBS]}"})
    assert auc(text_encoder=NetworkSettings().text_encoder) > 0.95


def test_a_publishers_own_vectors_reveal_a_preference():
    plant(lambda n: {"vector": np.eye(CLUBS)[n % CLUBS].tolist()})
    assert auc() > 0.95


@pytest.mark.parametrize("embedding", ["transe", "transh", "transr"])
def test_with_no_triples_entities_that_appear_together_are_linked(embedding):
    settings = load_settings(dor={"embedding": embedding, "neighbours": 5})
    listings = [["hub", f"spoke{n}"] for n in range(30)] + [["hub", "spoke7"], ["alone"]]
    graph, tables = entity_graph(settings, settings.dor, listings)
    row = {key: at for at, key in enumerate(tables["entities"].tolist())}
    hub, spoke, alone = (row[fingerprint(name)] for name in ("hub", "spoke7", "alone"))
    assert (graph.neighbours[hub, 0], graph.neighbours.shape[1]) == (spoke, 5)
    assert torch.allclose(graph.table()[alone], graph.entities[alone])
