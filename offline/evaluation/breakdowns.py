"""The cases, grouped by session length, the next article's age and place; or by history."""

import polars as pl

from offline.evaluation.ranking import Outcome

_PLACES = 8


def breakdowns(outcome: Outcome) -> dict[str, dict[str, Outcome]]:
    groupings = _of_impressions() if "history" in outcome.cases else _of_clicks(outcome)
    return {
        title: {
            name: part
            for name, rule in groups.items()
            if (part := outcome.where(rule)).cases.height
        }
        for title, groups in groupings.items()
    }


def _of_impressions() -> dict[str, dict[str, pl.Expr]]:
    read = pl.col("history")
    groups = {"none": read == 0, "1 to 9": read.is_between(1, 9)}
    return {"history": groups | {"10 to 49": read.is_between(10, 49), "50 or more": read >= 50}}


def _of_clicks(outcome: Outcome) -> dict[str, dict[str, pl.Expr]]:
    length, hours = pl.col("session_length"), pl.col("age") / 3600
    named = (pl.col(level).replace("", None) for level in ("region", "city", "country"))
    place = pl.coalesce(*named, pl.lit("unknown"))
    sizes = outcome.cases.group_by(place=place).len().sort("len", "place", descending=[True, False])
    largest = sizes["place"][:_PLACES].to_list()
    return {
        "session length": {
            "1": length == 1,
            "2": length == 2,
            "3 to 4": length.is_between(3, 4),
            "5 or more": length >= 5,
        },
        "article age": {
            "under 1 h": hours < 1,
            "1 to 5 h": hours.is_between(1, 5, closed="left"),
            "5 to 12 h": hours.is_between(5, 12, closed="left"),
            "12 h or more": hours >= 12,
        },
        "place": {name: place == name for name in largest} | {"all others": ~place.is_in(largest)},
    }
