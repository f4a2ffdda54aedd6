"""Keeps a ranker from learning to repeat the lists that were shown.

Readers click what is put before them. In training, a term for each position on the list takes the
credit for that, and the network is left with the rest. Serving leaves the term out.
"""

from torch import Tensor, nn, zeros

from model.state.seen_lists import LAST_POSITION


class PositionBias(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.shown = nn.Parameter(zeros(()))
        self.by_position = nn.Parameter(zeros(1 + LAST_POSITION))

    def forward(self, logits: Tensor, shown_at: Tensor) -> Tensor:
        """Both [B, C]. Positions are from 1, and 0 where the reader was not shown the candidate."""
        if not shown_at.any():
            return logits
        positions = shown_at.long().clamp(max=LAST_POSITION)
        return logits + (self.shown + self.by_position[positions]) * (positions > 0)

    def group(self, learning_rate: float) -> dict[str, object]:
        """For an optimiser. It learns fast, so that it is ahead of the network."""
        return {"params": list(self.parameters()), "lr": 5 * learning_rate, "weight_decay": 0}
