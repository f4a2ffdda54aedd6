"""Impressions are never reads, count once, and reach the signals, the archive and replay."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dateline.records.events import Click, Forget, Impression
from dateline.records.refusal import RefusedError
from dateline.records.times import DAY, start_of
from model import wire
from model.settings import load_settings
from model.signals import SIGNAL_NAMES
from offline.archive.store import Archive
from offline.replay import Replay
from tests.support.records import MONDAY, article, click
from tests.support.run import Run

ARTICLES = [article(name, 0) for name in ("dull", "good", "unseen")]
OF_IMPRESSIONS = "CLICK_THROUGH_60", "CLICK_THROUGH_DAY", "TIMES_SHOWN", "PASSED_OVER"


def impression(user, list_id, *shown, **fields):
    return click(user, None, 1, type="Impression", list_id=list_id, article_ids=shown, **fields)


def log():
    seen = [impression(f"u{n}", f"list{n}", "dull", "good") for n in range(100)]
    clicks = [click(f"u{n}", "good", 2, list_id=f"list{n}") for n in range(30)]
    return [*seen, impression("u99", "other", "dull"), *clicks, click("u99", "front", 3)]


def test_an_impression_is_no_read_and_gets_no_list():
    run = Run(*ARTICLES)
    [answer] = run.answers(impression("u", "l", "dull"), click("u", "front", 2))
    assert (answer.session_length, len(answer.items), run.engine.clicks_counted()) == (1, 3, 1)
    with pytest.raises(RefusedError, match="article_ids is missing"):
        impression("u", "l")


def test_signals_know_the_rate_and_what_this_reader_passed_over():
    rate, passed = (Run(*ARTICLES).signals(name, *log()) for name in OF_IMPRESSIONS[::3])
    assert rate["good"] > 1.5 > rate["unseen"] == 1 > 0.3 > rate["dull"]
    assert passed == {"dull": 3, "good": 2, "unseen": 1}
    for name in OF_IMPRESSIONS:
        assert set(Run(*ARTICLES).signals(name, click("u", "front", 1)).values()) == {1}


@given(st.lists(st.lists(st.sampled_from("abcd"), min_size=1), min_size=1), st.booleans())
def test_a_lists_impressions_add_up_and_count_once_in_this_worker_and_another(parts, consent):
    owner, other = Run(), Run()
    seen = [impression("u", "l", *part, consent=consent) for part in parts]
    events = owner.engine.step(seen + seen, owner.readers).new_events
    other.engine.absorb(wire.unpack_events(wire.pack([each.shared() for each in events * 2])))
    expected = list(dict.fromkeys(name for part in parts for name in part)) * consent
    assert [name for event in events for name in event.shown] == expected
    assert ("u" in owner.readers) == consent
    for run in (owner, other):
        run.engine.catalog.announce(article("a", 0))
        assert run.signals("TIMES_SHOWN", click("v", "front", 1))["a"] == 1 + ("a" in expected)


def test_replay_gives_the_same_signals_and_a_forgotten_readers_impressions_are_erased():
    settings, start = load_settings(), start_of(MONDAY.date())
    (archive := Archive(settings.home)).add([*ARTICLES, *log()])
    replay = Replay(settings, archive, start, start + DAY, None)
    [step] = replay.steps("Replaying", start + DAY)
    ids = replay.engine.catalog.ids(step.batch.candidates[-1])[:3]
    for name in OF_IMPRESSIONS:
        replayed = dict(zip(ids, step.batch.signals[-1, SIGNAL_NAMES.index(name)], strict=False))
        assert replayed == Run(*ARTICLES).signals(name, *log())
    assert archive.forget([Forget("u99", start + DAY)]) == 3


def test_a_case_knows_where_its_candidates_stood_on_the_list_that_was_seen():
    settings, start = load_settings(), start_of(MONDAY.date())
    first, then = click("u", "front", 0.5, event_id="l"), click("u", "good", 2, list_id="l")
    (archive := Archive(settings.home)).add(
        [*ARTICLES, first, impression("u", "l", "dull", "good"), then]
    )
    replay = Replay(settings, archive, start, start + DAY, None)
    [cases] = replay.cases("Making cases", start + DAY, start + DAY)
    batch, _ = cases.shortlisted()
    shown_at = dict(
        zip(replay.engine.catalog.ids(batch.candidates[0]), batch.shown_at[0], strict=True)
    )
    assert shown_at == {"dull": 1, "good": 2, "unseen": 0, None: 0}


def test_a_list_under_evaluation_knows_earlier_impressions_and_nothing_of_its_own():
    settings, start = load_settings(), start_of(MONDAY.date())
    times = start + 1, start + 2
    shown = [Impression("u", f"l{t}", t, (), ("dull", "good"), ("good",)) for t in times]
    clicks = [Click("u", "good", f"e{t}", t, t, list_id=f"l{t}") for t in times]
    (archive := Archive(settings.home)).add([*shown, *clicks])
    replay = Replay(settings, archive, start, start + DAY, None, for_impressions=True)
    [(batch, *_)] = replay.impressions("Evaluating", start + DAY)
    assert batch.signals[:, SIGNAL_NAMES.index("PASSED_OVER"), :2].tolist() == [[1, 1], [2, 1]]
    assert (batch.signals[0, [SIGNAL_NAMES.index(each) for each in OF_IMPRESSIONS]] == 1).all()
