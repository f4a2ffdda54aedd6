"""The one-hop Wikidata neighbours of places and entities, from its SPARQL service.

As Wikimedia's policy asks, requests go one at a time, carry a User-Agent that names the tool and
its operator, and wait out a 429. Each subject is asked about once: answers are kept on disk.
"""

import http.client
import json
import logging
import re
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from dateline.console import progress
from dateline.settings import KnowledgeSettings
from dateline.storage import atomically
from model.knowledge.triples import Triple

log = logging.getLogger(__name__)

# Only these go into a query, so that no article's text can change what it asks.
_ITEM = re.compile(r"Q[1-9][0-9]{0,11}")
_PLACE = re.compile(r"geonames:([0-9]{1,10})")
_AT_ONCE = 50
_TRIES = 3
_LONGEST_WAIT = 300  # seconds
_QUERY = """SELECT ?subject ?item ?relation ?neighbour WHERE {{
  {{ VALUES (?subject ?item) {{ {items} }} }}
  UNION {{ VALUES (?subject ?number) {{ {places} }} ?item wdt:P1566 ?number . }}
  ?item ?relation ?neighbour .
  FILTER(STRSTARTS(STR(?relation), STR(wdt:)) && STRSTARTS(STR(?neighbour), STR(wd:Q)))
}}"""


def neighbours(subjects: Iterable[str], settings: KnowledgeSettings, cache: Path) -> list[Triple]:
    """If the service fails, what is known so far is used, and the next run asks for the rest."""
    known: dict[str, list[list[str]]] = json.loads(cache.read_bytes()) if cache.exists() else {}
    wanted = sorted({s for s in subjects if _ITEM.fullmatch(s) or _PLACE.fullmatch(s)})
    if missing := [subject for subject in wanted if subject not in known]:
        try:
            with progress("Asking Wikidata", len(missing)) as advance:
                for start in range(0, len(missing), _AT_ONCE):
                    some = missing[start : start + _AT_ONCE]
                    known |= _ask(some, settings)
                    advance(len(some))
        except (OSError, http.client.HTTPException, ValueError, KeyError, TypeError) as error:
            log.warning("Wikidata did not answer, so the graph lacks some neighbours: %s", error)
        finally:
            with atomically(cache) as draft:
                draft.write_text(json.dumps(known))
    return [(h, r, t) for subject in wanted for h, r, t in known.get(subject, ())]


def _ask(subjects: list[str], settings: KnowledgeSettings) -> dict[str, list[list[str]]]:
    query = _QUERY.format(
        items=" ".join(f'("{s}" wd:{s})' for s in subjects if _ITEM.fullmatch(s)),
        places=" ".join(f'("{m[0]}" "{m[1]}")' for m in map(_PLACE.fullmatch, subjects) if m),
    )
    found: dict[str, set[Triple]] = {subject: set() for subject in subjects}
    for row in json.loads(_post(query, settings))["results"]["bindings"]:
        subject, item, relation, neighbour = (
            row[name]["value"].rpartition("/")[2]
            for name in ("subject", "item", "relation", "neighbour")
        )
        found[subject].add((item, relation, neighbour))
        if item != subject:
            found[subject].add((subject, "same as", item))
    return {subject: sorted(map(list, triples)) for subject, triples in found.items()}


def _post(query: str, settings: KnowledgeSettings) -> bytes:
    headers = {
        "User-Agent": f"Dateline-bot/{version('dateline')} ({settings.wikidata_contact})",
        "Accept": "application/sparql-results+json",
    }
    body = urllib.parse.urlencode({"query": query}).encode()
    request = urllib.request.Request(settings.wikidata_url, body, headers)
    tries = 1
    while True:
        try:
            with urllib.request.urlopen(request, timeout=70) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            wait = int(error.headers.get("Retry-After", 60))
            if error.code != 429 or tries == _TRIES or wait > _LONGEST_WAIT:
                raise
            tries += 1
            time.sleep(wait)
