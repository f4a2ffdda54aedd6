import math
import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dateline.records.events import Article
from model.rankers.baselines import POPULARITY, SEQUENTIAL_RULES, TRENDING
from model.retrieval.sources import quotas
from model.state.readers import BOT_LIMIT
from model.state.session_graph import NEIGHBOURS
from tests.support.records import article, click
from tests.support.run import Run

logs = st.lists(
    st.tuples(st.integers(0, 14), st.integers(0, 7), st.sampled_from([0, 0.5, 2, 10, 40])),
    min_size=1,
    max_size=80,
)


def clicks_of(log):
    minutes = np.cumsum([wait for _, _, wait in log]).tolist()
    return [
        click(f"u{user}", f"a{number}", time, location=f"town {user % 3}")
        for (user, number, _), time in zip(log, minutes, strict=True)
    ]


@pytest.mark.parametrize(("minutes", "expected"), [(300, ["old"]), (300.001, [])])
def test_the_pool_holds_what_was_clicked_in_the_last_300_minutes(minutes, expected):
    run = Run(fill_with_older=False)
    assert run.offered(click("u", "old", 0), click("v", "new", minutes)) == expected


@pytest.mark.parametrize(
    ("minutes", "expected"), [(-1, []), (0, ["a"]), (300, ["a"]), (300.001, [])]
)
def test_the_pool_holds_what_was_published_in_the_last_300_minutes(minutes, expected):
    assert (
        Run(article("a", 0), fill_with_older=False).offered(click("v", "other", minutes))
        == expected
    )


def test_a_click_keeps_an_old_article_in_the_pool_unless_published_only():
    clicks = click("u", "old", 0), click("v", "x", 1)
    assert Run(article("old", -1000)).offered(*clicks) == ["old"]
    assert (
        Run(article("old", -1000), published_only=True, fill_with_older=False).offered(*clicks)
        == []
    )


def test_only_announced_articles_are_offered_once_there_is_one():
    clicks = click("u", "front-page", 0), click("u", "a", 1), click("v", "x", 2)
    assert set(Run().offered(*clicks)) == {"front-page", "a"}
    assert Run(article("a"), article("never-clicked")).offered(*clicks) == ["a"]
    assert Run(announced_only=True).offered(*clicks) == []
    assert len(Run(article("a"), announced_only=False).offered(*clicks)) == 2


def test_a_tombstone_withdraws_and_a_later_revision_wins():
    run = Run(article("a", 0, received_at=1), Article("a", withdrawn=True, received_at=3))
    run.engine.catalog.announce(article("a", 0, received_at=2))
    assert run.offered(click("u", "a", 1), click("v", "x", 2)) == []
    run.engine.catalog.announce(article("a", 0, received_at=4))
    assert run.offered(click("w", "x", 3)) == ["a"]


def test_nothing_read_in_the_session_is_offered():
    run = Run(*(article(f"a{n}", 0) for n in range(100)))
    offered = run.offered(*(click("u", f"a{n}", n) for n in range(95)))
    assert sorted(offered) == [f"a{n}" for n in range(95, 100)]


def test_a_new_local_article_is_shortlisted_among_many_popular_and_newer_ones():
    others = [article(f"a{n}", 5) for n in range(200)]
    run = Run(article("local", 1, places=["Orkdal"]), *others)
    run.answers(*(click(f"u{n}", f"a{n % 200}", 6) for n in range(1000)))
    assert run.signals("ABOUT_HERE", click("v", "a0", 7, location="ORKDAL"))["local"] > 1
    assert "local" not in run.signals("ABOUT_HERE", click("w", "a0", 7, location="Oslo"))


def test_what_is_popular_nearby_is_shortlisted_however_much_the_other_sources_have():
    run = Run(*(article(f"new{n}", 0, category="c") for n in range(30)), announced_only=False)
    for source, before in enumerate(("first", "second", "last", "lone")):
        sessions = ((f"u{source}-{n}", f"a{source}-{n % 60}") for n in range(600))
        run.answers(*(click(u, a, 1 + source) for u, then in sessions for a in (before, then)))
    run.answers(*(click(f"n{n}", f"local{n}", 5, location="Voss") for n in range(6)))
    session = [click("me", name, 6, location="Voss") for name in ("first", "second", "last")]
    assert {f"local{n}" for n in range(6)} <= run.signals("AGE", *session).keys()
    assert quotas(100)[0].sum() <= 100 < quotas(150)[0].sum() <= 150


def test_the_baselines_are_their_formulas():
    clicks = [click("u", "a", 0), click("u", "b", 1), click("v", "a", 2), click("v", "c", 4)]
    clicks += [click("w", "c", 5), click("x", "a", 6)]

    def decayed(tau, *minutes):
        return sum(math.exp((minute - 6) / tau) for minute in minutes)

    share = decayed(5, 4, 5) / decayed(5, 0, 1, 2, 4, 5, 6)
    rule = (decayed(20, 4) + share) / (decayed(20, 1, 4) + 1)
    assert Run().signals("POPULAR_5", *clicks)["c"] == pytest.approx(share, abs=1e-4)
    assert Run().signals("RULE", *clicks)["c"] == pytest.approx(rule, abs=1e-4)


def test_wide_rules_are_their_formula():
    clicks = [click("u", name, 0) for name in "abc"] + [click("v", name, 0) for name in "ab"]
    # b → a backwards twice and b → c; a → b twice and a → c at a distance; c is a fifth of reads.
    after_b, after_a = (1 + 0.2) / (1.5 + 1), (0.25 + 0.2) / (2.25 + 1)
    expected = (after_b + 0.3 * after_a + 0.09 * 0.2) / 1.39
    assert Run().signals("WIDE_MONTH", *clicks)["c"] == pytest.approx(expected, abs=1e-4)


def test_place_signals_tell_two_towns_of_one_name_apart():
    texas = {"city": "Paris", "region": "Texas", "country": "US"}
    france = {"city": "Paris", "country": "FR"}
    run = Run()
    run.answers(
        *(
            click(f"{a}{n}", a, n / 100, location=place)
            for n in range(50)
            for a, place in (("rodeo", texas), ("louvre", france))
        )
    )
    lifts = run.signals("CITY", click("v", "x", 1, location=texas))
    assert lifts["rodeo"] > 1.5 > 0.5 > lifts["louvre"]


def test_popularity_does_not_depend_on_the_order_of_arrival():
    clicks = [click(f"u{n}", f"a{n % 7}", n / 20) for n in range(100)]
    settled = [click("s", "x", 5), click("t", "x", 5)]
    late_half = clicks[50:] + clicks[:50]
    expected = Run().signals("POPULAR_5", *clicks, *settled)
    assert Run().signals("POPULAR_5", *late_half, *settled) == pytest.approx(expected, rel=0.01)


def test_counts_stay_finite_over_months():
    run = Run()
    clicks = [click(f"u{n // 2}", f"a{n % 5}", n * (7 if n < 900 else 5000)) for n in range(1000)]
    signals = run.engine.step(clicks, run.readers).batch.signals
    assert np.isfinite(np.log(signals)).all()


@pytest.mark.parametrize("years", [1, -54])
def test_one_stray_date_disturbs_nobody(years):
    before = [click(f"u{n}", f"a{n % 3}", n) for n in range(10)]
    after = [click("u1", "a2", 10), click("u2", "a0", 11)]
    stray = click("stray", "a1", years * 365 * 24 * 60)
    calm, disturbed = Run(), Run()
    answers = calm.answers(*before, *after), disturbed.answers(*before, stray, *after)
    assert disturbed.engine.clock == calm.engine.clock
    for *_, last in answers:
        assert last.session_length == 2
        assert [(item.article_id, item.reason) for item in last.items] == [("a1", "read_lately")]


def test_a_producer_whose_clock_is_ahead_ages_nothing_and_lifts_no_embargo():
    run, present = Run(article("a", 0), article("embargoed", 30)), click("u", "a", 10).time
    ahead = [click(f"u{n}", "front", 50) for n in range(5)]
    step = run.engine.step(ahead, run.readers, present=present)
    assert run.engine.clock == present / 1e6
    assert [item.article_id for item in run.engine.answer(step, POPULARITY)[-1].items] == ["a"]


@given(logs, st.lists(st.integers(0, 80), max_size=8))
@settings(max_examples=30)
def test_queries_do_not_depend_on_the_batching(log, cuts):
    clicks, run = clicks_of(log), Run()
    bounds = [0, *sorted(cuts), len(clicks)]
    pieces = [q for a, b in pairwise(bounds) for q in run.described(clicks[a:b])]
    assert pieces == Run().described(clicks)


@given(logs, logs)
@settings(max_examples=30)
def test_the_future_changes_no_query(past, future):
    clicks = clicks_of(past + future)
    assert Run().described(clicks)[: len(past)] == Run().described(clicks[: len(past)])


@given(logs)
def test_edges_are_the_more_than_half_rule(log):
    """Against brute force: every other session of the last 300 minutes, most recent first."""
    run, sessions = Run(), {}
    step = run.engine.step(clicks_of(log), run.readers)
    for event, linked in zip(step.events, step.batch.neighbours, strict=True):
        sessions.pop(event.session, None)
        mine = set(event.articles)
        expected = [
            other.articles
            for other in reversed(sessions.values())
            if 2 * len(mine & set(other.articles)) > len(mine)
            and event.time - other.time <= 300 * 60e6
        ]
        found = [[a for a in ids if a] for ids in run.engine.catalog.ids(linked) if ids[0]]
        assert found == expected[:NEIGHBOURS]
        sessions[event.session] = event


@given(logs)
@settings(max_examples=30)
def test_a_worker_that_absorbs_the_clicks_twice_knows_what_their_owner_does(log):
    owner, other = Run(), Run()
    shared = [
        event.shared() for event in owner.engine.step(clicks_of(log), owner.readers).new_events
    ]
    other.engine.absorb(shared)
    other.engine.absorb(shared)
    probe = [click("probe", "a0", sum(wait for _, _, wait in log), location="town 1")]
    assert other.described(probe) == owner.described(probe)


def test_without_consent_a_click_is_answered_and_nothing_is_kept():
    run = Run()
    run.answers(click("u", "a", 0), click("u", "b", 1))
    step = run.engine.step(
        [click("u", "a", 2, consent=False), click("v", "a", 2, consent=False)], run.readers
    )
    for answer in run.engine.answer(step, SEQUENTIAL_RULES):
        assert (answer.session_length, answer.items[0].article_id) == (1, "b")
    assert (step.new_events, list(run.readers), run.engine.clicks_counted()) == ([], ["u"], 2)


def test_a_bot_does_not_lift_its_article():
    run = Run()
    run.answers(*(click(f"u{n}", a, 0) for n in range(5) for a in ("front", "story")))
    flood = run.answers(*(click("bot", ("front", "spam")[n % 2], 1) for n in range(5000)))
    assert [answer.model for answer in flood[BOT_LIMIT - 1 : BOT_LIMIT + 1]] == [
        SEQUENTIAL_RULES.name,
        TRENDING.name,
    ]
    assert [item.article_id for item in flood[-1].items] == ["story"]
    assert run.offered(click("v", "front", 2)) == ["story", "spam"]


def test_state_is_capped_and_what_is_in_use_survives():
    run, rng = Run(article("pinned", 0), announced_only=False), random.Random(0)
    for batch in range(40):
        junk = [
            click(f"j{batch}-{n}", f"junk{rng.random()}", 1, location=str(rng.random()))
            for n in range(300)
        ]
        run.answers(*junk, click(f"u{batch}", "hot", 1), click(f"u{batch}", "next", 1))
    assert len(run.engine.catalog.id_map.index) < 2000
    assert run.engine.clicks_counted("hot") == 40
    assert run.offered(click("v", "hot", 2))[0] == "next"
    assert "pinned" in run.signals("AGE", click("w", "hot", 2))
