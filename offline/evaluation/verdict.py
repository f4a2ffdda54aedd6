"""An evaluation's answer, in words. It rests on the differences between rankers, case by case."""

from math import ceil

from offline.evaluation.metrics import TOP, estimate
from offline.evaluation.ranking import Outcome

HIT_RATE = f"hr@{TOP}"
AGAINST, NEW = "against", "new"
# Each baseline's name for an editor, and what it does.
SIMPLE_METHODS = {
    "popularity": ("Most read", "The same list for everybody."),
    "sequential-rules": ("Read next", "What others read right after this article."),
    "wide-rules": ("Read around", "What others read near the reader's last three articles."),
    "item-knn": ("Read together", "What others read in the same visit as this article."),
    "v-sknn": ("Similar visits", "What others read in visits like this one."),
    "gru4rec": ("A standard neural network", "GRU4Rec, which learns from the order of clicks."),
    "popularity-4h": ("Most read in 4 hours", "The same order for everybody."),
    "history-category": ("Favourite sections", "The categories that the reader has read most."),
}
_MIN_CASES, _MIN_READERS = 100, 30
_WORTH_KNOWING = 0.02  # A difference in the hit rate.


def label(name: str, names: list[str]) -> tuple[str, str]:
    """A row's name, and what it is."""
    if name == AGAINST:
        return "Your own recommender", "The lists that you gave with --against."
    if name in SIMPLE_METHODS:
        return SIMPLE_METHODS[name]
    kinds = {
        "current": ("in service", "The model that workers serve."),
        NEW: ("trained now", "A model of the days before these."),
    }
    kind, about = kinds.get(name, (name, "A model version that is not in service."))
    return "Dateline" if len(models_among(names)) == 1 else f"Dateline, {kind}", about


def models_among(names: list[str]) -> list[str]:
    return [name for name in names if name not in SIMPLE_METHODS and name != AGAINST]


def verdict(outcome: Outcome, days: int, protocol: str) -> str:
    rates = {name: float(each[HIT_RATE].to_numpy().mean()) for name, each in outcome.scores.items()}
    best = max((name for name in rates if name in SIMPLE_METHODS), key=rates.__getitem__)
    event = "A clicked article" if protocol == "impressions" else "The next article"
    if not (models := models_among(list(rates))):
        return (
            f"There is no model to judge, and --train makes one. {event} was among the best simple "
            f"method's ten {rates[best]:.0%} of the time."
        )
    model, readers = models[0], outcome.cases["user_id"]

    def lead_over(other: str) -> tuple[float, float]:
        return estimate(outcome.scores[model][HIT_RATE] - outcome.scores[other][HIT_RATE], readers)

    lead, margin = lead_over(best)
    others = f"{rates['popularity']:.0%} for most read"
    others += (
        ", the best simple method"
        if best == "popularity"
        else f" and {rates[best]:.0%} for the best simple method"
    )
    figures = f"{event} was among Dateline's ten {rates[model]:.0%} of the time, against {others}."
    few = len(readers) < _MIN_CASES or readers.n_unique() < _MIN_READERS
    if few or (abs(lead) <= margin and margin > _WORTH_KNOWING):
        needed = max(
            (margin / max(abs(lead), _WORTH_KNOWING)) ** 2 * 2, 4 * _MIN_CASES / len(readers)
        )
        enough = max(days + 1, ceil(days * needed))
        return f"Too few cases to tell; about {enough} days would do. {figures}"
    text = f"{figures} {_judgement(lead, margin, 'the best simple method')}"
    if AGAINST in rates:
        text += (
            f" Your own recommender had {rates[AGAINST]:.0%}, with the head start of being shown."
        )
        text += f" {_judgement(*lead_over(AGAINST), 'it')}"
    return text


def _judgement(lead: float, margin: float, other: str) -> str:
    if abs(lead) <= margin:
        return f"Dateline is level with {other}, to within {100 * (abs(lead) + margin):.1f} points."
    extent = "well beyond" if abs(lead) > 2 * margin else "beyond"
    return (
        f"That is {extent} chance."
        if lead > 0
        else f"Dateline did worse than {other}, and that is {extent} chance."
    )
