"""One broker, and one model of each kind, for all the test processes."""

import shutil
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest
from filelock import FileLock

from deploy.broker import Broker
from deploy.demo.newsroom import write_records
from deploy.processes import free_port
from model.rankers.registry import KINDS
from tests.support.forking import Deployment
from tests.support.records import MONDAY
from tests.support.site import Site

WEDNESDAY = f"--day={MONDAY + timedelta(days=2):%F}"
_ADDRESS = pytest.StashKey[str]()


def _broker_address(config):
    if _ADDRESS not in config.stash:
        config.add_cleanup((cleanup := ExitStack()).close)
        folder = Path(cleanup.enter_context(TemporaryDirectory()))
        config.stash[_ADDRESS] = cleanup.enter_context(Broker(folder, free_port())).address
    return config.stash[_ADDRESS]


def pytest_configure_node(node):
    node.workerinput["broker"] = _broker_address(node.config)


@pytest.fixture(scope="session")
def broker(pytestconfig):
    shared = getattr(pytestconfig, "workerinput", {}).get("broker")
    return SimpleNamespace(address=shared or _broker_address(pytestconfig))


@pytest.fixture
def site(broker, tmp_path):
    with Site(tmp_path, broker) as site:
        yield site


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Makes a folder by `build`, unless another of the test processes has."""
    base = tmp_path_factory.getbasetemp()

    def make(name, build):
        folder = (base if worker_id == "master" else base.parent) / name
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / "done").exists():
                with Deployment(folder, network__text_encoder="none") as dateline:
                    build(dateline)
                (folder / "done").touch()
        return folder / "home"

    return make


@pytest.fixture(scope="session")
def trained(simulated, once):
    """A home with those days imported, and a model of the first two. Copy it to change it."""

    def build(dateline):
        for kind, records in zip(("articles", "clicks"), simulated, strict=True):
            file = write_records(dateline.folder / f"{kind}.jsonl", records)
            dateline.run("offline", "import", file, f"--format={kind}")
        dateline.run("offline", "retrain", WEDNESDAY)

    return once("trained", build)


@pytest.fixture(scope="session")
def with_every_ranker(trained, once):
    """The same, and a model of each other kind that is not in service."""

    def build(dateline):
        shutil.copytree(trained, dateline.settings["home"])
        for kind in list(KINDS)[1:]:
            options = f"--model={kind}", "--no-promote"
            dateline.run("offline", "retrain", WEDNESDAY, *options, exits=(3,))

    return once("with-every-ranker", build)
