"""A small and a huge simulated site: the starts, the widget's first list, and the feed."""

import shutil
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from statistics import median
from threading import Thread
from xml.sax.saxutils import escape

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.commands import timed
from benchmarks.data import Data
from benchmarks.rig import Rig, empty_rig, encoded
from deploy.demo.newsroom import Newsroom, Record
from deploy.demo.site import news_site, on_the_site
from deploy.local import Worker, wait_for
from deploy.processes import free_port

_SIZES = (500, 50), (500_000, 5000)  # Articles on the topic, and in the feed.
_VIEWS = 15
_FIRST_LINK = """() => new Promise(done => (function look() {
    const list = document.querySelector("dateline-list")
    if ((list?.shadowRoot ?? list)?.querySelector("a")) done(performance.now())
    else requestAnimationFrame(look)
})())"""


def run(data: Data) -> None:
    for articles, entries in _SIZES:
        print(f"  {articles:,} articles", flush=True)
        now, port = datetime.now(UTC), free_port()
        newsroom = Newsroom(now - (articles - 1) * timedelta(minutes=15), now)
        with empty_rig(data) as rig, news_site(newsroom, f"http://127.0.0.1:{port}", 0) as site:
            stories = [on_the_site(each, site) for each in newsroom.articles]
            newsroom.articles.reverse()  # The site looks for a story from the start.
            rig.send("articles", encoded((each["article_id"], each) for each in stories))
            _until_ready("worker", rig.dateline.worker)
            _until_ready("gateway", partial(rig.dateline.gateway, port=port, gateway__origins=site))
            _first_lists(each["url"] for each in stories[-_VIEWS:])
            _feed(rig, stories[-entries:])


def _until_ready(name: str, start: Callable[[], Worker]) -> None:
    started, running = time.monotonic(), start()
    wait_for(lambda: running.get("/readyz"), name, 900)
    memory = psutil.Process(running.process.pid).memory_info().rss / 1e9
    print(f"  {name + ', until ready':24} {time.monotonic() - started:6.1f} s, {memory:.2f} GB")


def _first_lists(urls: Iterable[str]) -> None:
    """From the start of the navigation."""
    with sync_playwright() as driver:
        page, waits = (
            driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(),
            [],
        )
        for url in urls:
            page.goto(url, wait_until="commit")
            waits.append(page.evaluate(_FIRST_LINK))
    print(f"  {'the widget shows links':24} {median(waits):6.0f} ms; {waits[0]:.0f} the first time")


def _feed(rig: Rig, stories: list[Record]) -> None:
    items = "".join(
        f"<item><guid isPermaLink='false'>{each['article_id']}</guid><link>{each['url']}</link>"
        f"<title>{escape(each['title'])}, updated</title>"
        f"<pubDate>{format_datetime(each['published_at'])}</pubDate></item>"
        for each in stories
    )
    (folder := rig.dateline.folder / "www").mkdir()
    (folder / "feed.xml").write_text(f"<rss version='2.0'><channel>{items}</channel></rss>")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/feed.xml"
        timed(rig.dateline, f"a feed of {len(stories):,}", "streams", "feed", url, "--once")
