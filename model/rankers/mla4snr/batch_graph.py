"""A ranking batch's sessions and places, as the rows and edges that the network works on.

Most sessions hold one or two articles, so padding them to twenty would waste nine tenths of the
work. They lie end to end instead. The network is then all arithmetic, and short enough to be quick
on a single click.
"""

from typing import Any, NamedTuple

import numpy as np

from model.compiled import allocating, also_compiled
from model.state.readers import INPUT_LENGTH


class BatchGraph(NamedTuple):
    """Arrays, or within the network, tensors. Its nodes are the other sessions, then the places."""

    # The sessions that go through the Transformer, with a token for each article:
    articles: Any  # [T]
    positions: Any  # [T]
    signals: Any  # [T, SESSION_SIGNALS]
    pairs: Any  # [2, P] of (token, a token that it attends to)
    slots: Any  # [sessions, INPUT_LENGTH] of tokens, and then -1
    # Those whose articles are only averaged:
    first: Any  # [sessions], each one's first article
    rest: Any  # [R], all their other articles
    owners: Any  # [R], whose those are
    lengths: Any  # [sessions, 1]

    places: Any  # [Q]
    to_places: Any  # [2, E] of (other session, place)
    to_clicks: Any  # [2, E] of (node, click)
    context: Any  # [clicks, MAX_CONTEXT]

    def named(self) -> list[np.ndarray]:
        """All its articles."""
        return [self.articles, self.first, self.rest]


def batch_graph(
    session: np.ndarray,
    session_signals: np.ndarray,
    neighbours: np.ndarray,
    places: np.ndarray,
    place_sessions: np.ndarray,
    context: np.ndarray,
    encode_others: bool,
) -> BatchGraph:
    """The other sessions are averaged, or else follow the clicks' own through the Transformer."""
    others, *links = _links(neighbours, places, place_sessions)
    if encode_others:
        session = np.concatenate([session, _latest_first(others)])
        session_signals = np.pad(session_signals, [(0, len(others)), (0, 0), (0, 0)])
        others = others[:0]
    return BatchGraph._make((*_tokens(session, session_signals), *_bags(others), *links, context))


@allocating
def _tokens(sessions: np.ndarray, signals: np.ndarray) -> tuple[np.ndarray, ...]:
    lengths = _lengths(sessions)
    articles, positions = np.empty(lengths.sum(), np.int64), np.empty(lengths.sum(), np.int64)
    token_signals = np.empty((len(articles), signals.shape[2]), np.float32)
    pairs = np.empty((2, (lengths * lengths).sum()), np.int64)
    slots = np.full((len(sessions), INPUT_LENGTH), -1)
    start = pair = 0
    for session, length in enumerate(lengths):
        for position in range(length):
            token = slots[session, position] = start + position
            articles[token], positions[token] = sessions[session, position], position
            for signal in range(signals.shape[2]):
                token_signals[token, signal] = signals[session, position, signal]
            for other in range(start, start + length):
                pairs[0, pair], pairs[1, pair] = token, other
                pair += 1
        start += length
    return articles, positions, token_signals, pairs, slots


@allocating
def _bags(sessions: np.ndarray) -> tuple[np.ndarray, ...]:
    lengths = _lengths(sessions)
    first, sizes = np.empty(len(sessions), np.int64), np.empty((len(sessions), 1), np.float32)
    rest = np.empty(lengths.sum() - len(sessions), np.int64)
    owners, at = np.empty(len(rest), np.int64), 0
    for session, length in enumerate(lengths):
        first[session], sizes[session, 0] = sessions[session, 0], length
        for position in range(1, length):
            rest[at], owners[at] = sessions[session, position], session
            at += 1
    return first, rest, owners, sizes


@allocating
def _links(
    neighbours: np.ndarray, lineages: np.ndarray, place_sessions: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The other sessions that there are, [M, INPUT_LENGTH]; the places; and the edges."""
    linked, local = _filled(neighbours[:, :, 0]), _filled(place_sessions[:, :, 0])
    others = np.empty((linked + local, INPUT_LENGTH), np.int32)
    places = np.empty(_filled(lineages), np.int64)
    to_places = np.empty((2, local), np.int64)
    to_clicks = np.empty((2, linked + len(places)), np.int64)
    neighbour = place = visitor = 0
    for click in range(len(lineages)):
        for session in neighbours[click]:
            if session[0]:
                _copy(session, others[neighbour])
                to_clicks[0, neighbour], to_clicks[1, neighbour] = neighbour, click
                neighbour += 1
        for node in lineages[click]:
            if node:
                places[place], edge = node, linked + place
                to_clicks[0, edge], to_clicks[1, edge] = len(others) + place, click
                place += 1
        for session in place_sessions[click]:  # They are of the finest place, which came last.
            if session[0]:
                _copy(session, others[linked + visitor])
                to_places[0, visitor], to_places[1, visitor] = linked + visitor, place - 1
                visitor += 1
    return others, places, to_places, to_clicks


def _latest_first(sessions: np.ndarray) -> np.ndarray:
    backwards = np.count_nonzero(sessions, axis=1)[:, None] - 1 - np.arange(INPUT_LENGTH)
    return np.take_along_axis(sessions, backwards, axis=1)


@also_compiled
def _lengths(sessions: np.ndarray) -> np.ndarray:
    lengths = np.zeros(len(sessions), np.int64)
    for row, session in enumerate(sessions):
        while lengths[row] < INPUT_LENGTH and session[lengths[row]]:
            lengths[row] += 1
    return lengths


@also_compiled
def _filled(table: np.ndarray) -> int:
    count = 0
    for row in table:
        for value in row:
            count += value != 0
    return count


@also_compiled
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    """Assigning to a slice would take seconds to compile."""
    for at, value in enumerate(source):
        out[at] = value
