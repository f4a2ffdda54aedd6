import signal
import subprocess
import sys

import psutil
import pytest
from kafka import KafkaAdminClient

from deploy.local import Deployment, wait_for
from deploy.processes import free_port


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != "zombie"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_broker_is_on_loopback_and_leaves_no_process(tmp_path, ending):
    if ending == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("only Linux stops the child of a killed process")
    port = free_port()
    with Deployment(tmp_path / "Tromsø avis") as dateline:
        kafka = dateline.start("deploy", "kafka", "--port", port, stdout=subprocess.PIPE, text=True)
        assert "ready" in kafka.stdout.readline()
        KafkaAdminClient(bootstrap_servers=f"127.0.0.1:{port}").close()
        [java] = psutil.Process(kafka.pid).children()
        assert {each.laddr.ip for each in java.net_connections()} == {"127.0.0.1"}
        assert "in use" in dateline.run("deploy", "kafka", "--port", port, exits=(1,)).stderr
        kafka.send_signal(ending)
        assert kafka.wait(60) == (-ending if ending == signal.SIGKILL else 0)
        wait_for(lambda: not alive([java]), "Java to end", patience=30)


def test_the_demo(tmp_path):
    with Deployment(tmp_path, brokers="ignored.invalid:9092") as dateline:
        demo = dateline.start("deploy", "demo", "--seconds=3", stdout=subprocess.PIPE, text=True)
        lines, children = [], set()
        for line in demo.stdout:
            lines.append(line)
            children |= set(psutil.Process(demo.pid).children(recursive=True))
        assert demo.wait() == 0
    assert "simulated" in lines[0]
    assert any(" read “" in line for line in lines)
    assert any("click 1, mla4snr-" in line for line in lines)
    assert children
    wait_for(lambda: not alive(children), "the demo's processes to end", patience=10)
