"""Producers that Dateline does not control."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

from kafka import KafkaProducer

from deploy.broker import java
from deploy.local import wait_for
from tests.support.records import click_json
from tests.support.site import offered


def sessions(site, prefix, send):
    clicks = [click_json(f"{prefix}{n % 20}", f"a{n // 20}", n / 20) for n in range(100)]
    send(clicks)
    site.answers(clicks)
    wait_for(lambda: site.lag() == 0, "the commit")
    readers = site.stored_readers()
    return {
        (len(r.sessions), r.sessions[0].clicks, *r.articles)
        for user, r in readers.items()
        if prefix in user
    }


def test_sessions_stay_whole_whoever_partitions_the_clicks(site):
    site.create_topics()
    workers = [site.worker(name) for name in ("one", "two")]
    wait_for(lambda: [w.metric("dateline_partitions") for w in workers] == [2, 2], "the group")
    whole = {(1, 5, "a0", "a1", "a2", "a3", "a4")}

    def forwarded():
        return len(site.read(site.topics.forwarded))

    def with_kafka_python(clicks):
        producer = KafkaProducer(bootstrap_servers=site.broker.address)
        for click in clicks:
            producer.send(site.topics.clicks, json.dumps(click).encode(), click["user_id"].encode())
        producer.close()

    def with_java(clicks):
        command = java("org.apache.kafka.tools.ConsoleProducer", artifact="kafka-tools")
        command += ["--bootstrap-server", site.broker.address, "--topic", site.topics.clicks]
        lines = "".join(f"{click['user_id']}\t{json.dumps(click)}\n" for click in clicks)
        subprocess.run([*command, "--property", "parse.key=true"], input=lines.encode(), check=True)

    assert sessions(site, "python", with_kafka_python) == whole
    assert sessions(site, "java", with_java) == whole
    assert forwarded() == 0
    crc32 = site.producer(partitioner="consistent_random")
    for name, options in {
        "crc": {"producer": crc32},
        "none": {"key": None},
        "other": {"key": "article_id"},
    }.items():
        before = forwarded()
        assert sessions(site, name, lambda clicks, o=options: site.send(clicks, **o)) == whole
        assert forwarded() > before


def test_each_bad_record_is_named_once_and_the_good_ones_go_on(site):
    site.create_topics(partitions=1)
    bad = {
        None: "empty",
        b"": "empty",
        b"\xff\xfe": "invalid_json",
        b'{"x": ' + b"[" * 20_000: "invalid_json",
        b'{"user_id": "personal"}': "missing_field",
        b'{"x": "' + b"x" * 900_000 + b'"}': "too_large",
    }
    site.send([*bad, click_json("u", "a")])
    site.send([b"not an article"], site.topics.articles)
    site.send([b'{"action": "personal"}'], site.topics.control)
    worker = site.worker()
    assert site.ask(click_json("u", "b", 1))["session_length"] == 2
    wait_for(lambda: worker.metric("dateline_dead_letters_total") == 8, "the dead letters")
    worker.process.terminate()
    worker.process.wait()
    site.worker()
    site.ask(click_json("u", "c", 2))

    letters = site.messages(site.topics.dead_letters)
    assert all(letter.pop("reason") for letter in letters)
    expected = [(site.topics.clicks, 0, offset, code) for offset, code in enumerate(bad.values())]
    expected += [
        (site.topics.articles, 0, 0, "invalid_json"),
        (site.topics.control, 0, 0, "unknown_action"),
    ]
    assert sorted(tuple(letter.values()) for letter in letters) == sorted(expected)
    assert not any(b"personal" in record.value() for record in site.read(site.topics.dead_letters))


def test_compressed_and_transactional_batches_reach_the_worker_and_the_archive(site):
    site.create_topics(partitions=1)
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        clicks = [click_json("u", f"{codec}{n}") for n in range(10)]
        site.send(clicks, producer=site.producer(**{"compression.type": codec, "linger.ms": 100}))
    producer = site.producer(**{"transactional.id": site.settings["app_id"]})
    producer.init_transactions()
    for article, end in (
        ("kept", producer.commit_transaction),
        ("aborted", producer.abort_transaction),
    ) * 2:
        producer.begin_transaction()
        site.send([click_json("u", article)], producer=producer)
        end()
    site.worker()
    assert site.ask(click_json("u", "last"))["session_length"] == 43
    assert len(site.read(site.topics.recommendations)) == 43
    wait_for(lambda: site.lag() == 0, "a commit past the gaps")
    assert "43 new clicks" in site.run("offline", "retrain", exits=(1,)).stderr


def test_duplicates_stray_dates_and_a_backlog_whose_partitions_drift(site):
    now = datetime.now(UTC)

    def ago(user, article, minutes):
        return click_json(user, article, timestamp=now - timedelta(minutes=minutes))

    # Six hours of one session each. The unkeyed half of it arrives after the rest.
    backlog = [
        ago(f"u{user}", f"a{step}", 360 - 20 * step) for user in range(8) for step in range(18)
    ]
    site.send(backlog[::2])
    site.worker()
    site.answers(backlog[::2])
    site.send(backlog[1::2] + backlog[:5], key=None)
    site.answers(backlog)
    future, ancient = (
        ago("future", "a1", -525_600),
        click_json("u1", "a1", timestamp="1970-01-01T00:00:00Z"),
    )
    assert site.ask(ancient, future)["timestamp"].startswith(str(future["timestamp"].year))
    wait_for(lambda: site.lag() == 0, "the forwarded clicks")
    for user in range(8):
        assert site.ask(ago(f"u{user}", "z", 0))["session_length"] == 19
    assert len(offered(site.ask(ago("new", "z", 0)))) == 10


def test_a_bot_neither_lifts_its_article_nor_holds_up_other_partitions(site):
    site.send([click_json(f"u{n}", name, 0) for n in range(5) for name in ("front", "story")])
    flood = [click_json("bot", ("front", "spam")[n % 2], 1) for n in range(100_000)]
    for start in range(0, len(flood), 20_000):
        site.send(flood[start : start + 20_000])
    others = [click_json(f"v{n}", "front", 2) for n in range(20)]
    site.send(others)
    worker = site.worker()
    assert {offered(answer)[0] for answer in site.answers(others)} == {"story"}
    worker.wait_until_answered(100_030)

    records = site.read(site.topics.recommendations)
    bots = [record for record in records if record.key() == b"bot"]
    elsewhere = [
        r for r in records if r.key().startswith(b"v") and r.partition() != bots[0].partition()
    ]
    assert max(r.timestamp() for r in elsewhere) < bots[len(bots) // 2].timestamp()
