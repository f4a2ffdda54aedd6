"""Named spots on a page, each with its own filters and ranking."""

import pytest

from dateline.errors import UsageError
from dateline.records.decoding import decode_control
from dateline.records.log import Stamp
from tests.support.records import article, click
from tests.support.run import Run

PLACEMENTS = {
    "latest": {"ranker": "newest", "items": 3},
    "here": {"ranker": "most-read-nearby", "items": 2},
    "sport": {"categories": ["Sport"], "avoid_tags": ["paid"]},
    "fresh": {"max_age_hours": 1.5},
    "related": {"items": 1},
}


@pytest.fixture
def run():
    run = Run(
        article("wolves", -600, title="Wolves kill sheep", category="nature"),
        article("hunt", -500, title="Farmers hunt wolves", category="politics"),
        article("final", -60, title="Cup final", category="sport/football"),
        article("skis", -30, title="New skis", category="sport", tags=["paid"]),
        article("storm", -10, title="Storm warning", category="weather"),
        *(article(f"old{n}", -900, title=f"Notice {n}") for n in range(20)),
        placements=PLACEMENTS,
    )
    reads = {("final", "Oslo"): 9, ("wolves", "Oslo"): 5, ("skis", "Voss"): 3, ("hunt", "Voss"): 2}
    for (name, town), count in reads.items():
        run.answers(*(click(f"{name}{n}", name, 0, location=town) for n in range(count)))
    return run


def asking(placement, user=None, article=None, **fields):
    return click(user, article, 1, type="Request", placement=placement, **fields)


def test_each_placement_has_its_own_list(run):
    assert run.offered(asking("most-read"))[:4] == ["final", "wolves", "skis", "hunt"]
    assert run.offered(asking("latest")) == ["storm", "skis", "final"]
    assert run.offered(asking("latest", limit=1)) == ["storm"]
    assert run.offered(asking("here", location="Voss")) == ["skis", "hunt"]
    assert run.offered(asking("related", article="wolves")) == ["hunt"]
    assert run.offered(asking("sport")) == ["final"]
    assert set(run.offered(asking("fresh"))) == {"final", "skis", "storm"}
    [answer] = run.answers(asking("latest"))
    assert (answer.placement, answer.model, answer.user_id) == ("latest", "newest", "")


def test_a_pin_does_not_make_a_story_the_most_read_and_a_withdrawal_holds_everywhere(run):
    for action, name in (("pin", "storm"), ("withdraw", "final")):
        run.engine.editorial_rules.apply(
            decode_control({"action": action, "article_id": name}, Stamp(1))
        )
    assert run.offered(asking("front-page"))[0] == "storm"
    assert run.offered(asking("most-read"))[0] == "wolves"


def test_a_request_that_names_no_place_gets_the_readers_last(run):
    run.answers(click("ada", "storm", 0, location="Oslo"), click("ada", "old1", 1, location="Voss"))
    assert run.offered(asking("here", "ada")) == ["skis", "hunt"]
    assert run.offered(asking("here", "ada", location="Oslo")) == ["final", "wolves"]


def test_an_unknown_placement_is_answered_and_named_in_the_log(run, caplog):
    assert len(run.offered(asking("sidbar"), asking("sidbar"))) == 10
    assert caplog.text.count("'sidbar' is not in the settings") == 1


def test_a_mistyped_setting_of_a_placement_is_named():
    with pytest.raises(UsageError, match=r"placements\.x\.rankr: .* Is it ranker"):
        Run(placements={"x": {"rankr": "newest"}})
