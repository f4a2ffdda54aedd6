"""Three real brokers, each also a controller, with Kafka's own defaults for new topics."""

from contextlib import ExitStack

from deploy.broker import Broker
from deploy.processes import free_port


class ThreeBrokers(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.brokers = [Broker(folder / str(node), free_port()) for node in (1, 2, 3)]
        self.address = ",".join(broker.address for broker in self.brokers)
        voters = ",".join(f"{n}@{each.controller}" for n, each in enumerate(self.brokers, 1))
        for node, broker in enumerate(self.brokers, 1):
            broker.cluster_id = self.brokers[0].cluster_id
            broker.properties = {
                "node.id": node,
                "controller.quorum.voters": voters,
                "offsets.topic.replication.factor": 3,
                "broker.heartbeat.interval.ms": 500,
                "broker.session.timeout.ms": 4000,  # How soon a dead one's partitions move.
            }

    def __enter__(self):
        self.start(*self.brokers)
        for broker in self.brokers:
            self.callback(lambda broker=broker: broker.process.kill())
        return self

    @staticmethod
    def start(*brokers):
        """Together, since none is ready without a quorum."""
        for broker in brokers:
            broker.launch()
        for broker in brokers:
            broker.wait_until_started()
