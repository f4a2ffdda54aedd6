import os
from datetime import timedelta

import pytest
from hypothesis import settings as hypothesis_settings

from deploy.demo.newsroom import Newsroom
from model.engine.engine import Engine
from model.settings import load_settings
from tests.support.records import MONDAY

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Tests run side by side.
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="the full chaos run")
    parser.addoption("--seeds", default="1,2,3", help="of the chaos run")
    parser.addoption("--no-skips", action="store_true", help="a skipped test fails")


def pytest_xdist_setupnodes():
    """Once, and not in each process at the same time."""
    Engine(load_settings(max_articles=2000)).compile()


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("slow") and "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", list(map(int, metafunc.config.getoption("seeds").split(","))))


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report


@pytest.fixture(autouse=True)
def away_from_the_users_settings(monkeypatch, tmp_path):

    for name in [name for name in os.environ if name.startswith("DATELINE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DATELINE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def simulated():
    """Three days of the simulated newsroom, from Monday: its articles and clicks."""
    end = MONDAY + timedelta(days=3)
    newsroom = Newsroom(MONDAY, end)
    return newsroom.articles, newsroom.clicks(MONDAY, end)
