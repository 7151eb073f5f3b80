"""The next-act model (Tanaka et al., 2019). Its utterance encoder is HUH's; nothing here sees a later post.

Shapes: B windows, N posts, S acts, U the vector's width, H the onward state's.
"""

import torch
from torch import Tensor, nn

from darlib.models.inputs import TIMES
from darlib.models.layers import Linear, states
from darlib.models.settings import ModelSettings, Reach


class NextAct(nn.Module):
    def __init__(self, settings: ModelSettings, width: int, acts: int) -> None:
        super().__init__()
        self.settings = settings
        self.causal_head = Linear(width + settings.hidden, acts)
        self.times = (TIMES.stop - TIMES.start) * settings.next_reads_time
        self.context_encoder = nn.GRU(width + 1 + self.times, settings.next_context, batch_first=True)
        self.act_encoder = nn.GRU(acts, settings.next_acts, batch_first=True)
        self.classify = nn.Sequential(
            nn.Dropout(settings.dropout),
            Linear(settings.next_context + settings.next_acts, settings.next_hidden),
            nn.ReLU(),
            Linear(settings.next_hidden, acts + 1),
        )

    def causal_scores(self, u_BNU: Tensor, onward_BNH: Tensor) -> Tensor:
        """Each post's own acts from the thread so far. HUH's have seen the later posts."""
        return self.causal_head(torch.cat([u_BNU, onward_BNH], 2))

    def forward(self, u_BNU: Tensor, changed_BN: Tensor, acts_BNS: Tensor, times_BN3: Tensor) -> Tensor:
        """[B, N, S + 1]: scores of the next post's acts given that there is one, and last the score of no reply."""
        posts, acts = self.settings.next_reads_posts, self.settings.next_reads_acts
        context = _encode(
            self.context_encoder, posts, u_BNU, changed_BN[..., None].float(), times_BN3[..., : self.times]
        )
        return self.classify(torch.cat([context, _encode(self.act_encoder, acts, acts_BNS)], 2))


def _encode(encoder: nn.GRU, reach: Reach, content: Tensor, *always: Tensor) -> Tensor:
    x_BNX = torch.cat([torch.zeros_like(content) if reach == "none" else content, *always], 2)
    if reach == "last":
        return states(encoder, x_BNX.flatten(0, 1)[:, None]).view(*x_BNX.shape[:2], -1)
    return states(encoder, x_BNX)
