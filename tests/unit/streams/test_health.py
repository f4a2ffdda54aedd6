import pytest

from dateline.errors import DatelineError
from deploy.local import fetch
from deploy.processes import free_port
from streams.worker import health


def test_a_worker_is_unhealthy_only_if_it_is_stuck_while_kafka_is_there(monkeypatch):
    clock, port = [0.0], free_port()
    monkeypatch.setattr(health, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    worker = health.Health()
    worker.listen("127.0.0.1", port)

    def healthy_after(seconds, kafka):
        for _ in range(seconds):
            clock[0] = worker._ticked = clock[0] + 1
            if kafka:
                worker.kafka_is_available()
        return bool(fetch(f"http://127.0.0.1:{port}/healthz"))

    assert healthy_after(3600, kafka=False)
    assert healthy_after(100, kafka=True)
    assert not healthy_after(30, kafka=True)
    worker.progressed()
    with worker.excused():
        assert healthy_after(3600, kafka=True)
    with pytest.raises(DatelineError, match="no progress"):
        healthy_after(250, kafka=True)
