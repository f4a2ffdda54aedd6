"""One or two workers on real Kafka, as a newsroom meets them."""

import json
import shutil
import signal
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from dateline.storage import write_json
from deploy.broker import Broker
from deploy.demo.newsroom import Newsroom, write_records
from deploy.local import wait_for
from deploy.processes import free_port
from model.versions import Service, Versions
from tests.support.records import MONDAY, at, click_json
from tests.support.site import Site, offered


def wait_for_model(worker, name):
    wait_for(lambda: worker.metric("dateline_model_info", name=name), f"the model {name}")


def test_the_contract(site):
    site.forks = False
    worker = site.worker().wait_until_ready()
    site.announce([{"article_id": name, "published_at": at(0)} for name in ("a", "b", 3)])
    wait_for(
        lambda: len(site.ask(click_json("probe", "x", 1, consent=False))["items"]) == 3, "articles"
    )

    site.ask(click_json("v", "a", 1), click_json("v", 3, 2))
    answer = site.ask(click_json(81, "front-page", 3), click_json("81", "a", 4, event_id="e1"))
    scores = [item.pop("score") for item in answer["items"]]
    assert answer == {
        "user_id": "81",
        "event_id": "e1",
        "timestamp": "2024-03-04T00:04:00Z",
        "session_length": 2,
        "model": "sequential-rules",
        "items": [
            {"article_id": "3", "reason": "read_next_by_others"},
            {"article_id": "b", "reason": "new"},
        ],
    }
    assert scores[0] > scores[1]
    assert {r.key() for r in site.read(site.topics.recommendations)} == {b"probe", b"v", b"81"}

    site.send([{"user_id": "reader-7f3a"}])
    site.ask(click_json("reader-7f3a", "a", 4))
    producer = site.producer()
    producer.produce(site.topics.articles, None, "3")
    producer.flush()
    wait_for(lambda: offered(site.ask(click_json("81", "a", 5))) == ["b"], "the withdrawal")

    assert worker.get("/healthz")
    assert "reader-7f3a" not in worker.log_file.read_text()
    assert [worker.get(path) for path in ("/", "/table/", "/router/")] == [None] * 3
    listening = [
        c.laddr
        for c in psutil.Process(worker.process.pid).net_connections()
        if c.status == "LISTEN"
    ]
    assert [f"http://{host}:{port}" for host, port in listening] == [worker.url]
    worker.process.terminate()
    assert worker.process.wait(30) == 0
    assert site.lag() == 0


def test_produce_recommend_archive_retrain_and_swap(site, tmp_path):
    """With the real text encoder, and a log that ends as the test runs."""
    now = datetime.now(UTC)
    newsroom = Newsroom(now - timedelta(days=1), now)
    clicks = newsroom.clicks(now - timedelta(days=1), now, sessions_an_hour=150)
    site.run(
        "streams",
        "produce",
        write_records(tmp_path / "a.jsonl", newsroom.articles),
        "--format=articles",
    )
    site.run("streams", "produce", write_records(tmp_path / "c.jsonl", clicks))
    worker = site.worker(items=100)
    assert {answer["model"] for answer in site.answers(clicks)} == {"sequential-rules"}
    [line] = site.run("streams", "tail", "--from-beginning", "--count=1").stdout.splitlines()
    assert json.loads(line)["event_id"] in {click["event_id"] for click in clicks}

    def event(article):
        return site.ask(click_json("me", article, timestamp=None, location="Røros"))

    assert event("a1")["session_length"] == 1
    site.run("offline", "retrain", "--day", f"{now + timedelta(days=1):%F}")
    [version] = Versions(site.settings["home"]).names()
    wait_for_model(worker, version)
    answer = event("a2")
    assert (answer["model"], answer["session_length"]) == (version, 2)

    # The same news twice, but for its words: once those are encoded, the scores part.
    news = {"published_at": datetime.now(UTC), "places": ["Røros"], "category": "sport"}
    titles = {"skier": "Teenage skier from Røros sets a record", "untitled": ""}
    site.announce([news | {"article_id": name, "title": title} for name, title in titles.items()])

    def scores_differ():
        scores = {item["article_id"]: item["score"] for item in event("a2")["items"]}
        return titles.keys() <= scores.keys() and scores["skier"] != scores["untitled"]

    wait_for(scores_differ, "the new article, with its text", patience=20)
    children = psutil.Process(worker.process.pid).children()
    worker.process.kill()
    wait_for(
        lambda: not any(c.is_running() and c.status() != "zombie" for c in children),
        "the encoder to end",
    )


def test_the_worker_and_replay_give_the_same_lists(site, simulated, trained, tmp_path):
    articles, clicks = simulated
    shutil.copytree(trained, site.settings["home"])
    site.create_topics(partitions=1)
    site.announce(articles)
    site.send(clicks)
    site.worker()
    day = MONDAY + timedelta(days=1)
    served = site.answers([c for c in clicks if c["timestamp"].date() == day.date()])
    site.run("offline", "replay", "--day", f"{day:%F}", "--out", tmp_path / "lists.jsonl")
    replayed = [json.loads(line) for line in (tmp_path / "lists.jsonl").read_text().splitlines()]
    assert served[0]["model"].startswith("mla4snr-")
    for one, other in zip(served, replayed, strict=True):
        scores = [[item.pop("score") for item in each["items"]] for each in (one, other)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-5)
    assert sum(one != other for one, other in zip(served, replayed, strict=True)) <= 2  # near ties


def test_a_worker_keeps_its_model_when_the_next_is_damaged_or_too_new(site, trained):
    shutil.copytree(trained, site.settings["home"])
    versions = Versions(site.settings["home"])
    [good] = versions.names()
    worker = site.worker().wait_until_ready()
    for failures, name in enumerate(("mla4snr-21000101T0000", "mla4snr-21000102T0000"), 1):
        folder = shutil.copytree(versions.folder / good, versions.folder / name)
        if failures == 1:
            weights = (folder / "weights.safetensors").read_bytes()
            (folder / "weights.safetensors").write_bytes(weights[:-1] + b"\x7f")
        else:
            (folder / "model.json").write_text('{"format": 99}')
        write_json(
            versions.folder / "current.json", Service(promoted=[*versions.service().promoted, name])
        )
        wait_for(
            lambda n=failures: worker.metric("dateline_model_load_failures_total") >= n, "a failure"
        )
        assert worker.metric("dateline_model_outdated") == 1
        assert site.ask(click_json("u", "a"))["model"] == good
    assert "Upgrade Dateline" in worker.log_file.read_text()

    worker.process.terminate()
    worker.process.wait()
    worker = site.worker().wait_until_ready()
    assert site.ask(click_json("u", "a"))["model"] == good
    for _ in range(3):
        site.run("offline", "models", "rollback")
    wait_for_model(worker, "sequential-rules")


def test_two_workers_share_signals_edges_and_articles_and_a_restart_rebuilds_them(site):
    site.announce([{"article_id": name} for name in ("a", "b", "c")])
    workers = [site.worker(name) for name in ("one", "two")]
    wait_for(lambda: [w.metric("dateline_partitions") for w in workers] == [2, 2], "the group")
    taught = [click_json("teacher", "a", 0), click_json("teacher", "b", 1)]
    site.ask(*taught, *(click_json(f"fan{n}", "c", 1) for n in range(3)))

    def all_follow_the_teacher(counted):
        wait_for(
            lambda: all(w.metric("dateline_signal_clicks") == counted for w in workers), "sharing"
        )
        probes = [click_json(f"u{n}", "a", 2, consent=False) for n in range(20)]
        site.send(probes)
        return all(offered(answer) == ["b", "c"] for answer in site.answers(probes))

    assert all_follow_the_teacher(5)
    assert all(worker.metric("dateline_recommendations_total") for worker in workers)
    for worker in workers:
        worker.process.kill()
    workers = [site.worker("three")]
    assert all_follow_the_teacher(5)
    assert site.ask(click_json("teacher", "c", 3))["session_length"] == 3


def test_a_second_worker_on_one_state_folder_is_told_so(site):
    site.worker().wait_until_ready()
    result = site.run("streams", "worker", exits=(1,), state_dir=site.folder / "worker")
    assert "DATELINE_STATE_DIR" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_worker_waits_for_a_broker_that_is_not_up_yet(tmp_path):
    broker = Broker(tmp_path / "kafka", free_port())
    with Site(tmp_path, broker) as site:
        worker, impatient = site.worker(), site.worker("impatient")
        wait_for(
            lambda: all("Waiting for Kafka" in w.log_file.read_text() for w in (worker, impatient)),
            "a try",
        )
        assert (bool(worker.get("/healthz")), worker.get("/readyz")) == (True, None)
        impatient.process.send_signal(signal.SIGTERM)
        assert impatient.process.wait(30) == 0
        site.enter_context(broker)
        worker.wait_until_ready()
        assert site.ask(click_json("u", "a"))["session_length"] == 1
        worker.process.terminate()


def test_two_app_ids_share_the_input_topics(site):
    with site.another_app_id() as shadow:
        clicks = [click_json(f"u{n % 10}", f"a{n}", n / 10) for n in range(100)]
        site.send(clicks, key=None)
        for each in (site, shadow):
            each.worker()
        for each in (site, shadow):
            each.answers(clicks)
            wait_for(lambda each=each: each.lag() == 0, "the commit")
            assert len(each.read(each.topics.recommendations)) == 100
            assert [r.sessions[-1].clicks for r in each.stored_readers().values()] == [10] * 10
    assert len(site.read(site.topics.clicks)) == 100


def test_more_click_partitions_are_handled_and_more_internal_ones_are_refused(site):
    def round_of_clicks(minutes):
        clicks = [click_json(f"u{n}", f"a{minutes}", minutes) for n in range(30)]
        site.send(clicks)
        return {answer["session_length"] for answer in site.answers(clicks)}

    worker = site.worker()
    assert round_of_clicks(0) == {1}
    with site.admin() as admin:
        admin.create_partitions({site.topics.clicks: 7})
        assert round_of_clicks(1) == {2}
        admin.create_partitions({site.topics.forwarded: 7, site.topics.readers: 7})
    for each in (lambda: worker, site.worker):
        ended = each()
        assert ended.process.wait(60) == 1
        assert "DATELINE_APP_ID" in ended.log_file.read_text().splitlines()[-1]


def test_readers_expire_with_tombstones_and_stay_gone(site):
    site.settings["history_days"] = 1
    site.create_topics(partitions=1)
    site.worker()
    site.ask(
        click_json("gone", "a", 0),
        click_json("stays", "a", 24 * 60),
        click_json("stray", "a", 10**6),
    )
    site.ask(*(click_json(f"u{n}", "a", 25 * 60) for n in range(50)))
    wait_for(lambda: "gone" not in site.stored_readers(), "the tombstone")
    assert "stays" in site.stored_readers()
    assert [r.value() for r in site.read(site.topics.readers) if r.key() == b"gone"][-1] is None
