"""Editors and experimenters, on real Kafka."""

import json
import shutil
import time

import numpy as np

from deploy.local import wait_for
from model.versions import Versions
from tests.support.records import MONDAY, at, click_json
from tests.support.site import offered


def test_a_withdrawal_reaches_two_workers_in_a_second_and_outlasts_everything(site, trained):
    articles = [{"article_id": f"a{n}", "published_at": at(0)} for n in range(12)]
    site.announce(articles)
    workers = [site.worker(name) for name in ("one", "two")]
    wait_for(lambda: [w.metric("dateline_partitions") for w in workers] == [2, 2], "the group")

    def lists():
        site.ask(*(click_json(f"fan{time.monotonic()}", "a0", 1) for _ in range(5)))
        probes = [click_json(f"u{n}", "front", 2) for n in range(20)]
        site.send(probes)
        return [offered(answer) for answer in site.answers(probes)]

    def is_gone():
        return all(len(ids) == 10 and "a0" not in ids for ids in lists())

    assert all("a0" in ids for ids in lists())
    assert all(worker.metric("dateline_recommendations_total") for worker in workers)
    site.send([{"action": "withdraw", "article_id": "a0"}], site.topics.control, key=None)
    time.sleep(1)  # The promise itself.
    assert is_gone()

    site.announce(articles[:1])
    shutil.copytree(trained / "models", site.settings["home"] / "models")
    for worker in workers:
        wait_for(
            lambda w=worker: w.metric("dateline_model_published_timestamp_seconds"), "the swap"
        )
    assert is_gone()
    for worker in workers:
        worker.process.kill()
    site.worker("three")
    assert is_gone()

    site.run("streams", "restore", "a0")
    site.run("streams", "pin", "a0", "--until", "2h")
    pinned = {"article_id": "a0", "score": 1, "reason": "editors_pick"}
    request = {"type": "request", "limit": 1}
    wait_for(lambda: site.ask(click_json("w", None, 3, **request))["items"] == [pinned], "the pin")
    wait_for(lambda: site.lag() == 0, "the commit")
    assert "w" not in site.stored_readers()


def test_replay_follows_the_control_records_and_options_that_the_worker_did(site, tmp_path):
    site.create_topics(partitions=1)
    site.announce(
        [{"article_id": f"a{n}", "published_at": at(0), "tags": [n % 2]} for n in range(9)]
    )
    site.worker()
    served = []
    for minutes, (order, options) in enumerate(
        [
            ({"action": "boost", "article_id": "a5", "factor": 50}, {}),
            ({"action": "withdraw", "article_id": "a5"}, {"limit": 8, "exclude": ["a1"]}),
            ({"action": "pin", "article_id": "a2"}, {"avoid_tags": ["1"]}),
        ],
        1,
    ):
        site.send([order], site.topics.control, key=None)
        time.sleep(1)
        served.append(site.ask(click_json(f"u{minutes}", "front", minutes, **options)))
    assert [offered(answer)[0] for answer in served] == ["a5", "a8", "a2"]
    site.run("offline", "retrain", exits=(1,))  # It archives, then finds too little to train on.
    site.run("offline", "replay", f"--day={MONDAY:%F}", "--out", tmp_path / "lists.jsonl")
    assert list(map(json.loads, (tmp_path / "lists.jsonl").read_text().splitlines())) == served


def test_a_running_worker_swaps_to_dor_and_back_and_splits_its_readers(
    site, simulated, with_every_ranker
):
    shutil.copytree(with_every_ranker / "models", site.settings["home"] / "models")
    mla4snr, dor, *_ = Versions(site.settings["home"]).names()
    articles, clicks = simulated
    site.create_topics(partitions=1)
    site.announce(articles)
    worker = site.worker()
    site.ask(*clicks[:1000])
    now = {"timestamp": clicks[999]["timestamp"], "location": "Voss"}

    def answer_of(name, read):
        wait_for(lambda: worker.metric("dateline_model_info", name=name), name)
        answer = site.ask(click_json("me", read, **now))
        return answer["model"], answer["session_length"], len(answer["items"])

    assert answer_of(mla4snr, "a1") == (mla4snr, 1, 10)
    site.run("offline", "models", "promote", dor)
    assert answer_of(dor, "a2") == (dor, 2, 10)
    site.run("offline", "models", "rollback")
    assert answer_of(mla4snr, "a3") == (mla4snr, 3, 10)

    site.run("offline", "experiment", "start", "current=2", f"{dor}=1", "popularity=1")
    wait_for(lambda: "arm" in site.ask(click_json("me", "a1", consent=False, **now)), "the split")

    def counted(arm):
        return np.array(
            [worker.metric(f"dateline_{n}_total", arm=arm) for n in ("hits", "next_clicks")]
        )

    before = {name: counted(name) for name in ("current", dor, "popularity")}
    site.send(later := clicks[1000:4000])
    answers = site.answers(later)
    arms = {(answer["user_id"], answer["arm"], answer["model"]) for answer in answers}
    assert len(arms) == len({click["user_id"] for click in later})
    assert {each[1:] for each in arms} == {("current", mla4snr), (dor, dor), ("popularity",) * 2}

    report = json.loads(site.run("offline", "experiment", "--json").stdout)
    for name, arm in report["arms"].items():
        hits, cases = counted(name) - before[name]
        assert abs(hits / cases - arm["hr@10"]) < 0.01 < arm["margins"]["hr@10"] < 0.1
    assert report["arms"]["current"]["hr@10"] > report["arms"]["popularity"]["hr@10"]
    site.run("offline", "experiment", "stop")
    wait_for(lambda: "arm" not in site.ask(click_json("me", "a1", **now)), "the end")
    assert "raised by showing the list" in site.run("offline", "experiment").stdout


def test_a_worker_and_the_archive_read_a_trackers_own_json(site):
    names = {"user_id": ["userId", "anonymousId"], "article_id": "properties.id"}
    site.settings["clicks"] = json.dumps({"map": names, "where": {"type": "page"}})
    events = [
        {"type": kind, "anonymousId": "x", "properties": {"id": n}, "event_id": f"e{n}"}
        for n, kind in enumerate(("page", "identify", "page"))
    ]
    worker = site.worker()
    site.send(events, key="anonymousId")
    assert [answer["session_length"] for answer in site.answers(events[::2])] == [1, 2]
    counted = ("dateline_skipped_records_total", "dateline_dead_letters_total")
    assert list(map(worker.metric, counted)) == [1, 0]
    assert "2 new clicks" in site.run("offline", "retrain", exits=(1,)).stderr
    assert all(json.loads(line)["level"] for line in worker.log_file.read_text().splitlines())
