"""An engine with no Kafka."""

from model.engine.engine import Engine
from model.rankers.baselines import SEQUENTIAL_RULES
from model.settings import load_settings
from model.signals import SIGNAL_NAMES


class Run:
    def __init__(self, *articles, **options):
        self.engine = Engine(load_settings(**{"max_articles": 2000, "max_places": 2000} | options))
        self.readers = {}
        for each in articles:
            self.engine.catalog.announce(each)

    def answers(self, *clicks, ranker=SEQUENTIAL_RULES):
        return self.engine.recommend(clicks, self.readers, ranker)

    def offered(self, *clicks, ranker=SEQUENTIAL_RULES):
        return [item.article_id for item in self.answers(*clicks, ranker=ranker)[-1].items]

    def signals(self, signal, *clicks):
        batch = self.engine.step(clicks, self.readers).batch
        ids = self.engine.catalog.ids(batch.candidates[-1])
        return {
            a: value
            for a, value in zip(ids, batch.signals[-1, SIGNAL_NAMES.index(signal)], strict=True)
            if a
        }

    def described(self, clicks):
        """The ranking batch with ids for rows, which depend on the batching."""
        batch, ids = self.engine.step(clicks, self.readers).batch, self.engine.catalog.ids
        nodes = (batch.session, batch.neighbours, batch.candidates)
        parts = (*map(ids, nodes), *(each & 1 for each in nodes), batch.signals)
        return [[part.tolist() for part in query] for query in zip(*parts, strict=True)]
