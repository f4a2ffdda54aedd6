"""Triples, and the files that they come in."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from torch import Tensor

from dateline.errors import DatelineError

Triple = tuple[str, str, str]  # head, relation, tail


def read_triples(path: Path) -> list[Triple]:
    """A TSV file of head, relation and tail, or a folder in OpenKE's layout."""
    if not path.is_dir():
        return [(head, relation, tail) for head, relation, tail in _rows(path, 3, "\t")]
    entities, relations = (
        {number: name for name, number in _rows(path / f"{kind}2id.txt", 2, "\t")}
        for kind in ("entity", "relation")
    )
    file = path / ("train2id.txt" if (path / "train2id.txt").exists() else "triple2id.txt")
    try:
        return [(entities[h], relations[r], entities[t]) for h, t, r in _rows(file, 3, None)]
    except KeyError as number:
        raise DatelineError(
            f"{file} uses the number {number}, which has no name. "
            "Its columns are head, tail, relation."
        ) from None


def _rows(path: Path, columns: int, separator: str | None) -> Iterator[list[str]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise DatelineError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in line.strip().split(separator)]
        if len(cells) == columns and all(cells):
            yield cells
        elif line.strip() and not (number == 1 and line.strip().isdecimal()):  # OpenKE's count
            raise DatelineError(
                f"{path}, line {number}: expected {columns} columns, parted by tabs"
            )


class Numbering:
    """Numbers entities and relations in the order that they are met."""

    def __init__(self) -> None:
        self.entities: dict[str, int] = {}
        self.relations: dict[str, int] = {}

    def __call__(self, triples: Iterable[Triple]) -> Tensor:
        tables = (self.entities, self.relations, self.entities)
        rows = [
            [table.setdefault(name, len(table)) for table, name in zip(tables, triple, strict=True)]
            for triple in triples
        ]
        return torch.tensor(rows, dtype=torch.int64).reshape(-1, 3)
