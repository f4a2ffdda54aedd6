"""The places that a text is about, in any language. A wrong place costs more than a missed one.

Ski, Time, Reading and Nice are towns, and Jackson is a town and a surname. So a name in the
gazetteer is not enough. Each mention gives evidence by its context, and the smaller and farther a
place is, the more evidence it needs.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from anyascii import anyascii

from dateline import gazetteer
from dateline.gazetteer import CITY, COUNTRY, Match, Naming, Node, lineage_of
from model.places.locations import likeliest

_WORD = re.compile(r"(?:[A-Z]\.){2,}|(?:St|Ft|Mt)\.|[^\W_]+")
_SENTENCE = re.compile(r"(?:[^.!?:|\n]|(?<=\b[A-Z])\.|(?<=\b[SFM]t)\.)+")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")  # Japanese, Chinese, Korean
_DATES = {"march", "april", "may", "august", "christmas", "spring", "summer", "winter"}
_LONGEST = 4  # words
# Words that put something in a place, or on its way, in the languages of Europe.
_LOCATIVE = re.compile(
    "in|near|outside|across|downtown|i|på|ved|utenfor|nær|vid|bei|bij|à|en|au|aux|em|na|nel|w|v|u"
    "|în|в|у|στην|στο|στη"  # noqa: RUF001
)
_TOWARD = re.compile("from|to|of|fra|til|från|till|aus|nach|uit|naar|di|desde|z|из")


class Evidence(IntEnum):
    SURNAME = -2  # "Michael Jordan"
    PART_OF_A_NAME = 0  # "Dallas Cowboys"
    CAPITAL_ANYWAY = 1  # First in a sentence, or in a Title Case Headline.
    PROPER_NOUN = 2
    TOWARD = 3  # "from Bergen"
    PLACED = 4  # "in Bergen"
    QUALIFIED = 8  # "Paris, Texas"


class Mention(NamedTuple):
    start: int
    end: int
    node: Node
    evidence: Evidence


def find_places(text: str, home: int) -> dict[Node, list[Mention]]:
    """The places with enough evidence, the best attested first."""
    found = defaultdict(list)
    for mention in _mentions(text, home):
        found[mention.node].append(mention)

    def evidence(node: Node) -> int:
        kinds = [mention.evidence for mention in found[node]]
        # A name that is only ever a proper noun may be a person's, unless the place is large.
        return sum(kinds) if max(kinds) >= Evidence.TOWARD or node.population > 100_000 else 0

    linked = (node for node in found if evidence(node) >= _needed(node, home))
    return {node: found[node] for node in sorted(linked, key=evidence, reverse=True)}


def _needed(node: Node, home: int) -> int:
    if node.level == COUNTRY:
        return 2 if node.id != home else 99  # At home, everything is about the country.
    if node.country == home:
        return 4
    return 4 if node.population > 500_000 else 6 if node.population > 50_000 else 8


def _mentions(text: str, home: int) -> Iterator[Mention]:
    for sentence in _SENTENCE.finditer(text):
        yield from _Sentence(text, *sentence.span()).mentions(home)
    for run in _UNSPACED.finditer(text):
        start, end = run.span()
        while start < end:
            for stop in range(min(start + 7, end), start + 1, -1):
                if node := likeliest(_spelt(text[start:stop]), home):
                    yield Mention(start, stop, node, Evidence.PLACED)
                    start = stop - 1
                    break
            start += 1


class _Sentence:
    def __init__(self, text: str, start: int, end: int) -> None:
        self._text, self._words = text, list(_WORD.finditer(text, start, end))
        capitals = [word[0][0].isupper() for word in self._words[1:] if len(word[0]) > 3]
        self._headline = sum(capitals) > 0.8 * len(capitals)

    def mentions(self, home: int) -> Iterator[Mention]:
        first = 0
        while first < len(self._words):
            last, matches = self._name_at(first)
            if matches and self._gap(last) == ", ":
                wider_last, wider = self._name_at(last + 1)
                areas = {match.node.id for match in wider if match.node.level != CITY}
                inside = [
                    m for m in matches if m.node.level == CITY and areas & {*lineage_of(m.node)}
                ]
                if node := likeliest(inside, home):
                    yield Mention(*self._span(first, wider_last), node, Evidence.QUALIFIED)
                    last, matches = wider_last, []
            if node := likeliest(matches, home):
                yield Mention(*self._span(first, last), node, self._evidence(first, last))
            first = last + 1

    def _evidence(self, first: int, last: int) -> Evidence:
        before = self._words[first - 1][0] if self._gap(first - 1) == " " else ""
        after = self._words[last + 1][0] if self._gap(last) == " " else ""
        runs_on = after.isdecimal() or (after[:1].isupper() and not self._headline)
        if _LOCATIVE.fullmatch(before.lower()):
            return Evidence.PROPER_NOUN if runs_on else Evidence.PLACED
        if runs_on or self._gap(first - 1) == "-":
            return Evidence.PART_OF_A_NAME
        if _TOWARD.fullmatch(before.lower()):
            return Evidence.TOWARD
        if self._headline or first == 0:
            return Evidence.CAPITAL_ANYWAY
        return Evidence.SURNAME if before[:1].isupper() and first > 1 else Evidence.PROPER_NOUN

    def _name_at(self, first: int) -> tuple[int, list[Match]]:
        """The longest name that begins at a word, and its last word."""
        if first < len(self._words) and not self._words[first][0][0].islower():
            for last in reversed(range(first, min(first + _LONGEST, len(self._words)))):
                if self._words[last][0][0].islower():
                    continue
                if matches := _spelt(self._text[slice(*self._span(first, last))]):
                    return last, matches
        return first, []

    def _span(self, first: int, last: int) -> tuple[int, int]:
        return self._words[first].start(), self._words[last].end()

    def _gap(self, left: int) -> str | None:
        """What stands between a word and the next."""
        if 0 <= left < len(self._words) - 1:
            return self._text[self._words[left].end() : self._words[left + 1].start()]
        return None


@lru_cache(maxsize=20_000)
def _spelt(name: str) -> list[Match]:
    """Places with just this name, or with this name but for its accents."""
    spelling = name.casefold()
    return [
        match
        for match in gazetteer.named(name)
        if spelling in (match.spelling, anyascii(match.spelling))
        and spelling not in _DATES
        and (match.naming == Naming.OWN or (match.naming == Naming.OTHER and _known_abroad(match)))
    ]


def _known_abroad(match: Match) -> bool:
    """Only a large place is met under foreign names, and a short one is some other word."""
    return match.node.population > 500_000 and (
        len(match.spelling) > 4 or not match.spelling.isascii()
    )
