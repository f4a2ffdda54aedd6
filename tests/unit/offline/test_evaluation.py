import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from dateline.records.times import DAY, MINUTE, start_of
from model.rankers.baselines import POPULARITY
from model.settings import load_settings
from offline.archive.store import Archive
from offline.evaluation import report
from offline.evaluation.protocols import evaluate, latest_days
from offline.evaluation.ranking import Outcome
from offline.evaluation.verdict import verdict
from offline.replay import Replay
from tests.support.records import MONDAY, article, click

START = start_of(MONDAY.date())


def test_the_live_protocol_on_a_log_worked_out_by_hand():
    settings = load_settings()
    fans = [
        click(f"{a}{n}", a, 0) for a, count in (("a", 3), ("b", 2), ("c", 1)) for n in range(count)
    ]
    hit = [click("u", "x", 1), click("u", "c", 2)]  # Third, after a and b.
    no_case = [click("u", "x", 3), click("u", "b", 40)]  # A reread, then a new session.
    miss = [click("v", "a", 41), click("v", "unheard-of", 42)]
    Archive(settings.home).add(fans + hit + no_case + miss)
    outcome = evaluate(settings, MONDAY.date())
    scores = outcome.scores["popularity"].select("hr@10", "ndcg@10", "mrr@10")
    assert scores.rows() == [(1, 1 / 2, 1 / 3), (0, 0, 0)]
    assert outcome.shortlist_recall() == 0.5


def test_replay_sees_an_article_as_it_was_and_a_readers_earlier_days():
    settings = load_settings()
    archive = Archive(settings.home)
    revisions = [article("a", 0, START), article("a", 1000, START + 10 * MINUTE)]  # Then put off.
    archive.add([*revisions, click("u", "old", -5 * 1440), click("u", "x", 9), click("u", "y", 11)])
    replay = Replay(settings, archive, START, START + DAY, None)
    lists, histories = [], []
    for step in replay.steps("Replaying", START + DAY):
        lists += [len(answer.items) for answer in replay.engine.answer(step, POPULARITY)]
        histories += [event.history for event in step.events]
    assert (lists, histories) == ([1, 0], [["old"], ["old"]])


def test_the_papers_protocol_judges_last_clicks_against_99_from_the_pool():
    settings = load_settings()
    stale, pool = [click("old", "stale", -301)], [click(f"fan{n}", f"a{n}", 0) for n in range(300)]
    sessions = [
        click(f"u{length}", f"a{n}", 1 + n) for length in (2, 3, 20, 21) for n in range(length)
    ]
    archive = Archive(settings.home)
    archive.add(stale + pool + sessions)
    replay = Replay(settings, archive, START, START + DAY, None)
    found = {}
    for step, rows, clicked, clicks in replay.cases(
        "Evaluating", START + DAY, START + DAY, paper=True
    ):
        lists = replay.engine.catalog.ids(step.batch.candidates[rows])
        for user, ids, at in zip(clicks["user_id"], lists, clicked, strict=True):
            found[user] = ids[at], len(set(ids) - {None, "stale", "a0"})
    assert found == {"u3": ("a2", 100), "u20": ("a19", 100)}


def test_the_report_is_self_contained_and_keeps_a_place_name_as_text():
    settings, place = load_settings(), {"region": "<script>$x^$"}
    Archive(settings.home).add(
        click(f"u{n // 3}", f"a{n % 5}", n, location=place) for n in range(60)
    )
    summary = report.summarise(evaluate(settings, MONDAY.date()), "2024-03-04", "live")
    page = report.as_html(summary)
    assert summary["by"]["place"][place["region"]]["cases"] == summary["cases"] == 40
    assert ("<script" in page, "&lt;script&gt;$x^$" in page) == (False, True)
    assert not re.search(r'(src|href)="(?!#)', page)


@pytest.mark.parametrize(
    ("cases", "ours", "words"),
    [
        (
            5000,
            0.57,
            "57% of the time, against 44% for most read and 50% for the best simple",
        ),
        (
            5000,
            0.45,
            "Dateline did worse than the best simple method, and that is well beyond chance.",
        ),
        (5000, 0.50, "Dateline is level with the best simple method"),
        (60, 0.57, "Too few cases to tell; about"),
    ],
)
def test_the_verdict(cases, ours, words):
    rates = {"current": ours, "popularity": 0.44, "wide-rules": 0.5}
    scores = {
        n: pl.DataFrame({"hr@10": 1.0 * (np.arange(cases) < r * cases - 0.5)})
        for n, r in rates.items()
    }
    assert words in verdict(Outcome(pl.DataFrame({"user_id": range(cases)}), scores, {}), 1, "live")


def test_a_sparse_export_is_judged_on_its_last_third():
    settings = load_settings()
    sessions = [(f"u{day}-{n}", day * 1440 + n) for day in range(12) for n in range(5)]
    Archive(settings.home).add(click(user, name, at) for user, at in sessions for name in "ab")
    assert latest_days(settings, "live") == (MONDAY.date() + timedelta(8), 4)


def test_replay_counts_clicks_that_kafka_held_in_another_order_than_their_times():
    settings, clicks = load_settings(), [click("u", f"a{n}", 10 - n) for n in range(5)]
    for offset, each in enumerate(clicks):
        each.route, each.offset = 1 << 32, offset
    (archive := Archive(settings.home)).add(clicks)
    assert Replay(settings, archive, START + DAY, START + DAY, None).engine.clicks_counted() == 5
