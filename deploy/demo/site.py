"""A small news site: a front page, and a page for each story. The widget does the rest."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from jinja2 import Template

from dateline.records.events import fingerprint
from deploy.demo.newsroom import TOWNS, Newsroom, Record

_PAGE = Template(files("deploy.demo").joinpath("page.html").read_text("utf-8"), autoescape=True)
_IMAGE = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 90 60">
<path d="M0 0h90v60H0z" fill="hsl({hue} 45% 80%)"/><circle cx="66" cy="24" r="6" fill="#fff"/>
<path d="M0 44l24-20 20 16 14-9 32 17v12H0z" fill="hsl({hue} 35% 42%)"/></svg>"""


def on_the_site(article: Record, site: str) -> Record:
    image = f"{site}/images/{article['category']}.svg"
    return article | {"url": f"{site}/news/{article['article_id']}", "image": image}


@contextmanager
def news_site(newsroom: Newsroom, gateway: str, port: int) -> Iterator[str]:
    """Serve it on loopback, and yield its address."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            folder, _, name = urlsplit(self.path).path.rstrip("/").rpartition("/")
            if folder == "/images":
                return self._send("image/svg+xml", _IMAGE.format(hue=fingerprint(name, 4) % 360))
            named = (each for each in newsroom.articles if each["article_id"] == name)
            article = next(named, None) if folder == "/news" else None
            if name and not article:
                return self.send_error(404)
            page = _PAGE.render(
                article=article, url=f"{site}/news/{name}", towns=TOWNS, gateway=gateway
            )
            return self._send("text/html", page)

        def log_message(self, format: str, *args: Any) -> None:
            pass

        def _send(self, kind: str, content: str) -> None:
            self.send_response(200)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.end_headers()
            self.wfile.write(content.encode())

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        site = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()
