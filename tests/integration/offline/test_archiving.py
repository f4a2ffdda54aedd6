"""From the topics to the archive."""

import os

from kafka import TopicPartition

from dateline.records.times import DAY, now
from offline.archive.schemas import to_clicks
from offline.archive.store import Archive
from offline.archive.topics import archive_topics
from tests.support.records import click_json


def everything(archive):
    return list(to_clicks(archive.clicks(-100 * 365 * DAY, now() + DAY).collect()))


def test_dying_at_any_write_loses_and_doubles_nothing(site, tmp_path, monkeypatch):
    clicks = [click_json(f"u{n % 7}", f"a{n}", 100 * n) for n in range(40)]
    site.send([*clicks, b"bad"])
    site.announce([{"article_id": "a", "title": title} for title in ("first", "second")])
    site.send([{"action": "forget", "user_id": "u0"}], site.topics.control)
    sync = os.fsync
    for fatal in range(1, 100):
        archive, syncs = Archive(tmp_path / str(fatal)), iter(range(1, 100))

        def die_or_sync(descriptor, fatal=fatal, syncs=syncs):
            if next(syncs) == fatal:
                raise KeyboardInterrupt
            sync(descriptor)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(os, "fsync", die_or_sync)
                archive_topics(site.parsed(), archive)
            break
        except KeyboardInterrupt:
            archive_topics(site.parsed(), archive)
        assert [c.event_id for c in everything(archive)] == [
            c["event_id"] for c in clicks if c["user_id"] != "u0"
        ]
        assert archive.articles().collect()["title"].to_list() == ["first", "second"]
    assert 10 < fatal < 99


def test_clicks_dropped_by_retention_are_reported(site, caplog):
    site.create_topics(partitions=1)
    archive = Archive(site.settings["home"])
    site.send([click_json("u", "a") for _ in range(3)])
    archive_topics(site.parsed(), archive)
    assert "retention" not in caplog.text
    site.send([click_json("u", "a") for _ in range(7)])
    with site.admin() as admin:
        admin.delete_records({TopicPartition(site.topics.clicks, 0): 8})
    archive_topics(site.parsed(), archive)
    assert "retention dropped 5 records" in caplog.text
    assert len(everything(archive)) == 5
