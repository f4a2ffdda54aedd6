"""Pretrained vectors in text files: GloVe's, word2vec's, and MIND's .vec."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from dateline.errors import DatelineError
from dateline.files.sources import find_files


def read_vectors(
    path: Path, wanted: Callable[[int, str], bool]
) -> Iterator[tuple[str, np.ndarray]]:
    """Each line is a name and its numbers. `wanted` is given the line's number and the name."""
    for file in find_files([path], ("*.txt", "*.vec")):
        width = 0
        with file.text() as text:
            for number, line in enumerate(text, 1):
                cells = line.rstrip().replace("\t", " ").split(" ")
                is_count = number == 1 and len(cells) == 2 and "".join(cells).isdecimal()
                if is_count or not line.strip():  # word2vec begins with its rows and columns.
                    continue
                width = width or len(cells) - 1
                name = " ".join(cells[:-width])  # A few of GloVe's hold spaces.
                if name and not wanted(number, name):
                    continue
                try:
                    vector = np.array(cells[-width:], np.float32)
                except ValueError:
                    name = ""
                if not (name and np.isfinite(vector).all()):
                    expected = f"a name and {width or 'its'} numbers"
                    raise DatelineError(f"{file.path}, line {number}: expected {expected}")
                yield name, vector
        if not width:
            raise DatelineError(f"{file.path} holds no vectors")
        return
