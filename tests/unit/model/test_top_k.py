"""Every decayed top-k, against exact counts."""

from collections import Counter

import numpy as np
import pytest

from model.state.counts import TAUS
from tests.support.records import click
from tests.support.run import Run

ARTICLES = 3000
PLACE = "Voss"


def traffic(rate, seconds, breaking_from):
    """Readers come back to read `hub` and then one article: Zipf's, or a fifth of them `new`."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, ARTICLES + 1)
    picks = random.choice(ARTICLES, rate * seconds, p=shares / shares.sum())
    for number, pick in enumerate(picks):
        second = number / rate
        breaking = second >= breaking_from and random.random() < 0.2
        yield f"u{number}", "new" if breaking else f"a{pick}", second


def play(rate, seconds, breaking_from):
    run, log = Run(max_articles=5000), list(traffic(rate, seconds, breaking_from))
    for user, _, _ in log:
        run.engine.read(click(user, "earlier", -60), run.readers)
    clicks = [
        click(user, each, second / 60, location=PLACE)
        for user, article, second in log
        for each in ("hub", article)
    ]
    run.engine.step(clicks, run.readers, [False] * len(clicks))
    return run, log


@pytest.fixture(scope="module", params=[(2, 3000), (100, 300)], ids=["quiet", "busy"])
def played(request):
    rate, seconds = request.param
    return play(rate, seconds, 0.9 * seconds)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        *((name, None) for name in ("trending", "popular", "after_category", "by_taste")),
        *((name, "hub") for name in ("next_now", "next_today", "co_read")),
        ("returning", "earlier"),
        ("by_place", PLACE),
    ],
)
def test_the_top_ten_are_those_of_exact_counts(played, name, row):
    run, log = played
    rows, counts = run.engine.catalog.id_map, run.engine._state.counts
    top = getattr(counts, name)
    at = top.totals.argmax() if row == PLACE else rows.index.get(row, 0)
    exact = Counter()
    for _, article, second in log:
        exact[article] += np.exp(second / TAUS[top.scale])
    kept = dict(zip(rows.keys[top.articles[at]], top.weights[at] / top.totals[at], strict=True))
    total = exact.total() * (2 if "hub" in kept else 1)
    for article, weight in exact.most_common(10):
        assert 0.85 * weight / total < kept[article] < 1.001 * weight / total


def test_breaking_news_is_listed_within_half_a_minute_on_a_busy_site(played):
    run, log = played
    for read in ("hub", None):
        assert "new" in run.offered(click("probe", read, log[-1][2] / 60, type="request"))
