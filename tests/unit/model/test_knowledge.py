import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest

from dateline.errors import DatelineError
from model.knowledge import wikidata
from model.knowledge.triples import read_triples
from model.settings import load_settings


def test_both_file_layouts_give_the_same_triples(tmp_path):
    (tmp_path / "entity2id.txt").write_text("2\nQ1\t0\nSør Fron\t1\n")
    (tmp_path / "relation2id.txt").write_text("1\nP131\t0\n")
    (tmp_path / "train2id.txt").write_text("1\n0 1 0\n")
    (tmp_path / "triples.tsv").write_text("\ufeffQ1\tP131\tSør Fron\r\n\r\n")
    assert (
        read_triples(tmp_path)
        == read_triples(tmp_path / "triples.tsv")
        == [("Q1", "P131", "Sør Fron")]
    )
    (tmp_path / "triples.tsv").write_text("a\tb\tc\na,b,c\n")
    with pytest.raises(DatelineError, match="line 2"):
        read_triples(tmp_path / "triples.tsv")


@pytest.fixture
def service():
    """A stand-in for Wikidata's SPARQL service, which answers its first request with a 429."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            [query] = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())[
                "query"
            ]
            requests.append((query, self.headers["User-Agent"]))
            self.send_response(429 if len(requests) == 1 else 500 if '"Q500"' in query else 200)
            self.send_header("Retry-After", "0")
            if '"Q404"' in query:
                self.send_header("Content-Length", "100000")  # The reply is cut off.
            self.end_headers()
            rows = [
                {
                    "subject": subject,
                    "item": f"x/{item or 'Q7'}",
                    "relation": "x/P17",
                    "neighbour": "x/Q20",
                }
                for subject, item in re.findall(r'\("([^"]+)" (?:wd:(\w+)|"\d+")\)', query)
            ]
            bindings = [{name: {"value": value} for name, value in row.items()} for row in rows]
            self.wfile.write(json.dumps({"results": {"bindings": bindings}}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/sparql"
        yield (
            load_settings(
                knowledge={"wikidata_url": url, "wikidata_contact": "it@paper.test"}
            ).knowledge,
            requests,
        )
        server.shutdown()


def test_wikidata_is_asked_politely_once_and_only_about_ids(service, tmp_path, caplog):
    settings, requests = service
    subjects = ["geonames:5", '" } DROP', *(f"Q{n}" for n in range(1, 61))]
    triples = wikidata.neighbours(subjects, settings, tmp_path / "cache.json")
    assert {("geonames:5", "same as", "Q7"), ("Q7", "P17", "Q20"), ("Q60", "P17", "Q20")} <= set(
        triples
    )
    assert len(requests) == 3  # One refused, then fifty subjects and the rest.
    assert all("it@paper.test" in agent and "DROP" not in query for query, agent in requests)
    assert wikidata.neighbours([*subjects, "Q500"], settings, tmp_path / "cache.json") == triples
    assert (len(requests), "did not answer" in caplog.text) == (4, True)


def test_a_reply_that_is_cut_off_costs_only_its_neighbours(service, tmp_path, caplog):
    assert wikidata.neighbours(["Q404"], service[0], tmp_path / "cache.json") == []
    assert "did not answer" in caplog.text
