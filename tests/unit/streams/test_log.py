"""Whatever the clocks say: a worker, a restarted one, the archive and replay agree."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from dateline.records.control_changelog import as_read, decode_entry, encode_entry
from dateline.records.events import Forget
from dateline.records.log import Position, partition_key
from dateline.records.times import DAY, MINUTE, from_datetime
from dateline.records.topics import TopicDecoder
from model import wire
from model.settings import load_settings
from model.state.forgotten import Forgotten
from offline.archive.store import Archive
from offline.replay import Replay
from streams.worker.readers import ReaderTable
from tests.support.records import MONDAY, article, click
from tests.support.run import Run

START = from_datetime(MONDAY) + DAY // 2
ARTICLES, USERS = "abc", "uv"
skews = st.sampled_from([0, -30, -2, -0.5, 10, 25]) | st.floats(-29, 29)  # minutes
partitions = st.integers(0, 2)
actions = st.sampled_from(["withdraw", "restore", "pin"])
events = st.one_of(
    st.tuples(st.just("click"), st.sampled_from(USERS), skews, partitions),
    st.tuples(st.just("forget"), st.sampled_from(USERS), skews | st.none(), partitions),
    st.tuples(actions, st.sampled_from(ARTICLES), skews | st.none(), partitions),
    st.sampled_from([(each, "", 0, 0) for each in ("restart", "archive")]),
)


class MemoryTable:
    """The readers table, as it would be restored from its changelog."""

    positions = {0: 0}  # noqa: RUF012

    def __init__(self):
        self.values = {}

    def get(self, keys):
        return [self.values.get(key) for key in keys]

    async def restore(self, _):
        return True

    async def write(self, changes):
        self.values |= changes
        return True


def finish(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as done:
        assert done.value


class Deployment:
    """The topics as lists, with a worker's parts and the archive."""

    def __init__(self, home, random):
        self.settings, self.random = (
            load_settings(home=home, max_articles=2000, max_places=2000),
            random,
        )
        self.decoder, self.archive, self.table = (
            TopicDecoder(self.settings),
            Archive(home),
            MemoryTable(),
        )
        self.ends = {"clicks": [0] * 3, "control": [0] * 3}
        self.clicks, self.control, self.changelog = [], [], []
        self.archive.add(article(name, 0) for name in ARTICLES)
        self.restart()

    def restart(self):
        self.run = Run(*(article(name, 0) for name in ARTICLES))
        self.readers = ReaderTable(self.table, 1, 30 * DAY)
        records = self.control + list(map(decode_entry, self.changelog))
        for record in self.random.sample(records, len(records)):
            self.carry_out(record)
        finish(self.readers.take_over([0]))
        finish(self.readers.save())

    def carry_out(self, record):
        (
            self.readers.forget
            if isinstance(record, Forget)
            else self.run.engine.editorial_rules.apply
        )(record)

    def append(self, topic, value, partition, time):
        offset = self.ends[topic][partition]
        self.ends[topic][partition] += 1
        place = {"partition": partition, "offset": offset, "timestamp_type": 0, "headers": []}
        return SimpleNamespace(value=msgspec.json.encode(value), timestamp=time, **place)

    def send_click(self, user, name, partition, time, now):
        record = self.append("clicks", {"user_id": user, "article_id": name}, partition, time)
        key = partition_key("clicks", partition)
        self.clicks.append(self.decoder.click(record, key))
        batch = [self.decoder.click(record, key)]
        self.run.engine.step(batch, self.readers.load(batch), present=now)
        finish(self.readers.save())

    def send_control(self, action, name, partition, time, now):
        value = {"action": action, "user_id": name, "article_id": name}
        record = self.decoder.control(self.append("control", value, partition, time), "control")
        entry = as_read(record, now, Position("clicks", tuple(self.ends["clicks"])))
        self.control.append(record)
        self.changelog.append(encode_entry(entry))
        self.carry_out(record)
        self.carry_out(entry)
        finish(self.readers.save())

    def update_archive(self):
        records = list(map(decode_entry, self.changelog))
        self.archive.forget([each for each in records if isinstance(each, Forget)])
        self.archive.add(
            [*(each for each in records if not isinstance(each, Forget)), *self.clicks]
        )

    def stored(self):
        values = self.table.get((0, user.encode()) for user in USERS)
        return {name for value in values if value for name in wire.unpack_reader(value).articles}


def listed(engine):
    [answer] = Run.answers(SimpleNamespace(engine=engine, readers={}), click("w", "x", 1000))
    return {(item.article_id, item.reason == "editors_pick") for item in answer.items}


@given(st.lists(events, max_size=25), st.randoms(use_true_random=False))
@settings(max_examples=40)
def test_the_worker_the_archive_and_replay_agree_whatever_the_clocks(log, random):
    with tempfile.TemporaryDirectory() as home:
        site, erased, read, withdrawn = Deployment(Path(home), random), set(), [], set()
        for number, (kind, name, skew, partition) in enumerate(log):
            now = START + number * MINUTE
            time = -1 if skew is None else round(now + skew * MINUTE) // 1000
            if kind == "click":
                site.send_click(name, f"page{number}", partition, time, now)
                read.append((name, f"page{number}"))
            elif kind in ("restart", "archive"):
                (site.restart if kind == "restart" else site.update_archive)()
            else:
                site.send_control(kind, name, partition, time, now)
                erased |= {page for user, page in read if kind == "forget" and user == name}
                withdrawn -= {name} if kind == "restore" else set()
                withdrawn |= {name} if kind == "withdraw" else set()

        site.update_archive()
        archived = set(site.archive.clicks(0, START + DAY).collect()["article_id"])
        lists = [listed(site.run.engine)]
        assert site.stored() == archived
        site.restart()
        site.archive.add([click("w", "x", 1000)])
        replay = Replay(site.settings, site.archive, START + DAY // 2, START + DAY, None)
        lists += [listed(site.run.engine), listed(replay.engine)]
        assert site.stored() == archived
        assert lists[0] == lists[1] == lists[2]
        assert not archived & erased
        assert not withdrawn & {name for name, _ in lists[0]}


def test_a_forget_record_that_is_read_late_spares_what_came_long_after_it():
    forgotten, route = Forgotten(), partition_key("clicks", 0)
    late = Position("clicks", (3,), exact=False)
    forgotten.add(as_read(Forget("u", click("u", "a", 0).time), START, late))
    clicks = [click("u", "a", minutes) for minutes in (-5, 50, 70, 10)]
    for offset, each in enumerate(clicks):
        each.route, each.offset = route, offset
    assert list(map(forgotten.covers, clicks)) == [True, True, False, False]
