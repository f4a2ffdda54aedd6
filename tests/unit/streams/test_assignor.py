import asyncio
from types import SimpleNamespace

from model.settings import load_settings
from streams.worker.slices import SlicedApp


def test_a_topic_that_is_made_again_with_fewer_partitions_is_still_assigned():
    def rebalance(assignors, **counts):
        cluster = SimpleNamespace(partitions_for_topic=lambda topic: set(range(counts[topic])))
        members = {name: each.metadata(set(counts)) for name, each in assignors.items()}
        assigned = assignors["a"].assign(cluster, members)
        for name, each in assignors.items():
            each.on_assignment(assigned[name])
        return {name: dict(each.assignment) for name, each in assigned.items()}

    async def run():
        assignors = {name: SlicedApp(load_settings(), None, ["clicks"]).assignor for name in "abcd"}
        before = rebalance(assignors, clicks=4, control=4)
        del assignors[next(name for name in "bcd" if before[name]["control"] == [1])]
        after = rebalance(assignors, clicks=4, control=1)
        assert [n for each in after.values() for n in each["control"]] == [0]
        assert all(before[name]["clicks"][0] in each["clicks"] for name, each in after.items())

    asyncio.run(run())
