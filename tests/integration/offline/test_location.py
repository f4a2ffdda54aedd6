"""The simulated newsroom's readers favour local news. The model has to find that."""

from datetime import timedelta

import numpy as np
import pytest

from dateline.records.times import DAY, start_of
from deploy.demo.newsroom import TOWNS
from model.rankers.mla4snr.fit import fit
from model.rankers.mla4snr.ranker import Mla4snrRanker
from model.rankers.mla4snr.training_set import TrainingSet
from model.settings import load_settings
from model.versions import Versions
from offline.archive.store import Archive
from offline.evaluation.ranking import evaluate_rankers
from offline.replay import Replay
from offline.training.data import WindowData
from offline.training.window import Window
from offline.workspace import load_model
from tests.support.records import MONDAY, article, click

WEDNESDAY = (MONDAY + timedelta(days=2)).date()
START = start_of(WEDNESDAY)


@pytest.fixture
def model(trained):
    return load_model(load_settings(home=trained), Versions(trained).service().current)


def test_the_full_model_clearly_beats_one_without_places(trained, model, tmp_path):
    def ndcg(settings, ranker):
        replay = Replay(settings, Archive(trained), START, START + DAY, "Norway")
        return evaluate_rankers(
            replay.cases("Evaluating", START + DAY, START + DAY), {"it": ranker}, replay.engine
        ).ndcg("it")

    placeless = load_settings(use_places=False, network={"text_encoder": "none"})
    data = TrainingSet(
        WindowData(placeless, Window(placeless, Archive(trained), WEDNESDAY, 3), tmp_path)
    )
    without = Mla4snrRanker("without", fit(data, placeless.network, placeless.training), None)
    assert ndcg(load_settings(), model) > 1.2 * ndcg(placeless, without)


def test_a_new_article_about_a_town_reaches_its_readers_first(trained, model):
    """Nobody has clicked it, and only its headline says where it happened."""
    assert Versions(trained).readers_country() == "Norway"
    engine = Replay(load_settings(), Archive(trained), START, START, "Norway").engine
    engine.catalog.announce(
        article("new", 2 * 1440, title="Avalanche in Narvik", category="traffic")
    )

    def place_in_the_lists(town):
        events = [
            click("u", f"a{n}", 2 * 1440 + 1, location=town, consent=False) for n in range(180, 190)
        ]
        lists = [
            [item.article_id for item in each.items] for each in engine.recommend(events, {}, model)
        ]
        return np.mean([[*ids, "new"].index("new") + 1 for ids in lists])

    places = {town: place_in_the_lists(town) for town in TOWNS}
    assert places.pop("Narvik") <= 3
    assert min(place for town, place in places.items() if TOWNS[town] != TOWNS["Narvik"]) > 5
