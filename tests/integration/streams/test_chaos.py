"""The promises, under faults and wrong clocks.

Each click is answered at least once and counted exactly once, nothing withdrawn is offered, and
nobody who was forgotten is kept. `make test` injects each kind of fault once, on one broker.
`make chaos` runs on three.
"""

import json
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress

import pytest
from confluent_kafka import KafkaException

from dateline.records.decoding import decode_click
from dateline.records.times import DAY, MINUTE
from deploy.broker import Broker
from deploy.local import wait_for
from deploy.processes import free_port
from model.state.readers import Reader
from tests.support.cluster import ThreeBrokers
from tests.support.faults import OF_BROKERS, OF_TOPICS, OF_WORKERS, Faults
from tests.support.records import click_json
from tests.support.site import Site, offered

BAD = b'{"user_id": "nobody"'


def make_log(size, rng):
    """Sessions over a day, with rereads, and with one click in fifty sent twice."""
    clicks = []
    for user in range(size // 6):
        minutes = rng.uniform(0, 1200)
        for _ in range(6):
            minutes += rng.choice((1, 2, 5, 10, 45))
            article = f"a{int(minutes / 10 + rng.expovariate(0.1))}"
            clicks.append(click_json(f"u{user}", article, minutes, location=f"town {user % 30}"))
    clicks.sort(key=lambda click: click["timestamp"])
    return [copy for click in clicks for copy in [click] * (1 + (rng.random() < 0.02))]


class Newsroom:
    """Its producers are careless, and their clocks are up to 25 minutes wrong."""

    def __init__(self, site, rng):
        self.site, self.rng, self.producer = site, rng, site.producer()
        self.withdrawn = {}  # By article, the clicks that were sent after it had had its second.
        self.forgotten, self.bad = set(), set()
        self._controls = 0

    def send(self, clicks):
        """A third of the clicks have no key, so sessions arrive in pieces, and out of order."""
        skewed = {"producer": self.producer, "flush": False, "timestamp": self._clock()}
        for index, click in enumerate(clicks):
            self.site.send([click], key="user_id" if index % 3 else None, **skewed)
        self.site.send([BAD], **skewed)
        for later in self.withdrawn.values():
            later.update(click["event_id"] for click in clicks)

    def withdraw_and_forget(self, popular, user):
        """`user` has read by a fast clock. They are served, since the workers are ready."""
        ahead = click_json(user, "private", timestamp=None)
        self.site.send([ahead], producer=self.producer, timestamp=self._clock(10))
        for action, name in (("restore", popular), ("withdraw", popular), ("forget", user)):
            self.site.control(action, name, timestamp=self._clock())
        self._controls += 3
        wait_for(lambda: len(self._logged()) == self._controls, "the control changelog")
        time.sleep(1)
        self.withdrawn[popular] = set()
        self.forgotten.add(user)

    def note_bad_records(self):
        assert self.producer.flush(120) == 0
        records = self.site.read(self.site.topics.clicks)
        self.bad |= {(r.partition(), r.offset()) for r in records if r.value() == BAD}

    def _logged(self):
        with suppress(KafkaException):
            entries = self.site.messages(self.site.topics.control_changelog)
            records = (entry.get("editorial") or entry["forget"] for entry in entries)
            return {(record["partition"], record["offset"]) for record in records}
        return set()

    def _clock(self, minutes=None):
        return round(1000 * (time.time() + 60 * (minutes or self.rng.uniform(-25, 25))))


def undisturbed(clicks):
    """Each reader's state, from the clicks in their own order."""
    readers = defaultdict(Reader)
    for click in map(decode_click, clicks):
        readers[click.user_id].read(click, 30 * MINUTE, 30 * DAY)
    return readers


def histories(readers):
    return {user: (each.sessions, each.articles, each.times) for user, each in readers.items()}


def run_chaos(site, brokers, plan, clicks, rng):
    newsroom, faults = Newsroom(site, rng), Faults(site, brokers, rng)
    share = len(clicks) // len(plan) + 1
    for number, fault in enumerate(plan):
        faults.settle()
        print(f"{time.strftime('%X')} fault {number + 1} of {len(plan)}: {fault.__name__}")
        burst = clicks[number * share : (number + 1) * share]
        if number % 6 == 0:
            read = Counter(each["article_id"] for each in burst)
            popular = next(a for a, _ in read.most_common() if a not in newsroom.withdrawn)
            newsroom.withdraw_and_forget(popular, f"forgotten{number}")
        if fault is Faults.remake_clicks:  # What a deleted topic held is nobody's to answer.
            newsroom.note_bad_records()
            faults.drain()
            site.archived()
            fault(faults)
            newsroom.producer = site.producer()
            newsroom.send(burst)
        elif fault is Faults.fail_produces:
            (sending := threading.Timer(0.5, newsroom.send, [burst])).start()
            fault(faults)
            sending.join()
        else:
            newsroom.send(burst)
            time.sleep(rng.uniform(0, 0.15))  # The workers are in the middle of it.
            fault(faults)
    newsroom.note_bad_records()
    faults.drain()
    check_promises(site, clicks, newsroom, list(faults.workers.values()))


def check_promises(site, clicks, newsroom, workers):
    site.answers(clicks, patience=300)
    lists = [json.loads(record.value()) for record in site.read(site.topics.recommendations)]
    for article, later in newsroom.withdrawn.items():
        assert not any(article in offered(each) for each in lists if each["event_id"] in later)

    reads = Counter({click["event_id"]: click["article_id"] for click in clicks}.values())
    shared = site.shared_counts()
    private = shared.pop("private", 0)  # Each counts if it was read before its forget record.
    assert (shared, private <= len(newsroom.forgotten)) == (reads, True)

    def counted():
        return [worker.metric("dateline_signal_clicks") - reads.total() for worker in workers]

    wait_for(lambda: min(counted()) >= private, "the workers to count every click")
    assert max(counted()) <= len(newsroom.forgotten)

    wait_for(lambda: not newsroom.forgotten & set(site.stored_readers()), "the tombstones", 5)
    assert histories(site.stored_readers()) == histories(undisturbed(clicks))
    assert sorted(site.archived()["event_id"]) == sorted({click["event_id"] for click in clicks})
    letters = site.messages(site.topics.dead_letters)
    assert {(letter["partition"], letter["offset"]) for letter in letters} == newsroom.bad
    print(f"{len(clicks):,} clicks, {len(lists) - len(clicks):,} answers repeated")


def test_each_kind_of_fault_changes_nothing(tmp_path):
    rng, plan = random.Random(1), [*OF_WORKERS, *OF_BROKERS, *OF_TOPICS]
    rng.shuffle(plan)
    with Broker(tmp_path / "kafka", free_port()) as broker, Site(tmp_path, broker) as site:
        run_chaos(site, [broker], plan, make_log(27_000, rng), rng)


@pytest.mark.slow
def test_a_hundred_faults_on_three_brokers_change_nothing(tmp_path, seed):
    """The first seed also has the six-minute outage."""
    rng = random.Random(seed)
    plan = [*OF_WORKERS * 7, *OF_BROKERS * 6, *OF_TOPICS * 6, *[Faults.change_leaders] * 20]
    plan += [Faults.long_outage] * (seed == 1)
    rng.shuffle(plan)
    plan += [Faults.lose_broker, *rng.sample(OF_WORKERS, len(OF_WORKERS))]
    with ThreeBrokers(tmp_path / "kafka") as cluster, Site(tmp_path, cluster) as site:
        run_chaos(site, cluster.brokers, plan, make_log(120_000, rng), rng)
