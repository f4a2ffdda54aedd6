"""The world's countries, regions, and towns of 500 people or more."""

import logging
import math
import sqlite3
import subprocess
import sys
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path

from dateline.gazetteer.spelling import fold
from dateline.storage import atomically

log = logging.getLogger(__name__)

COUNTRY, REGION, CITY = range(3)
LEVELS = 3
Lineage = tuple[int, int, int]  # Country, region, town. 0 where it is not known.
_FILE = "gazetteer-2.sqlite"  # Count it up when sources.py or its data changes.
_KM_A_DEGREE = 111.2


class Naming(IntEnum):
    OWN = 0
    OTHER = 1  # In another language, or an older name.
    CODE = 2


class Node(NamedTuple):
    id: int  # GeoNames' own for a country or town. Model versions store it.
    name: str
    level: int
    country: int
    region: int  # 0 if it has none.
    population: int
    latitude: float | None = None
    longitude: float | None = None


class Match(NamedTuple):
    node: Node
    naming: int
    spelling: str  # The name that matched, in lower case.


def lineage_of(node: Node) -> Lineage:
    return node.country, node.region, node.id if node.level == CITY else 0


@cache
def database() -> sqlite3.Connection:
    # In a folder of its own, since another release may be building its own at the same time.
    path = user_cache_path("dateline") / "places" / Path(_FILE).stem / _FILE
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            log.info("Building the gazetteer (once)")
            with atomically(path) as draft:  # In a process that then gives its gigabyte back.
                subprocess.run(
                    [sys.executable, "-m", "dateline.gazetteer.sources", draft], check=True
                )
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False)


def _nodes(condition: str, *values: object) -> list[Node]:
    rows = database().execute(f"SELECT * FROM places WHERE {condition}", values)
    return [Node(*row) for row in rows]


def get(node_id: int) -> Node | None:
    return next(iter(_nodes("id = ?", node_id)), None)


def town_of(node_id: int) -> int:
    """The town that a district is a part of. Anything else is its own."""
    row = database().execute("SELECT town FROM districts WHERE id = ?", (node_id,)).fetchone()
    return int(row[0]) if row else node_id


def spelt_about_like(name: str) -> list[Match]:
    """Those with its first letter, and nearly its length."""
    query = (
        "SELECT places.*, naming, spelling FROM names JOIN places USING (id) "
        "WHERE folded BETWEEN ? AND ? AND abs(length(folded) - ?) < 2 AND naming = 0"
    )
    first = (folded := fold(name))[:1]
    rows = database().execute(query, (first, f"{first}~", len(folded))) if first else ()
    return [Match(Node(*row[:-2]), *row[-2:]) for row in rows]


def within(country: int, limit: int) -> list[Node]:
    """A country's most populous places."""
    return _nodes("country = ? ORDER BY population DESC, id LIMIT ?", country, limit)


def named(name: str) -> list[Match]:
    query = "SELECT places.*, naming, spelling FROM names JOIN places USING (id) WHERE folded = ?"
    rows = database().execute(query, (fold(name) or None,))
    return [Match(Node(*row[:-2]), *row[-2:]) for row in rows]


def around(latitude: float, longitude: float, km: float) -> list[tuple[Node, float]]:
    """The towns within `km`, each with its distance."""
    squeeze = max(math.cos(math.radians(latitude)), 0.01)
    up, across = km / _KM_A_DEGREE, km / _KM_A_DEGREE / squeeze
    box = latitude - up, latitude + up, longitude - across, longitude + across
    found = []
    for node in _nodes("latitude BETWEEN ? AND ? AND longitude BETWEEN ? AND ?", *box):
        north, east = (node.latitude or 0) - latitude, (node.longitude or 0) - longitude
        if (distance := _KM_A_DEGREE * math.hypot(north, east * squeeze)) <= km:
            found.append((node, distance))
    return found
