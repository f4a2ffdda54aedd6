"""Clusters that somebody else has set up."""

import pytest
from kafka import KafkaAdminClient

from dateline.errors import DatelineError
from dateline.kafka.cluster import connect
from deploy.local import wait_for
from tests.support.cluster import ThreeBrokers
from tests.support.records import click_json
from tests.support.site import Site

DAY_MS = 86_400_000


def test_a_brokers_reason_for_refusing_a_topic_is_passed_on(site):
    with pytest.raises(DatelineError, match=r"only 1 broker"):
        site.create_topics(replicas=3)


def test_check_refuses_a_control_topic_that_expires_and_create_mends_it(site):
    site.create_topics()
    site.configure(site.topics.control, {"retention.bytes": "1000000"})
    site.configure(site.topics.forwarded, {"segment.ms": str(7 * DAY_MS)})

    def until_the_broker_knows(limited):  # It learns of a change a moment after its controller.
        wanted = str(7 * DAY_MS)
        wait_for(
            lambda: (site.config(site.topics.forwarded)["segment.ms"] == wanted) == limited, "it"
        )
        wait_for(
            lambda: (site.config(site.topics.control)["retention.bytes"] != "-1") == limited, "it"
        )

    until_the_broker_knows(limited=True)
    assert "retention.bytes=-1" in site.run("streams", "topics", "check", exits=(1,)).stderr
    assert site.run("streams", "topics", "create").stdout.count("Set ") == 2
    until_the_broker_knows(limited=False)
    assert site.run("streams", "topics", "check").stdout == "The topics are in order.\n"


def test_brokers_that_give_no_topic_ids(site, monkeypatch):
    describe = KafkaAdminClient.describe_topics

    def without_ids(*arguments, **options):
        described = describe(*arguments, **options)
        return [{k: v for k, v in topic.items() if k != "topic_id"} for topic in described]

    monkeypatch.setattr(KafkaAdminClient, "describe_topics", without_ids)
    site.create_topics(partitions=1)
    site.announce([{"article_id": "a"}] * 3)
    site.send([click_json("u", "a"), click_json("u", "b")])
    assert site.archived().height == 2
    with site.admin() as admin:
        admin.delete_topics([site.topics.clicks])
    site.create_topics(partitions=1)
    site.send([click_json("u", "c")])
    assert site.archived().height == 3


@pytest.mark.slow
def test_three_brokers_give_three_replicas_and_check_names_a_weaker_topic(tmp_path):
    with ThreeBrokers(tmp_path / "kafka") as brokers, Site(tmp_path, brokers) as site:
        with site.admin() as admin:
            admin.create_topics([site.topics.clicks], wait_for_metadata=True)
        site.create_topics()
        with connect(site.parsed()) as cluster:
            replicas = [found.replicas for found in cluster.find(*site.topics).values()]
        assert sorted(replicas) == [1] + [3] * (len(site.topics) - 1)
        assert site.config(site.topics.readers)["min.insync.replicas"] == "2"
        report = site.run("streams", "topics", "check").stdout
        assert report.startswith(f"Warning: {site.topics.clicks} has 1 of 3 replicas")
        assert "in order" not in report
