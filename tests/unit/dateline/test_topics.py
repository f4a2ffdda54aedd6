"""The plan of topics."""

from hypothesis import given, seed
from hypothesis import strategies as st
from kafka.partitioner import murmur2

from dateline.kafka import topics as plan
from dateline.kafka.partitioner import key_hash
from model.settings import load_settings

DAY_MS = 86_400_000


def test_the_plan_is_within_confluent_clouds_limits_and_the_privacy_promise():
    configs = {topic.name: topic.config for topic in plan.planned_topics(load_settings(), 4)}
    for config in configs.values():
        assert config.get("segment.bytes", 1e9) >= 50 * 2**20
        assert "min.cleanable.dirty.ratio" not in config
    forwarded = configs["dateline-forwarded"]
    assert forwarded["retention.ms"] + forwarded["segment.ms"] <= 7 * DAY_MS


@seed(0)
@given(st.text(max_size=60))
def test_a_key_goes_where_kafkas_own_client_would_put_it(key):
    assert key_hash(key) == murmur2(key.encode()) & 0x7FFFFFFF
