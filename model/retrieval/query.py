"""One click as sources, signals and reasons see it: the reader, and the state at that moment."""

from typing import NamedTuple

import numpy as np

from model.retrieval.eligibility import Pool
from model.state.catalog import CATEGORY_ROWS, Articles
from model.state.counts import Counts
from model.state.editorial_rules import Promotions
from model.state.id_map import ROW
from model.state.live_vectors import LiveVectors
from model.state.session_graph import SessionGraph
from model.state.text_index import TextIndex

EXCLUDED = -1  # In `Shortlist.position`: read in this session, or excluded by the request.


class Shortlist(NamedTuple):
    rows: np.ndarray
    length: np.ndarray  # [1]
    size: np.ndarray  # [1], how many it may hold
    position: np.ndarray  # [articles]: 1 + the index in `rows`, or 0, or EXCLUDED
    of_category: np.ndarray  # [categories]: how many are on it
    spare: np.ndarray  # rows that wait for a place


class Scratch(NamedTuple):
    """Arrays that each click fills, and leaves clear for the next."""

    shortlist: Shortlist
    session_categories: np.ndarray  # [categories]: each one's share of the session
    history_categories: np.ndarray
    line: np.ndarray  # [shortlist]: for one signal to leave something to the next
    lifts: np.ndarray  # [shortlist]
    ranked: np.ndarray  # [shortlist]: a source's articles, ranked once for all its rounds


def new_scratch(articles: int, shortlist: int) -> Scratch:
    return Scratch(
        shortlist=Shortlist(
            rows=np.zeros(shortlist, ROW),
            length=np.zeros(1, np.int64),
            size=np.zeros(1, np.int64),
            position=np.zeros(articles, np.int16),
            of_category=np.zeros(CATEGORY_ROWS, np.int16),
            spare=np.zeros(shortlist, ROW),
        ),
        session_categories=np.zeros(CATEGORY_ROWS, np.float32),
        history_categories=np.zeros(CATEGORY_ROWS, np.float32),
        line=np.zeros(shortlist, np.float32),
        lifts=np.zeros(shortlist, np.float32),
        ranked=np.zeros(shortlist, ROW),
    )


class Query(NamedTuple):
    """Articles and places are rows, and times are in seconds."""

    now: float
    session_id: int
    session: np.ndarray  # Its last articles, oldest first; [0] for a request with none.
    last: int  # The last of those.
    history: np.ndarray  # Of earlier sessions, oldest first.
    passed: np.ndarray  # Seen on a list and not clicked, once for each time.
    away: float  # From the session before to this one, or 0.
    front_page: bool
    places: np.ndarray  # country, region, town
    lineage: np.ndarray  # The same, as the gazetteer's nodes.
    district: int  # The node of the reader's part of the town, or else of the town.
    context: np.ndarray  # 0 pads.
    neighbours: np.ndarray  # The linked sessions' entries in the graph.
    seed: int

    limit: int  # Of the list.
    required_tags: np.ndarray
    avoided_tags: np.ndarray
    categories: np.ndarray  # One of these, if there are any.
    born_since: float
    category_room: int  # On the shortlist. It leaves enough of the others to fill a capped list.

    articles: Articles
    counts: Counts
    graph: SessionGraph
    live: LiveVectors  # With this reader embedded.
    texts: TextIndex
    pool: Pool
    promotions: Promotions
    promoted: np.ndarray  # The promotions' articles.

    shortlist: Shortlist
    scratch: Scratch
    signals: np.ndarray  # [signals, shortlist], as far as they have been computed
