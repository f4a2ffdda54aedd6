"""What a worker shows at /metrics. Most are updated once for each batch, not for each click."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Info, disable_created_metrics
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from dateline.records.refusal import CODES

disable_created_metrics()

_BOUNDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class _Latency(Collector):
    """A histogram that takes a whole batch at once."""

    def __init__(self) -> None:
        self._bounds = [*_BOUNDS, 60]
        self._state = [0] * (len(self._bounds) + 1), 0.0
        REGISTRY.register(self)

    def observe(self, seconds: list[float]) -> None:
        counts, total = self._state[0].copy(), self._state[1]  # Another thread reads the state.
        for each in seconds:
            counts[bisect_left(self._bounds, each)] += 1
        self._state = counts, total + sum(seconds)

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._state
        bounds = [*(str(float(each)) for each in self._bounds), "+Inf"]
        yield HistogramMetricFamily(
            "dateline_click_to_list_seconds",
            "From a click's Kafka timestamp until the brokers have its list.",
            list(zip(bounds, accumulate(counts), strict=True)),
            total,
        )


ANSWERED = Counter("dateline_recommendations", "Recommendations published.")
FORWARDED = Counter("dateline_forwarded_clicks", "Clicks sent on to their reader's partition.")
SKIPPED = Counter("dateline_skipped_records", "Records that a `where` setting left out.")
DEAD_LETTERS = Counter("dateline_dead_letters", "Records refused.", ["code"])
FALLBACKS = Counter("dateline_fallbacks", "Lists that were not the model's in full.", ["reason"])
LATENCY = _Latency()
BATCH_SECONDS = Histogram(
    "dateline_batch_seconds", "From taking a batch to having published its lists.", buckets=_BOUNDS
)
LAG = Gauge("dateline_consumer_lag_records", "Records waiting in this worker's partitions.")
LOST = Counter("dateline_lost_records", "Records that Kafka dropped before they were read.")
REMADE_TOPICS = Counter("dateline_remade_topics", "Topics that were deleted and made again.")
CLOCK_OFFSET = Gauge("dateline_click_clock_offset_seconds", "Clicks' dates, less their arrival.")
CONFLICTS = Counter("dateline_table_conflicts", "Times that another worker had written first.")
PARTITIONS = Gauge("dateline_partitions", "Partitions of the readers table held.")
READY = Gauge("dateline_ready", "1 while /readyz answers 200.")

SIGNAL_CLICKS = Gauge("dateline_signal_clicks", "Clicks in the signals, from all workers.")
SNAPSHOTS = Counter("dateline_snapshots", "Snapshots of the shared state that were written.")
POOL = Gauge("dateline_pool_articles", "Articles that could be offered.")
OPEN_SESSIONS = Gauge("dateline_open_sessions", "Sessions that this worker answered lately.")
EDGES = Gauge("dateline_session_edges", "Edges from those sessions to others.")
NEXT_CLICKS = Counter("dateline_next_clicks", "Clicks that followed a list.", ["arm"])
HITS = Counter("dateline_hits", "Those of them that were on it.", ["arm"])
_ON_A_LIST = ["placement", "arm", "position"]
IMPRESSIONS = Counter("dateline_impressions", "Articles that readers saw on lists.", _ON_A_LIST)
LIST_CLICKS = Counter("dateline_list_clicks", "Those of them that they clicked.", _ON_A_LIST)

MODEL = Info("dateline_model", "The model that is answering.")
MODEL_PUBLISHED = Gauge("dateline_model_published_timestamp_seconds", "When; 0 with no model.")
MODEL_FAILURES = Counter("dateline_model_load_failures", "Failed attempts to load a model.")
MODEL_OUTDATED = Gauge("dateline_model_outdated", "1 while a wanted model cannot be loaded.")
RETRAIN = Gauge("dateline_last_retrain_result", "1 for how the last retrain ended.", ["result"])
RETRAIN_ENDED = Gauge("dateline_last_retrain_timestamp_seconds", "When; 0 if there has been none.")

# A series that first appears at 1 has no increase to alert on.
for _code in CODES:
    DEAD_LETTERS.labels(_code)
for _reason in ("no_model", "bot", "older_articles", "short_list"):
    FALLBACKS.labels(_reason)
