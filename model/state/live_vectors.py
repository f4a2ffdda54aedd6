"""Two-tower models that learn from every read, and say how well an article suits a reader.

An article is the sum of its own output vector, its category's and its first place's. A reader is
the decayed sum of the input vectors of what they have read, with a vector each for their last
article, their context and their place. Each read is one step of sampled softmax, against articles
drawn from the latest reads. Popularity thus cancels, and the dot product is pure affinity.

Only dot products leave this file, so a worker's vectors need not equal those of a model's training.
"""

from typing import NamedTuple

import numpy as np

from model.compiled import compiled_fast
from model.state.catalog import CATEGORY_ROWS, Articles
from model.state.context import CONTEXT_ROWS
from model.state.id_map import ROW
from model.state.readers import SHARED_HISTORY
from model.state.simd import WIDTH, add_scaled, dot, exponentiate

EVERYTHING, HISTORY = range(2)  # What each tower knows: the session and the history, or that alone.
TOWERS = 2
_DECAYS = np.array([0.95, 0.99], np.float32)  # For each step back.
_RATE, _DAMPING = 0.1, 0.3
_MEMORY = 0.9997  # Of Adagrad's sums, so that an old vector can still move.
_INITIAL = 0.1
_NEGATIVES = 16
_RECENT = 1024  # reads
_PLACE_ROWS = 8191
_MAX_INPUTS = 128


class Table(NamedTuple):
    vectors: np.ndarray  # [rows, TOWERS, WIDTH]
    squares: np.ndarray  # [rows, TOWERS], Adagrad's sums. 0 until a vector is first used.


class LiveVectors(NamedTuple):
    """The tables' rows are the articles', then those of what articles share."""

    inputs: Table
    outputs: Table
    recent: np.ndarray  # [_RECENT], a ring of the latest reads
    reads: np.ndarray  # [1], how many there have been
    # Scratch:
    input_rows: np.ndarray  # [TOWERS, _MAX_INPUTS]
    input_weights: np.ndarray  # [TOWERS, _MAX_INPUTS]
    input_counts: np.ndarray  # [TOWERS]
    reader: np.ndarray  # [TOWERS, WIDTH]
    gradient: np.ndarray  # [WIDTH]
    sampled: np.ndarray  # [1 + _NEGATIVES], the read first
    odds: np.ndarray  # [1 + _NEGATIVES]
    output_rows: np.ndarray  # [3 for each sampled]
    output_errors: np.ndarray


class Taste(NamedTuple):
    """What the towers know of a reader. Articles are rows, oldest first."""

    session: np.ndarray
    history: np.ndarray
    context: np.ndarray
    lineage: np.ndarray


def new_live_vectors(articles: int) -> LiveVectors:
    def table(rows: int) -> Table:
        return Table(
            np.zeros((rows, TOWERS, WIDTH), np.float32), np.zeros((rows, TOWERS), np.float32)
        )

    return LiveVectors(
        inputs=table(2 * articles + CATEGORY_ROWS + _PLACE_ROWS + CONTEXT_ROWS),
        outputs=table(articles + CATEGORY_ROWS + _PLACE_ROWS),
        recent=np.zeros(_RECENT, ROW),
        reads=np.zeros(1, np.int64),
        input_rows=np.zeros((TOWERS, _MAX_INPUTS), ROW),
        input_weights=np.zeros((TOWERS, _MAX_INPUTS), np.float32),
        input_counts=np.zeros(TOWERS, np.int64),
        reader=np.zeros((TOWERS, WIDTH), np.float32),
        gradient=np.zeros(WIDTH, np.float32),
        sampled=np.zeros(1 + _NEGATIVES, ROW),
        odds=np.zeros(1 + _NEGATIVES, np.float32),
        output_rows=np.zeros(3 * (1 + _NEGATIVES), ROW),
        output_errors=np.zeros(3 * (1 + _NEGATIVES), np.float32),
    )


def forget_articles(live: LiveVectors, rows: np.ndarray, articles: int) -> None:
    as_last = rows + len(live.inputs.squares) - articles
    for table, some in ((live.inputs, rows), (live.inputs, as_last), (live.outputs, rows)):
        table.vectors[some] = table.squares[some] = 0
    live.recent[np.isin(live.recent, rows)] = 0


@compiled_fast
def embed_reader(live: LiveVectors, articles: Articles, taste: Taste) -> None:
    """Set `live.reader`."""
    vectors, reader = live.inputs.vectors, live.reader
    for tower in range(TOWERS):
        _list_inputs(live, articles, taste, tower)
        reader[tower, :] = 0
        for number in range(live.input_counts[tower]):
            row, weight = live.input_rows[tower, number], live.input_weights[tower, number]
            add_scaled(reader[tower], weight, vectors[row, tower])


@compiled_fast
def affinity(live: LiveVectors, articles: Articles, row: int, tower: int) -> float:
    """Of the embedded reader for an article."""
    vectors, reader, place = live.outputs.vectors, live.reader[tower], articles.places[row, 0]
    total = dot(reader, vectors[row, tower]) + dot(
        reader, vectors[_category_row(articles, row), tower]
    )
    if place:
        total += dot(reader, vectors[_place_row(articles, place), tower])
    return float(total)


@compiled_fast
def lifts(
    live: LiveVectors, articles: Articles, rows: np.ndarray, tower: int, out: np.ndarray
) -> None:
    """exp(affinity) of each: how much likelier this reader is to read it than others are."""
    for at, row in enumerate(rows):
        out[at] = affinity(live, articles, row, tower)
    exponentiate(out[: len(rows)])


@compiled_fast
def learn(live: LiveVectors, articles: Articles, taste: Taste, article: int) -> None:
    """That a reader of this `taste` has gone on to the article."""
    reads, sampled = live.reads[0], live.sampled
    sampled[0], count, draw = article, 1, reads ^ articles.keys[article]
    for _ in range(_NEGATIVES if reads else 0):
        draw = _mix(draw)
        sampled[count] = live.recent[(draw >> 20 & 0xFFFFFF) % min(reads, _RECENT)]
        count += sampled[count] != article and sampled[count] != 0
    live.recent[reads % _RECENT], live.reads[0] = article, reads + 1
    if count > 1:
        embed_reader(live, articles, taste)
        for tower in range(TOWERS):
            _step(live, articles, tower, count)


@compiled_fast
def borrow(live: LiveVectors, row: int, other: int, share: float) -> None:
    """Start an article that nobody has read from a `share` of another's vectors."""
    for vectors in (live.inputs.vectors, live.outputs.vectors):
        for tower in range(TOWERS):
            add_scaled(vectors[row, tower], share, vectors[other, tower])


@compiled_fast
def _step(live: LiveVectors, articles: Articles, tower: int, count: int) -> None:
    odds, gradient, reader, outputs = live.odds, live.gradient, live.reader[tower], live.outputs
    total, squared, gradient[:] = 0.0, dot(reader, reader), 0
    lifts(live, articles, live.sampled[:count], tower, odds)
    for number in range(count):
        total += odds[number]

    # What articles share moves once, by the sum of their errors, which mostly cancel.
    rows, errors, distinct = live.output_rows, live.output_errors, 0
    for number in range(count):
        article, error = live.sampled[number], (number == 0) - odds[number] / total
        place = articles.places[article, 0]
        parts = article, _category_row(articles, article), _place_row(articles, place)
        for part in range(2 + (place != 0)):
            at = 0
            while at < distinct and rows[at] != parts[part]:
                at += 1
            if at == distinct:
                rows[at], errors[at], distinct = parts[part], 0, distinct + 1
            errors[at] += error
    vectors = outputs.vectors
    for number in range(distinct):
        row, error = rows[number], errors[number]
        step = error * _rate(outputs, row, tower, error * error * squared)
        add_scaled(gradient, error, vectors[row, tower])
        add_scaled(vectors[row, tower], step, reader)

    vectors, squared = live.inputs.vectors, dot(gradient, gradient)
    for number in range(live.input_counts[tower]):
        row, weight = live.input_rows[tower, number], live.input_weights[tower, number]
        if not live.inputs.squares[row, tower]:
            _initialise(vectors[row, tower], _seed(live, articles, row) + tower)
        step = weight * _rate(live.inputs, row, tower, weight * weight * squared)
        add_scaled(vectors[row, tower], step, gradient)


@compiled_fast
def _rate(table: Table, row: int, tower: int, squared: float) -> np.float32:
    squares = table.squares[row, tower] * np.float32(_MEMORY) + squared / np.float32(WIDTH)
    table.squares[row, tower] = max(squares, np.float32(1e-12))
    return np.float32(_RATE) / np.sqrt(squares + np.float32(_DAMPING))


@compiled_fast
def _list_inputs(live: LiveVectors, articles: Articles, taste: Taste, tower: int) -> None:
    live.input_counts[tower], weight, total = 0, 1.0, 0.0
    session = taste.session[:0] if tower == HISTORY else taste.session
    for part in (session[::-1], taste.history[: -SHARED_HISTORY - 1 : -1]):
        for row in part:
            if row:
                _add_input(live, tower, row, weight)
                _add_input(live, tower, _category_row(articles, row), weight)
                total, weight = total + weight * weight, weight * _DECAYS[tower]
    for number in range(live.input_counts[tower]):  # So that a long history does not shout.
        live.input_weights[tower, number] /= np.sqrt(total)
    shared = len(articles.keys) + CATEGORY_ROWS + _PLACE_ROWS
    if len(session) and session[-1]:
        _add_input(live, tower, shared + CONTEXT_ROWS + session[-1], 1.0)
    for row in taste.context:
        if row:
            _add_input(live, tower, shared + row, 1.0)
    for node in taste.lineage[1:]:
        if node:
            _add_input(live, tower, _place_row(articles, node), 1.0)


@compiled_fast
def _add_input(live: LiveVectors, tower: int, row: int | ROW, weight: float) -> None:
    at = live.input_counts[tower]
    live.input_rows[tower, at], live.input_weights[tower, at] = row, weight
    live.input_counts[tower] = at + 1


@compiled_fast
def _category_row(articles: Articles, row: int) -> ROW:
    return ROW(len(articles.keys) + articles.category[row])


@compiled_fast
def _place_row(articles: Articles, node: int) -> ROW:
    return ROW(len(articles.keys) + CATEGORY_ROWS + node % _PLACE_ROWS)


@compiled_fast
def _seed(live: LiveVectors, articles: Articles, row: int) -> int:
    """An article's row depends on the batching, and its key does not."""
    as_last = row - (len(live.inputs.squares) - len(articles.keys))
    if as_last >= 0:
        return int(~articles.keys[as_last])
    return (
        int(articles.keys[row]) if row < len(articles.keys) else TOWERS * (row - len(articles.keys))
    )


@compiled_fast
def _initialise(vector: np.ndarray, seed: int) -> None:
    for at in range(WIDTH):
        seed = _mix(seed)
        vector[at] += _INITIAL * ((seed >> 20 & 0xFFFF) / 0x8000 - 1)


@compiled_fast
def _mix(number: int) -> int:
    number = (number + 0x632BE59BD9B4E019) * 0x2545F4914F6CDD1D
    return number ^ number >> 29
