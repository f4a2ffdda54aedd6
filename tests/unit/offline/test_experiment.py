"""Experiments on simulated readers, who read more when they are shown a list."""

import random
from datetime import timedelta

import pytest

from dateline.records.events import Click, Forget
from dateline.records.times import DAY, SECOND, start_of
from model.rankers.baselines import POPULARITY
from model.rankers.split import Split
from model.settings import load_settings
from model.versions import Experiment
from offline.archive.schemas import Assignment
from offline.archive.store import Archive
from offline.evaluation import experiment, reading
from offline.evaluation.experiment_words import as_text
from tests.support.records import MONDAY, article, click
from tests.support.run import Run

START = start_of(MONDAY.date())


def trial(name="test", **shares):
    shares = shares or {"current": 1, "holdout": 1}
    return Experiment(name=name, started=MONDAY, ended=MONDAY + timedelta(3), shares=shares)


def simulated_clicks(readers, lift):
    """Each has their own appetite. A list adds `lift` to what they can be expected to read."""
    pick, run = random.Random(0), Run(*(article(f"a{n}", 0) for n in range(60)), items=1)
    split = Split.of(trial(), POPULARITY, None)
    goes_on = {f"u{n}": pick.choice((0.2, 0.5, 0.7)) for n in range(readers)}
    reading_now, clicks = {user: f"a{pick.randrange(60)}" for user in goes_on}, []
    while reading_now:
        time = START + SECOND * (1 + len(clicks) // 1000)
        clicks += (
            step := [Click(u, a, f"e{len(clicks)}", time, time) for u, a in reading_now.items()]
        )
        answers, reading_now = run.answers(*step, ranker=split), {}
        for answer in answers:
            stops = 1 - goes_on[answer.user_id]
            if (draw := pick.random()) > stops:
                reading_now[answer.user_id] = f"a{pick.randrange(60)}"
            elif answer.items and draw > stops / (1 + lift):
                reading_now[answer.user_id] = answer.items[0].article_id
    return clicks


def test_a_planted_lift_of_ten_percent_is_found():
    Archive((settings := load_settings()).home).add(simulated_clicks(12_000, lift=0.1))
    summary = experiment.report(settings, trial(), None)
    found = summary["arms"]["holdout"]["against_control"]["articles_per_reader"]
    assert found["significant"] and found["relative"] == pytest.approx(
        1 / 1.1 - 1, abs=found["relative_margin"]
    )
    assert "more articles than those in the holdout" in summary["verdict"]
    assert "more days" in as_text(summary) and summary["warnings"] == []


def test_about_one_in_twenty_runs_with_no_difference_is_called_significant():
    (archive := Archive(load_settings().home)).add(simulated_clicks(2000, lift=0))
    readers, called = reading.by_reader(archive, trial().span, 1800 * SECOND), 0
    for run in (trial(f"run {number}") for number in range(200)):
        arms = experiment.compare_arms(experiment.with_arms(readers, run), run)
        called += arms["holdout"]["against_control"]["articles_per_reader"]["significant"]
    assert 4 <= called <= 17


def test_who_and_what_is_counted():
    archive = Archive(load_settings().home)
    reads = [
        click("ada", name, minutes)
        for name, minutes in (("a", 1), ("a", 2), ("front", 3), ("b", 1500))
    ]
    others = [
        click("forgotten", "a", 1),
        click("before", "a", -1),
        Assignment("idle", "", "test", START, START),
    ]
    archive.add(
        [
            article("a"),
            article("b"),
            *reads,
            *others,
            *(click("bot", "a", n / 99) for n in range(501)),
        ]
    )
    archive.forget([Forget("forgotten", START + DAY)])
    readers = reading.by_reader(archive, trial().span, 1800 * SECOND).sort("user_id")
    assert readers.select("user_id", "articles", "sessions", "returned").rows() == [
        ("ada", 2, 2, 1),
        ("idle", 0, 0, 0),
    ]


def test_a_split_that_is_not_the_one_asked_for_is_named():
    settings, split = load_settings(), Split.of(trial(), POPULARITY, None)
    recorded = (f"u{n}" for n in range(2000) if n % 3 or not split.arm_of(f"u{n}").held_out)
    Archive(settings.home).add(click(user, "a", 1) for user in recorded)
    assert experiment.report(settings, trial(), None)["verdict"].startswith("The split is not")
