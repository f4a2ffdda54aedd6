import pytest

from dateline import gazetteer
from dateline.records.events import Place
from model.places.keys import article_places
from model.places.locations import country_id, locate
from model.places.mentions import find_places
from tests.support.records import click


def named(place, home=""):
    nodes = locate(place, country_id(home))
    return [getattr(gazetteer.get(node), "name", "?") if node else "" for node in nodes]


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        (Place("no", "nord-trondelag", "stjordal"), ["Norway", "Trøndelag", "Stjørdal"]),
        (Place("NOR", "", "kloefta"), ["Norway", "Akershus", "Kløfta"]),
        (Place("Norge", "", "kristiansund n"), ["Norway", "Møre og Romsdal", "Kristiansund"]),
        (Place("NO", "NO-50"), ["Norway", "Trøndelag", ""]),
        (Place("NO", "sor-trondelag", "smabygda"), ["Norway", "Trøndelag", "?"]),
        (Place("US", "TX", "Paris"), ["United States", "Texas", "Paris"]),
        (Place(city="Paris, Texas"), ["United States", "Texas", "Paris"]),
        (Place(city="Paris"), ["France", "Île-de-France", "Paris"]),
        (Place(city="München"), ["Germany", "Bavaria", "Munich"]),
        (Place("MN"), ["Mongolia", "", ""]),
        (Place("NA"), ["Namibia", "", ""]),
        (Place("1", "20"), ["?", "?", ""]),
        (Place(), ["", "", ""]),
    ],
)
def test_a_readers_location(place, expected):
    assert named(place) == expected


def test_the_home_country_settles_ties():
    assert named(Place(city="Birmingham"))[0] == "United Kingdom"
    assert named(Place(city="Birmingham"), home="US")[:2] == ["United States", "Alabama"]
    assert named(Place(city="Rognes"), home="NO") == ["", "", "?"]  # Not the village in France.


def test_coordinates_become_the_town_and_are_not_kept():
    assert click("u", "a", location={"lat": 59.92, "lon": 10.77}).place == Place(
        "Norway", "Oslo", "Oslo"
    )
    assert click("u", "a", location={"lat": 0, "lon": 0, "country": "NO"}).place == Place("NO")


@pytest.mark.parametrize(
    ("text", "home", "expected"),
    [
        ("Ski og sand til salgs. Time etter time i kø.", "NO", []),
        ("Brann i Ski\nTo biler fra Trondheim kjørte til Trondheim.", "NO", ["Ski", "Trondheim"]),
        ("Reading is good for you. Nice work, said Michael Jordan.", "GB", []),
        ("Floods in Reading", "GB", ["Reading"]),
        ("Time To Buy: Dallas Cowboys Sign Lamar Jackson", "US", []),
        ("Prices fell in August, and the Boston Celtics lost.", "US", []),
        ("Stau in München", "DE", ["Munich"]),
        ("Пожар в Новосибирск", "RU", ["Novosibirsk"]),
        ("横浜市で火事", "JP", ["Yokohama"]),
        ("Nye valg i Tyskland", "NO", ["Germany"]),
    ],
)
def test_places_in_text(text, home, expected):
    assert sorted(node.name for node in find_places(text, country_id(home))) == expected


def test_paris_texas_is_not_paris_france():
    [texas], [france] = (
        find_places(text, 0) for text in ("A fire in Paris, Texas", "A fire in Paris")
    )
    assert (texas.country, france.country) == (country_id("US"), country_id("FR"))


def test_the_publishers_places_come_first_and_meet_the_readers():
    home = country_id("NO")
    _, region, town = locate(Place("no", "", "roeros"), home)
    assert article_places(("Røros",), "Brann i Bergen", home) == (town, region)
    assert article_places((), "Brann i Røros", home) == (town, region)
    assert article_places(("Småbygda",), "", home) == locate(Place("no", "", "smaabygda"), home)[2:]
