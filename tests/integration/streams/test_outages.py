"""What clusters, disks and producers do to a worker."""

import shutil
import signal
from contextlib import closing, contextmanager

from kafka import KafkaProducer, TopicPartition

from deploy.local import wait_for
from model.versions import Versions
from tests.support.records import at, click_json
from tests.support.site import offered


@contextmanager
def paused(worker):
    worker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        worker.process.send_signal(signal.SIGCONT)


def stop(worker):
    worker.process.terminate()
    assert worker.process.wait(30) == 0


def test_topics_that_are_made_again_are_read_from_their_start(site):
    site.settings["session_timeout_seconds"] = 60  # So that no rebalance comes to the rescue.
    site.announce([{"article_id": name, "published_at": at(0)} for name in "abc"])
    worker = site.worker()
    site.control("withdraw", "a")
    site.ask(*(click_json(f"u{n % 10}", f"old{n}", 1) for n in range(200)))
    wait_for(lambda: site.lag() == 0, "the commit")
    clicks = [click_json(f"u{n % 10}", f"new{n}", 2) for n in range(1000)]
    with paused(worker):
        site.remake(site.topics.clicks)
        site.remake(site.topics.control)
        site.control("withdraw", "b")
        site.send(clicks)
    site.answers(clicks)
    assert "clicks was deleted and made again" in worker.log_file.read_text()
    assert site.config(site.topics.control)["retention.ms"] == "-1"
    for length in (121, 122):
        answer = site.ask(click_json("u0", "front", 3))
        assert (answer["session_length"], offered(answer)) == (length, ["c"])
        stop(worker)
        worker = site.worker()


def test_a_deleted_control_topic_comes_back_for_good(site):
    worker = site.worker().wait_until_ready()
    with site.admin() as admin:
        admin.delete_topics([site.topics.control])
    wait_for(lambda: worker.metric("dateline_remade_topics_total") == 1, "the new topic")
    assert site.config(site.topics.control)["retention.ms"] == "-1"


def test_records_that_retention_dropped_are_counted_and_named(site):
    site.create_topics(partitions=1)
    worker = site.worker()
    site.ask(click_json("u", "a"))
    stop(worker)
    site.send(clicks := [click_json("u", f"a{n}") for n in range(10)])
    with site.admin() as admin:
        admin.delete_records({TopicPartition(site.topics.clicks, 0): 8})
    worker = site.worker()
    site.answers(clicks[7:])
    assert worker.metric("dateline_lost_records_total") == 7
    assert "retention dropped 7 records" in worker.log_file.read_text()


class _RawName(str):
    def encode(self, *_):
        return b"\xff\xfe"


def test_no_single_record_stops_a_worker_or_the_archive(site):
    site.settings["clicks"] = '{"map": {"article_id": "page"}}'
    site.create_topics(partitions=1)
    topics, good = (
        site.topics,
        b'{"user_id": "u", "page": "%d", "article_id": "a", "action": "pin"}',
    )
    with closing(KafkaProducer(bootstrap_servers=site.broker.address, linger_ms=50)) as producer:
        for topic in (topics.clicks, topics.articles, topics.control):
            for number, headers in enumerate(([], [(_RawName(), b"x")], [])):
                producer.send(topic, good % number, headers=headers)
        for topic in (topics.forwarded, topics.signals, topics.control_changelog):
            for junk in (b"", b"\x01", b'{"a": 1}'):
                producer.send(topic, junk)
    site.send([{"user_id": "u", "page": "p", "avoid_tags": "['\\ud800']"}])
    worker = site.worker()
    assert site.ask(click_json("u", None, timestamp=None, page="last"))["session_length"] == 4
    wait_for(lambda: worker.metric("dateline_dead_letters_total") == 4, "the dead letters")
    assert site.archived()["article_id"].to_list() == ["0", "1", "2", "last"]


def test_a_damaged_rocksdb_file_is_rebuilt_from_the_changelog(site):
    site.create_topics(partitions=1)

    def lengths(article):
        site.send(clicks := [click_json(f"u{n}", article) for n in range(2000)])
        return {answer["session_length"] for answer in site.answers(clicks)}

    worker = site.worker()
    assert lengths("a") == {1}
    stop(worker)
    [table] = worker.state_dir.rglob("*.sst")
    with table.open("r+b") as file:
        file.seek(table.stat().st_size // 3)
        file.write(b"x" * 100)
    worker = site.worker()
    assert lengths("b") == {2}
    assert "Rebuilding" in worker.log_file.read_text()


def test_a_worker_keeps_its_model_and_says_so_when_the_models_are_gone(site, trained):
    shutil.copytree(trained, site.settings["home"])
    versions = Versions(site.settings["home"])
    [name], worker = versions.names(), site.worker().wait_until_ready()
    shutil.rmtree(versions.folder)
    versions.folder.mkdir()
    wait_for(lambda: worker.metric("dateline_model_outdated"), "the alert's metric", 10)
    assert site.ask(click_json("u", "a"))["model"] == name
    stop(worker)
    assert site.worker().wait_until_ready().metric("dateline_model_outdated") == 1


def test_a_new_worker_starts_from_the_snapshot_when_the_signals_topic_has_moved_on(site):
    worker = site.worker()
    site.ask(*(click_json(f"u{n // 2}", f"a{n % 50}", n / 1000) for n in range(30_000)))
    wait_for(lambda: worker.metric("dateline_snapshots_total"), "the snapshot")
    with site.admin() as admin:
        admin.delete_records({TopicPartition(site.topics.signals, 0): -1})
    site.ask(click_json("later", "a0", 31))
    stop(worker)

    worker = site.worker("wiped").wait_until_ready()
    assert worker.metric("dateline_signal_clicks") == 30_001
    assert offered(site.ask(click_json("v", "a6", 32)))[0] == "a7"
    stop(worker)
    [snapshot] = site.settings["home"].glob("snapshots/*/shared-state")
    snapshot.write_bytes(snapshot.read_bytes()[:-100])
    worker = site.worker("cold").wait_until_ready()
    assert worker.metric("dateline_signal_clicks") == 2
    assert "Starting without the snapshot" in worker.log_file.read_text()
