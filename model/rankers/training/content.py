"""Where the articles that a network is trained on get their content from."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dateline.console import progress
from dateline.settings import NO_ENCODER
from model.rankers.kind import TrainingData
from model.rankers.text import pin_encoder, text_vectors
from model.rankers.trained import Content, contents
from model.state.catalog import Profile

_AT_ONCE = 512


class ContentSource:
    """The publisher's own vectors if most articles bring one, else the text encoder."""

    def __init__(self, data: TrainingData, profiles: Sequence[Profile], words: bool) -> None:
        own = Counter(len(each.vector) // 2 for each in profiles if each.vector)
        self.own_width, brought = own.most_common(1)[0] if own else (0, 0)
        encodes = 2 * brought < sum(bool(each.text) for each in profiles)
        self.encoder = data.text_encoder if encodes else NO_ENCODER
        if self.encoder != NO_ENCODER:
            self.encoder = pin_encoder(data.settings.home, self.encoder)
        self.texts = text_vectors(data.settings.home, self.encoder, words)

    def of(self, profiles: Sequence[Profile]) -> Iterator[Content]:
        with progress("Encoding texts", len(profiles)) as advance:
            for start in range(0, len(profiles), _AT_ONCE):
                for each in contents(some := profiles[start : start + _AT_ONCE], self.texts):
                    fits = self.texts or (each is not None and len(each) == self.own_width)
                    yield each if fits else None
                advance(len(some))
