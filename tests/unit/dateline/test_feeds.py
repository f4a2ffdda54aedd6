"""RSS, Atom and news sitemaps as files."""

import pytest

from dateline.errors import DatelineError
from dateline.files.formats import Format
from dateline.files.import_report import ImportReport
from dateline.files.reading import read_records
from dateline.records.times import to_datetime
from dateline.settings import LayoutSettings
from tests.support.feeds import SITEMAP, rss

MORE = """<pubDate>Sat, 02 Jan 2027 09:30:00 +0100</pubDate><category>weather</category>
<category>roads</category><enclosure url="https://avis.example/0.mp3" type="audio/mpeg"/>
<enclosure url="https://avis.example/0.jpg" type="image/jpeg"/>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>guid-0</id>
<title type="html">&lt;b&gt;Storm&lt;/b&gt;</title><updated>2027-01-02T08:30:00Z</updated>
<link href="https://avis.example/0.html#top"/><category term="weather"/><category term="roads"/>
<link rel="enclosure" type="image/jpeg" href="https://avis.example/0.jpg"/></entry></feed>"""


def read(tmp_path, content, kind=Format.ARTICLES):
    (tmp_path / "feed").write_bytes(content)
    return list(read_records([tmp_path / "feed"], kind, LayoutSettings(), ImportReport()))


@pytest.mark.parametrize("kind", [Format.ARTICLES, Format.CLICKS])
@pytest.mark.parametrize(
    "feed", [rss("Storm", more=MORE), ATOM, SITEMAP], ids=["rss", "atom", "map"]
)
def test_each_kind_gives_the_same_article(tmp_path, feed, kind):
    [article] = read(tmp_path, feed.encode("utf-8-sig"), kind)
    assert article.article_id == (article.url if feed is SITEMAP else "guid-0")
    assert (article.title, article.tags) == ("Storm", ("weather", "roads"))
    assert (article.url, article.image) == (
        "https://avis.example/0.html",
        "https://avis.example/0.jpg",
    )
    assert f"{to_datetime(article.published_at):%F %R}" == "2027-01-02 08:30"


def test_a_stray_ampersand_and_a_declared_encoding_are_read(tmp_path):
    feed = rss("Tromsø & Bodø").replace('"1.0"', '"1.0" encoding="ISO-8859-1"')
    assert read(tmp_path, feed.encode("latin-1"))[0].title == "Tromsø & Bodø"


def test_an_entity_that_names_a_file_is_not_read(tmp_path):
    (tmp_path / "secret").write_text("secret")
    doctype = f'?><!DOCTYPE x [<!ENTITY e SYSTEM "file://{tmp_path}/secret">]>'
    assert "secret" not in read(tmp_path, rss("&e;").replace("?>", doctype).encode())[0].title
    with pytest.raises(DatelineError, match="not XML"):
        read(tmp_path, SITEMAP.replace("Storm", "&e;").replace("?>", doctype).encode())
