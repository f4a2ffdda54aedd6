"""Edges between sessions: a session links to those that hold more than half of its articles.

Each click appends its session's articles to a ring, and chains the entry to the last one that held
each of them. Edges are read off those chains when a list is made, so they follow the session as it
grows, and nothing has to be removed when they expire.
"""

from typing import NamedTuple

import numpy as np

from model.compiled import compiled
from model.state.id_map import ROW
from model.state.readers import INPUT_LENGTH

NEIGHBOURS = 10
OF_A_PLACE = 4
_PLACE_SLOTS = 32_749
RING = 1 << 16
_SEARCH = 40  # Entries looked at for one click, so that a hot article costs no more.


class SessionGraph(NamedTuple):
    """Entries are numbered from 1, and lie in the ring at their number modulo its size."""

    entries: np.ndarray  # [1], how many there have been
    sessions: np.ndarray  # [ring]
    times: np.ndarray  # [ring]
    articles: np.ndarray  # [ring, INPUT_LENGTH]; 0 after the last
    steps: np.ndarray  # [ring, INPUT_LENGTH], back to the entry before that held the article
    latest: np.ndarray  # [articles], the last entry that held it
    held: np.ndarray  # [articles], scratch: in the session being looked up
    cursors: np.ndarray  # [INPUT_LENGTH], scratch: the entry that each chain is at
    followed: np.ndarray  # [INPUT_LENGTH], scratch: the article of each chain
    found: np.ndarray  # [NEIGHBOURS], scratch
    # Each place's entries are chained likewise. A place pushes out another that shares its slot.
    places: np.ndarray  # [ring], nodes
    place_steps: np.ndarray  # [ring]
    latest_in_place: np.ndarray  # [slots]
    found_in_place: np.ndarray  # [OF_A_PLACE], scratch


def new_session_graph(articles: int) -> SessionGraph:
    return SessionGraph(
        entries=np.zeros(1, np.int64),
        sessions=np.zeros(RING, np.int64),
        times=np.zeros(RING),
        articles=np.zeros((RING, INPUT_LENGTH), ROW),
        steps=np.zeros((RING, INPUT_LENGTH), np.int32),
        latest=np.zeros(articles, np.int64),
        held=np.zeros(articles, bool),
        cursors=np.zeros(INPUT_LENGTH, np.int64),
        followed=np.zeros(INPUT_LENGTH, ROW),
        found=np.zeros(NEIGHBOURS, np.int64),
        places=np.zeros(RING, np.int64),
        place_steps=np.zeros(RING, np.int32),
        latest_in_place=np.zeros(_PLACE_SLOTS, np.int64),
        found_in_place=np.zeros(OF_A_PLACE, np.int64),
    )


@compiled
def record(
    graph: SessionGraph, session: int, time: float, articles: np.ndarray, place: int
) -> None:
    graph.entries[0] += 1
    entry = graph.entries[0]
    at = entry % RING
    graph.sessions[at], graph.times[at] = session, time
    slot = place % _PLACE_SLOTS
    graph.places[at], graph.place_steps[at] = place, min(entry - graph.latest_in_place[slot], RING)
    graph.latest_in_place[slot] = entry
    graph.articles[at, :] = 0
    for column, article in enumerate(articles):
        graph.articles[at, column] = article
        graph.steps[at, column] = min(entry - graph.latest[article], RING)
        graph.latest[article] = entry


@compiled
def find_neighbours(
    graph: SessionGraph, session: int, since: float, articles: np.ndarray, clicks: np.ndarray
) -> int:
    """Put the ring positions of the most recent sessions that qualify in `found`; say how many."""
    # Whoever holds more than half of the articles holds one of any half, rounded up: the rarest.
    chains = (len(articles) + 1) // 2
    for chain in range(chains):
        rarest = 0
        for article in articles:
            if not graph.held[article] and (not rarest or clicks[article] < clicks[rarest]):
                rarest = article
        graph.held[rarest] = True
        graph.followed[chain], graph.cursors[chain] = rarest, graph.latest[rarest]
    for article in articles:
        graph.held[article] = True

    count = 0
    for _ in range(_SEARCH):
        entry = 0
        for chain in range(chains):
            entry = max(entry, graph.cursors[chain])
        if entry <= max(0, graph.entries[0] - RING) or count == NEIGHBOURS:
            break
        at, shared = entry % RING, 0
        for column, article in enumerate(graph.articles[at]):
            if not article:
                break
            if graph.held[article]:
                shared += 1
                for chain in range(chains):
                    if graph.followed[chain] == article:
                        graph.cursors[chain] = entry - graph.steps[at, column]
        if 2 * shared > len(articles) and graph.times[at] >= since:
            known = graph.sessions[at] == session
            for other in graph.found[:count]:
                known |= graph.sessions[other] == graph.sessions[at]
            if not known:
                graph.found[count] = at
                count += 1

    for article in articles:
        graph.held[article] = False
    return count


@compiled
def find_in_place(graph: SessionGraph, session: int, since: float, place: int) -> int:
    """Likewise for the most recent other sessions of a place, in `found_in_place`."""
    entry, count = graph.latest_in_place[place % _PLACE_SLOTS], 0
    for _ in range(8 * OF_A_PLACE if place else 0):
        if entry <= max(0, graph.entries[0] - RING) or count == OF_A_PLACE:
            break
        at = entry % RING
        known = graph.sessions[at] == session
        for other in graph.found_in_place[:count]:
            known |= graph.sessions[other] == graph.sessions[at]
        if not known and graph.places[at] == place and graph.times[at] >= since:
            graph.found_in_place[count], count = at, count + 1
        entry -= graph.place_steps[at]
    return count


def forget_articles(graph: SessionGraph, rows: np.ndarray) -> None:
    """Close the entries up over the rows, which are about to mean other articles."""
    graph.latest[rows] = 0
    dropped = np.isin(graph.articles, rows, kind="table")
    touched = np.flatnonzero(dropped.any(axis=1))
    graph.articles[dropped] = 0
    order = np.argsort(dropped[touched], axis=1, kind="stable")
    for array in (graph.articles, graph.steps):
        array[touched] = np.take_along_axis(array[touched], order, axis=1)
