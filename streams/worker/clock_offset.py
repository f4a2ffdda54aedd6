"""Notices when clicks are steadily dated before or after their arrival."""

import logging
from collections import deque
from collections.abc import Sequence
from statistics import median

from dateline.records.events import Click
from dateline.records.times import MINUTE, SECOND
from streams.worker import metrics

log = logging.getLogger(__name__)

_NOTABLE = 5 * MINUTE  # The alert DatelineClocksDisagree has the same.
_SAMPLES, _ENOUGH = 51, 5
_OF_A_BATCH = 8


class ClockOffset:
    def __init__(self) -> None:
        self._offsets: deque[int] = deque(maxlen=_SAMPLES)
        self._told = False

    def observe(self, clicks: Sequence[Click], present: int) -> None:
        for click in clicks[-_OF_A_BATCH:]:
            self._offsets.append(click.timestamp - min(click.received_at or present, present))

    def report(self) -> None:
        if len(self._offsets) < _ENOUGH:
            return
        offset = median(self._offsets)
        metrics.CLOCK_OFFSET.set(offset / SECOND)
        if (notable := abs(offset) > _NOTABLE) and not self._told:
            hours, minutes = divmod(round(abs(offset) / MINUTE), 60)
            log.warning(
                "Clicks are dated %d hours %d minutes %s their arrival in Kafka. Unless this is an "
                "old log, mend the tracker's clock, or give its zone as `timezone` under [clicks].",
                *(hours, minutes, "ahead of" if offset > 0 else "behind"),
                extra={"offset_seconds": round(offset / SECOND)},
            )
        self._told = notable
