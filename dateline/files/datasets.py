"""Public data sets, in the layouts that their authors published."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from dateline.errors import DatelineError, UsageError
from dateline.files.sources import File
from dateline.files.tables import Rows
from dateline.records.clock import Clock
from dateline.records.decoding import (
    MAX_ARTICLE_BYTES,
    check_id,
    check_time,
    decode_article,
    decode_click,
    pack_vector,
    parse,
)
from dateline.records.events import Article, Click, Impression
from dateline.records.refusal import RefusedError, SkippedError
from dateline.records.times import to_datetime

GLOBO_FILES = ("clicks_hour_*.csv", "articles_metadata.csv", "categories.csv", "*.npy")
GLOBO_CLICKS = {
    "article_id": ["click_article_id"],
    "timestamp": ["click_timestamp"],
    "country": ["click_country"],
    "region": ["click_region"],
}
GLOBO_CONTEXT = {
    "context.device": "click_deviceGroup",
    "context.os": "click_os",
    "context.referrer": "click_referrer_type",
}
GLOBO_ARTICLES = {"category": "category_id", "published_at": "created_at_ts"}
ADRESSA_FILES = ("20" + "[0-9]" * 6, "*.jsonl", "*.json")
MIND_FILES = ("news.tsv", "behaviors.tsv")
MAX_SHOWN = 500

_AMERICAN = Clock(day_first=False)
_LABELLED = re.compile(r"(.+)-([01])")


def globo_articles(parts: list[Article], embeddings: list[File]) -> Iterator[Article]:
    """Join what the metadata, the categories and the embeddings each say of an article."""
    articles: dict[str, Article] = {}
    for part in parts:
        said = {name: value for name, value in msgspec.structs.asdict(part).items() if value}
        articles[part.article_id] = msgspec.structs.replace(
            articles.get(part.article_id, part), **said
        )
    vectors = _matrix(embeddings[-1]) if embeddings else None
    if embeddings and not articles:
        raise UsageError(f"import {embeddings[-1].path} together with articles_metadata.csv")
    for article_id, article in articles.items():
        if vectors is not None:
            if not (article_id.isdecimal() and int(article_id) < len(vectors)):
                raise DatelineError(f"{embeddings[-1].path} has no row for article {article_id}")
            article = msgspec.structs.replace(article, vector=pack_vector(vectors[int(article_id)]))
        yield article


def _matrix(file: File) -> np.ndarray:
    with file.binary() as content:
        try:
            vectors = np.load(content, allow_pickle=False)
        except ValueError as error:
            raise DatelineError(f"{file.path} cannot be read: {error}") from None
    if vectors.ndim != 2 or vectors.dtype.kind != "f" or not np.isfinite(vectors).all():
        raise DatelineError(f"{file.path} must hold a row of finite numbers for each article")
    return np.asarray(vectors)


class _Group(Struct):
    group: str = ""
    weight: float = 0


class _Topic(Struct):
    item: str = ""
    groups: list[_Group] = []


class _Profile(Struct):
    profile: list[_Topic] | None = None

    def items(self, *groups: str) -> list[str]:
        """The weightiest first."""
        found = [
            (-each.weight, topic.item)
            for topic in self.profile or ()
            for each in topic.groups
            if each.group in groups
        ]
        return [item for _, item in sorted(found)]


class Adressa:
    """Each article view repeats its article, which is passed on when it has changed."""

    def __init__(self) -> None:
        self._latest: dict[str, Article] = {}

    def records(self, row: bytes) -> list[Click | Article]:
        event = parse(row, dict, MAX_ARTICLE_BYTES)
        if "userId" in event and not event.get("id"):
            raise SkippedError
        names = {"user_id": "userId", "article_id": "id", "event_id": "eventId"}
        click = decode_click(_pick(event, **names, timestamp="time") | {"location": event})
        profile = parse(event, _Profile, MAX_ARTICLE_BYTES)
        about = _pick(event, title="title", category="category1", published_at="publishtime")
        about["url"] = event.get("canonicalUrl")
        about["places"] = profile.items("location")
        about["entities"] = profile.items("person", "entity", "company")
        article = decode_article(about | {"article_id": click.article_id})
        known = self._latest.get(click.article_id)
        if known == article or (known and not article.title):
            return [click]
        self._latest[click.article_id] = article
        return [article, click]


def _pick(event: Mapping[str, Any], **names: str) -> dict[str, Any]:
    return {field: event.get(name) for field, name in names.items()}


class _Entity(Struct):
    WikidataId: str


def mind_rows(file: File) -> Rows:
    """Tabs part the cells, and quotation marks mean nothing."""
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            yield number, line.rstrip("\r\n").split("\t")


def mind_records(cells: list[str]) -> list[Click | Article | Impression]:
    if len(cells) == 8:
        article_id, section, category, title, text, url, *listings = cells
        named = (parse(each.encode() or b"[]", list[_Entity], 10**6) for each in listings)
        entities = list(dict.fromkeys(entity.WikidataId for some in named for entity in some))
        about = {"title": title, "text": text, "url": url, "entities": entities}
        about["category"] = "/".join(filter(None, (section, category)))
        return [decode_article(about | {"article_id": article_id})]
    if len(cells) != 5:
        reason = f"the row has {len(cells)} cells, where MIND's news have 8 and its behaviors 5"
        raise RefusedError("invalid_row", reason)
    number, user_id, time, history, listing = cells
    labelled = [_LABELLED.fullmatch(each) for each in listing.split()]
    if not (0 < len(labelled) <= MAX_SHOWN and all(labelled)):
        reason = f"an impression needs 1 to {MAX_SHOWN} articles, each with -0 or -1"
        raise RefusedError("invalid_field", reason)
    if (moment := check_time(time, "the time", _AMERICAN)) is None:
        raise RefusedError("missing_field", "the time is missing")
    shown = tuple(dict.fromkeys(found[1] for found in labelled if found))
    clicked = tuple(dict.fromkeys(found[1] for found in labelled if found and found[2] == "1"))
    ids = check_id(user_id, "the user"), check_id(number, "the impression's id")
    click = {"user_id": user_id, "timestamp": to_datetime(moment), "list_id": ids[1]}
    return [
        Impression(*ids, moment, tuple(history.split()), shown, clicked),
        *(decode_click(click | {"article_id": article_id}) for article_id in clicked),
    ]
