"""The one list of signals.

A stored model picks its signals by name, and was trained on their meanings. So a signal is never
renamed or redefined: add another.
"""

from collections.abc import Callable

import numpy as np

from model.compiled import compiled
from model.retrieval.query import Query

Signal = Callable[[Query, np.ndarray], None]

SIGNALS: dict[str, Signal] = {}


def signal(function: Signal) -> int:
    """Register a function that writes a positive number for each candidate into `out`, all zeros.

    Its name then stands for its row of `query.signals`, which the signals after it may read.
    """
    SIGNALS[function.__name__] = compiled(function)
    return len(SIGNALS) - 1
