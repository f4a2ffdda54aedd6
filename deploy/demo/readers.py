"""The simulated newsroom at work: it publishes, and its readers read, through the gateway."""

import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import httpx
import msgspec
from rich.text import Text

from deploy.demo.newsroom import Newsroom, Record
from deploy.demo.site import on_the_site

_PAUSE = 0.4  # seconds between clicks
_PUBLISH_EVERY = 60  # seconds
_PRINTED, _IN_VIEW = 3, 5
_FOLLOWS_THE_LIST = 0.4


def simulate(newsroom: Newsroom, gateway: httpx.Client, site: str) -> Iterator[Text]:
    """Without end. Each step is a click and its list, for the terminal."""
    pick, published_at = random.Random(), time.monotonic()
    while True:
        if time.monotonic() > published_at + _PUBLISH_EVERY:
            published_at, story = time.monotonic(), newsroom.publish(datetime.now(UTC))
            body = msgspec.json.encode(on_the_site(story, site))
            gateway.put(f"/v1/articles/{story['article_id']}", content=body).raise_for_status()
        answer: Record = {"items": []}
        for click in newsroom.session(datetime.now(UTC)):
            if answer["items"] and pick.random() < _FOLLOWS_THE_LIST:
                chosen = pick.choice(answer["items"][:_IN_VIEW])
                click |= {"article_id": chosen["article_id"], "list_id": answer["event_id"]}
            started = time.monotonic()
            response = gateway.post("/v1/recommendations", json=click | {"placement": "read-next"})
            answer, waited = response.raise_for_status().json(), time.monotonic() - started
            if seen := [item["article_id"] for item in answer["items"][:_IN_VIEW]]:
                about = {name: answer[name] for name in ("user_id", "placement")}
                impression = {
                    "type": "impression",
                    "list_id": answer["event_id"],
                    "article_ids": seen,
                }
                gateway.post("/v1/events", json=impression | about).raise_for_status()
            yield _describe(click, newsroom, answer, waited)
            time.sleep(_PAUSE)


def _describe(click: Record, newsroom: Newsroom, answer: Record, waited: float) -> Text:
    town, articles = click["location"]["city"], {a["article_id"]: a for a in newsroom.articles}
    text = Text.assemble(
        (f"{click['user_id']} in {town}", "bold cyan"),
        f" read “{articles[click['article_id']]['title']}”\n",
        (f"  click {answer['session_length']}, {answer['model']}, {1000 * waited:.0f} ms\n", "dim"),
    )
    for item in answer["items"][:_PRINTED]:
        local = town in articles[item["article_id"]]["places"]
        line = f"  {item['score']:.2f} {'★' if local else ' '} {item['title']}\n"
        text.append(line, "green" if local else "")
    return text
