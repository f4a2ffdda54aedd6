"""The places linked from each title and abstract, against the entity mentions in MIND's file."""

import json
from collections import Counter, defaultdict
from pathlib import Path

from model.places.locations import country_id
from model.places.mentions import find_places

_PLACE = "G"  # MIND's type for towns, regions and countries.
Spans = list[tuple[int, int]]


def run(news: Path) -> None:
    lines = news.read_text(encoding="utf-8").splitlines()
    for name, some in (("tuned on", lines[::2]), ("held out", lines[1::2]), ("all", lines)):
        n = sum(map(_judge, some), Counter[str]())
        print(
            f"{name:9} precision {n['right'] / n['linked']:.1%} of {n['linked']:,} places "
            f"({n['unmarked'] / n['linked']:.1%} are not marked in MIND at all), "
            f"recall {n['found'] / n['named']:.1%} of {n['named']:,}"
        )


def _judge(line: str) -> Counter[str]:
    """A place is right if one of its mentions overlaps a mention that MIND types as a place."""
    _, _, _, title, abstract, _, *listings = line.split("\t")
    entities: dict[tuple[str, str], Spans] = defaultdict(list)
    for shift, listing in zip((0, len(title) + 1), listings, strict=True):
        for entity in json.loads(listing or "[]"):
            for start, form in zip(
                entity["OccurrenceOffsets"], entity["SurfaceForms"], strict=True
            ):
                span = shift + start, shift + start + len(form)
                entities[entity["Type"], entity["WikidataId"]].append(span)
    theirs = [spans for (kind, _), spans in entities.items() if kind == _PLACE]
    links = find_places(f"{title}\n{abstract}", country_id("US"))
    ours = [[(mention.start, mention.end) for mention in mentions] for mentions in links.values()]
    return Counter(
        linked=len(ours),
        right=_overlapping(ours, theirs),
        unmarked=len(ours) - _overlapping(ours, list(entities.values())),
        named=len(theirs),
        found=_overlapping(theirs, ours),
    )


def _overlapping(these: list[Spans], those: list[Spans]) -> int:
    others = [span for spans in those for span in spans]
    return sum(any(a < d and c < b for a, b in spans for c, d in others) for spans in these)
