"""A town includes its districts, and a region its former names."""

import pytest

from dateline.records.decoding import decode_control
from dateline.records.log import Stamp
from tests.support.records import article, click
from tests.support.run import Run


def in_norway(**names):
    return {"country": "no", **names}


@pytest.mark.parametrize(
    ("place", "reader", "reached"),
    [
        *(
            ("Trondheim", in_norway(city=city, region="sor-trondelag"), True)
            for city in ("heimdal", "tiller", "ranheim", "flataasen", "klaebu")
        ),
        ("Trondheim", in_norway(city="melhus"), False),
        ("Bergen", in_norway(city="nesttun", region="hordaland"), True),
        ("Heimdal", "heimdal", True),
        ("Heimdal", in_norway(city="ranheim"), False),
        ("Sør-Trøndelag", in_norway(city="smabygda", region="sor-trondelag"), True),
        ("Sør-Trøndelag", in_norway(region="hordaland"), False),
        ("fjellet", "Oppdal", True),
        ("Fjellet", "Trondheim", False),
    ],
)
def test_whom_a_pin_reaches(place, reader, reached):
    run = Run(article("a", 0), home_country="NO", areas={"Fjellet": ["Røros", "Oppdal"]})
    pin = decode_control({"action": "pin", "article_id": "a", "place": place}, Stamp(1))
    run.engine.editorial_rules.apply(pin)
    [answer] = run.answers(click("u", "front", 1, location=reader))
    assert (answer.items[0].reason == "editors_pick") == reached


def test_a_towns_news_is_local_in_its_districts_and_an_areas_in_its_towns():
    articles = [article(place, 0, places=[place]) for place in ("Trondheim", "Ranheim", "Fjellet")]
    run = Run(*articles, home_country="NO", areas={"Fjellet": ["Røros", "Oppdal"]})
    for town, local in (("heimdal", {"Trondheim", "Ranheim"}), ("Røros", {"Fjellet"})):
        about = run.signals("ABOUT_HERE", click(town, "front", 1, location=town))
        assert {name for name, level in about.items() if level == 4} == local
