"""Producers whose clocks are wrong, on real Kafka."""

import time
from datetime import UTC, datetime, timedelta

from deploy.local import wait_for
from tests.support.records import click_json
from tests.support.site import offered


def ms(minutes=0):
    return round(1000 * (time.time() + 60 * minutes))


def live(user, article, minutes=0, **fields):
    moment = datetime.now(UTC) + timedelta(minutes=minutes)
    return click_json(user, article, timestamp=moment, **fields)


def read_three(site, user, minutes):
    clicks = [live(user, f"a{n}", minutes) for n in range(3)]
    site.send(clicks, timestamp=ms(minutes))
    assert site.answers(clicks)[-1]["session_length"] == 3


def test_a_reader_is_forgotten_whichever_clock_is_wrong_and_then_starts_anew(site):
    worker, users = site.worker(), {"by-command": 10, "by-cms": 10, "slow": 0, "seconds": 0}
    for user, minutes in (users | {"stays": 10}).items():
        read_three(site, user, minutes)
    assert site.archived().height == 15

    site.run("streams", "forget", "by-command")
    site.control("forget", "by-cms")
    site.control("forget", "slow", timestamp=ms(-2))
    site.control("forget", "seconds", timestamp=ms() // 1000)
    wait_for(lambda: len(site.read(site.topics.control_changelog)) == 4, "the changelog")
    wait_for(lambda: set(site.stored_readers()) == {"stays"}, "the tombstones")
    assert set(site.archived()["user_id"]) == {"stays"}

    def lengths(article):
        return [site.ask(live(u, article, at))["session_length"] for u, at in users.items()]

    assert lengths("new") == [1] * 4
    worker.process.terminate()
    worker.process.wait()
    site.worker()
    assert lengths("newer") == [2] * 4
    theirs = site.archived().filter(user_id="by-cms")
    assert theirs["article_id"].to_list() == ["new", "newer"]

    with site.another_app_id() as fresh:
        fresh.worker()
        wait_for(lambda: len(fresh.read(fresh.topics.recommendations)) == 23, "every answer")
        wait_for(lambda: fresh.lag() == 0, "the commit")
        wait_for(
            lambda: (
                not {"a0", "a1", "a2"}
                & {a for u, r in fresh.stored_readers().items() if u != "stays" for a in r.articles}
            ),
            "the forgotten clicks to stay out",
            patience=5,
        )
        assert fresh.stored_readers()["by-command"].articles == ["new", "newer"]


def test_the_archive_alone_forgets_by_a_slow_clock(site):
    site.send([live("gone", "a"), live("stays", "a")])
    site.control("forget", "gone", timestamp=ms(-2))
    assert site.archived()["user_id"].to_list() == ["stays"]


def test_a_withdrawal_wins_across_partitions_and_restarts(site):
    site.create_topics()
    site.remake(site.topics.control, partitions=4)
    site.announce([{"article_id": n, "published_at": datetime.now(UTC)} for n in "abcd"])
    site.control("restore", "a", partition=0)
    site.control("withdraw", "a", partition=1, timestamp=ms(-0.5))
    site.control("withdraw", "other", partition=2, timestamp=ms() // 1000)
    site.control("restore", "b", partition=2)
    site.control("withdraw", "b", partition=2, timestamp=ms(-0.5))

    def listed():
        return set(offered(site.ask(live("u", None, type="request"))))

    worker = site.worker()
    assert listed() == {"c", "d"}
    assert site.config(site.topics.control)["message.timestamp.type"] == "LogAppendTime"
    site.run("streams", "restore", "a")
    site.control("withdraw", "c", partition=3)
    site.control("restore", "c", partition=0, timestamp=ms(-5))
    site.control("restore", "d", partition=0)
    site.control("withdraw", "d", partition=1, timestamp=ms(-0.5))
    wait_for(lambda: listed() == {"a", "c"}, "the new records", patience=10)
    worker.process.terminate()
    worker.process.wait()
    site.worker()
    assert listed() == {"a", "c"}


def test_what_has_ended_is_not_offered_to_clicks_in_local_time(site):
    now, hour = datetime.now(UTC), timedelta(hours=1)
    old = {"published_at": now - 6 * hour}
    site.announce([old | {"article_id": "expired", "expires_at": now - hour}])
    site.announce([old | {"article_id": "was-pinned"}])
    site.announce(
        [{"article_id": "of-2024", "published_at": "2024-03-04", "expires_at": "2024-03-05"}]
    )
    pin = {"action": "pin", "article_id": "was-pinned", "until": now - hour}
    site.send([pin], site.topics.control)
    worker = site.worker()
    assert offered(site.ask(click_json("from-an-old-log", "front", 10))) == ["of-2024"]
    answer = site.ask(*(live(f"u{n}", "front", -300) for n in range(20)))
    assert [(each["article_id"], each["reason"]) for each in answer["items"]] == [
        ("was-pinned", "new")
    ]
    wait_for(lambda: "5 hours 0 minutes behind" in worker.log_file.read_text(), "the warning", 10)
    assert round(worker.metric("dateline_click_clock_offset_seconds") / 60) == -300
