"""What can go wrong around the workers, on one broker or three."""

import shutil
import signal
import time
from contextlib import suppress

from kafka import TopicPartition
from kafka.errors import KafkaError

from dateline.errors import DatelineError
from dateline.kafka.cluster import connect
from deploy.local import wait_for
from tests.support.cluster import ThreeBrokers

OUTAGE = 360  # seconds


class Faults:
    """Injects faults, and restarts the workers that end, as a supervisor would."""

    def __init__(self, site, brokers, rng):
        self.site, self.brokers, self.rng = site, list(brokers), rng
        self.workers = {name: site.worker(name) for name in ("a", "b")}
        self._may_fail = set()  # The processes whose produces were refused.

    def settle(self):
        """Wait until every worker serves. One that hangs, or ends without cause, fails the test."""

        def all_ready():
            for name, worker in self.workers.items():
                if worker.process.poll() is not None:
                    assert worker.process in self._may_fail, worker.log_file.read_text()[-5000:]
                    assert worker.process.returncode == 1
                    self.workers[name] = self.site.worker(name)
            with suppress(DatelineError):  # One has just ended. The next round restarts it.
                return all(worker.get("/readyz") for worker in self.workers.values())

        wait_for(all_ready, "the workers to serve", patience=200)

    def drain(self):
        def is_drained():
            self.settle()
            with suppress(KafkaError):
                return self.site.lag() == 0

        wait_for(is_drained, "the backlog", patience=300)

    def kill(self):
        name = self._end(signal.SIGKILL)
        self.workers[name] = self.site.worker(name)

    def terminate(self):
        name = self._end(signal.SIGTERM)
        self.workers[name] = self.site.worker(name)

    def wipe(self):
        name = self._end(signal.SIGKILL)
        shutil.rmtree(self.site.folder / name)
        self.workers[name] = self.site.worker(name)

    def join(self):
        if len(self.workers) == 3:
            self.leave()
        name = self.rng.choice(sorted({"a", "b", "c"} - set(self.workers)))
        self.workers[name] = self.site.worker(name)

    def leave(self):
        if len(self.workers) == 1:
            self.join()
            self.settle()
        self._end(self.rng.choice((signal.SIGTERM, signal.SIGKILL)))

    def freeze(self):
        """For longer than the group waits, so that it wakes believing in partitions it has lost."""
        process = self.rng.choice(list(self.workers.values())).process
        process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(self.site.settings["session_timeout_seconds"] + 2)
        finally:
            process.send_signal(signal.SIGCONT)

    def fail_produces(self):
        topics = self.site.topics
        topic = self.rng.choice(
            (topics.recommendations, topics.readers, topics.signals, topics.forwarded)
        )
        self._may_fail |= {worker.process for worker in self.workers.values()}
        self.site.configure(topic, {"max.message.bytes": "100"})
        time.sleep(1.5)
        self.site.configure(topic, {"max.message.bytes": "1048588"})

    def restart_broker(self):
        self._bounce(lambda broker: broker.stop())

    def kill_broker(self):
        self._bounce(lambda broker: (broker.process.kill(), broker.process.wait()))

    def change_leaders(self):
        """Each partition's next replica becomes its preferred one, and is elected."""
        with self.site.admin() as admin:
            moved = {
                TopicPartition(topic["name"], each["partition_index"]): (
                    each["replica_nodes"][1:] + each["replica_nodes"][:1]
                )
                for topic in admin.describe_topics([*self.site.topics, "__consumer_offsets"])
                for each in topic["partitions"]
            }
            admin.alter_partition_reassignments(moved)
            admin.elect_leaders(0, raise_errors=False)

    def lose_broker(self):
        """For good."""
        self._wait_for_replicas()
        self.brokers.pop(self.rng.randrange(len(self.brokers))).process.kill()

    def long_outage(self):
        """Longer than any of the clients' own time-outs. No worker may end, or seem stuck."""
        for broker in self.brokers:
            broker.process.kill()
        time.sleep(OUTAGE)
        assert all(worker.get("/healthz") for worker in self.workers.values())
        ThreeBrokers.start(*self.brokers)

    def remake_clicks(self):
        """The caller has drained it."""
        self.site.remake(self.site.topics.clicks)

    def remake_control(self):
        self.site.remake(self.site.topics.control, partitions=self.rng.choice((1, 4)))

    def _bounce(self, end):
        self._wait_for_replicas()
        end(broker := self.rng.choice(self.brokers))
        broker.start()

    def _wait_for_replicas(self):
        """Kafka itself may lose records if a second broker goes before the first has caught up."""

        def in_sync():
            with suppress(DatelineError, KafkaError), connect(self.site.parsed()) as cluster:
                topics = cluster._admin.describe_topics()
                sizes = {len(each["isr_nodes"]) for t in topics for each in t["partitions"]}
                return sizes == {len(self.brokers)}

        wait_for(in_sync, "the replicas")

    def _end(self, number):
        name = self.rng.choice(sorted(self.workers))
        worker = self.workers.pop(name)
        worker.process.send_signal(number)
        expected = 0 if number == signal.SIGTERM else -signal.SIGKILL
        ended = worker.process.wait(60)
        assert ended == expected or worker.process in self._may_fail, worker.log_file.read_text()
        return name


OF_WORKERS = (
    *(Faults.kill, Faults.terminate, Faults.wipe, Faults.join, Faults.leave, Faults.freeze),
    Faults.fail_produces,
)
OF_BROKERS = Faults.restart_broker, Faults.kill_broker
OF_TOPICS = Faults.remake_clicks, Faults.remake_control
