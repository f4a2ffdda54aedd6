"""The model beside the best baseline on Serenade's example data: few clicks, and old items."""

from datetime import date
from pathlib import Path

from benchmarks.quiet import beside_the_baselines
from deploy.local import Deployment


def run(file: Path, home: Path) -> None:
    with Deployment(home, home=home) as dateline:
        mapping = "--map=user_id=session_id", "--map=article_id=item_id"
        dateline.run("offline", "import", file.absolute(), *mapping)
    beside_the_baselines(home, [date(2020, 6, 29)])
