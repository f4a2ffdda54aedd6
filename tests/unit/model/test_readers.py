import msgspec
from hypothesis import given
from hypothesis import strategies as st

from dateline.records.times import DAY, MINUTE
from model.state.readers import BOT_LIMIT, DUPLICATE_WINDOW, HISTORY_LENGTH, Reader
from tests.support.records import click


def read(reader, *clicks):
    return [reader.read(each, 30 * MINUTE, 30 * DAY) for each in clicks][-1]


def test_a_session_ends_after_thirty_minutes_without_a_click():
    reader = Reader()
    event, _ = read(reader, click("u", "a", 0), click("u", "b", 30), click("u", "c", 60))
    assert (event.session_length, event.articles, event.history) == (3, ["a", "b", "c"], [])
    event, _ = read(reader, click("u", "d", 90.001))
    assert (event.session_length, event.articles, event.history) == (1, ["d"], ["a", "b", "c"])


def test_a_reread_counts_as_a_click_but_not_as_a_read():
    event, _ = read(Reader(), click("u", "a", 0), click("u", "b", 1), click("u", "a", 2))
    assert (event.session_length, event.articles, event.first_read) == (3, ["b", "a"], False)


def test_a_late_click_joins_its_own_session_and_can_bridge_two():
    reader = Reader()
    event, _ = read(reader, click("u", "a", 0), click("u", "c", 55), click("u", "b", 5))
    assert (event.session_length, event.articles, event.later) == (2, ["a", "b"], ["c"])
    event, _ = read(reader, click("u", "x", 30))
    assert event.session_length == 4
    assert len(reader.sessions) == 1


@given(
    st.lists(
        st.tuples(st.sampled_from("abcdef"), st.integers(0, 200)),
        min_size=1,
        max_size=25,
        unique_by=lambda c: c[1],
    ),
    st.randoms(),
)
def test_sessions_do_not_depend_on_the_order_of_arrival(log, random):
    clicks = [click("u", article, minutes) for article, minutes in log]
    ordered, shuffled = Reader(), Reader()
    read(ordered, *sorted(clicks, key=lambda each: each.time))
    read(shuffled, *random.sample(clicks * 2, 2 * len(clicks)))
    assert msgspec.structs.astuple(shuffled)[:3] == msgspec.structs.astuple(ordered)[:3]


def test_an_event_id_counts_once_within_the_window():
    reader, first = Reader(), click("u", "a", 0)
    read(reader, first, *(click("u", "b", 1) for _ in range(DUPLICATE_WINDOW - 1)))
    event, applied = read(reader, first)
    assert (applied, event.session_length) == (False, DUPLICATE_WINDOW)


def test_a_replay_is_known_by_its_offset_at_any_distance():
    clicks = [click("u", f"a{n}", n * 40) for n in range(3 * DUPLICATE_WINDOW)]
    for offset, each in enumerate(clicks):
        each.route, each.offset = 7, offset
    reader = Reader()
    read(reader, *clicks)
    before = msgspec.msgpack.encode(reader)
    for each in clicks:
        event, applied = read(reader, each)
        assert not applied
        assert event.articles[-1] == each.article_id
    assert msgspec.msgpack.encode(reader) == before


def test_history_is_bounded_by_count_and_by_age():
    reader = Reader()
    read(reader, *(click("u", f"a{n}", n * 40) for n in range(200)))
    assert reader.articles == [f"a{n}" for n in range(200 - HISTORY_LENGTH, 200)]
    event, _ = read(reader, click("u", "z", 200 * 40 + 31 * 24 * 60))
    assert event.history == []


def test_a_long_session_keeps_all_its_articles_up_to_the_bot_limit():
    reader = Reader()
    event, _ = read(reader, *(click("u", f"a{n}", n) for n in range(BOT_LIMIT + 100)))
    assert (event.session_length, len(reader.articles)) == (BOT_LIMIT + 100, BOT_LIMIT)


def test_a_stray_date_leaves_the_open_session_whole():
    for minutes in (400 * 24 * 60, -54 * 365 * 24 * 60):
        stray = click("u", "x", minutes)
        event, _ = read(Reader(), click("u", "a", 0), stray, click("u", "b", 1))
        assert (event.session_length, event.articles) == (2, ["a", "b"])
