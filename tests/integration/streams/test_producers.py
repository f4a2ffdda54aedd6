"""Records as other people's tools write them, through a worker and into the archive."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

from deploy.local import wait_for
from tests.support.records import click_json
from tests.support.registry import CLICK, framed, schema_registry
from tests.support.site import offered

DEBEZIUM = Path(__file__).parents[2] / "unit" / "dateline" / "exports" / "debezium"


def test_an_article_that_debezium_deletes_leaves_the_lists(site):
    shutil.copy(DEBEZIUM / "dateline.toml", site.folder)
    published = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    lines = (DEBEZIUM / "records.jsonl").read_text().replace("SET TO A MINUTE AGO", published)
    created, *deleted = map(json.loads, lines.splitlines())
    producer = site.producer()
    site.worker()

    def offered_after(*records):
        for each in records:
            value = each["value"] and json.dumps(each["value"])
            producer.produce(site.topics.articles, value, each["key"])
        producer.flush()
        return offered(site.ask(click_json("ada", "front", timestamp=None)))

    offered_after(created)
    wait_for(lambda: offered_after() == ["18"], "the article")
    offered_after(*deleted)
    wait_for(lambda: offered_after() == [], "its removal")


def test_avro_waits_for_its_registry_and_is_then_answered_and_archived(site):
    sent = {"user_id": "u", "article_id": 17, "event_id": "e", "location": {"city": "Bodø"}}
    site.send([framed(CLICK, sent | {"timestamp": datetime.now(UTC)})])
    with schema_registry() as url:
        worker = site.worker(schema_registry_url=f"{url}/mistyped")
        assert worker.process.wait(120) == 1
        assert "Check schema_registry_url" in worker.log_file.read_text()

        site.settings["schema_registry_url"] = url
        site.worker()
        assert len(site.answers([sent])) == 1
        assert site.archived().select("user_id", "article_id", "city").rows() == [
            ("u", "17", "Bodø")
        ]
    assert site.read(site.topics.dead_letters) == []
