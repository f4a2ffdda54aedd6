"""What the state says about each candidate. Importing a module here registers its signals."""

from model.compiled import in_turn
from model.signals import (  # noqa: F401
    affinity,
    audience,
    fit,
    impressions,
    popularity,
    recency,
    sequence,
    wide_rules,
)
from model.signals.registry import SIGNALS

SIGNAL_NAMES = tuple(SIGNALS)
compute_signals = in_turn(list(SIGNALS.values()))
