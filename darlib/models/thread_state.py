"""Where a thread stands after each of its posts, and which post answered it. Nothing here sees a later post.

Shapes: B windows, N posts, S acts, U the vector's width, C thread states.
"""

import torch
from torch import Tensor, nn

from darlib.acts import STATES
from darlib.models.inputs import ROLES
from darlib.models.layers import Linear, states

_NEVER = -1e4


class ThreadState(nn.Module):
    def __init__(self, size: int, width: int, acts: int) -> None:
        super().__init__()
        self.read_post = Linear(width + ROLES, size)
        self.read_acts = Linear(acts, size, bias=False)
        self.encoder = nn.GRU(size, size, batch_first=True)
        self.implied = Linear(2 * size, len(STATES))
        self.judged = Linear(2 * size, len(STATES))
        for weight in self.judged.parameters():
            nn.init.zeros_(weight)
        self.pointer = Linear(2 * size, 2 * size + 2)

    def forward(
        self, u_BNU: Tensor, roles_BNR: Tensor, acts_BNS: Tensor, counts_BN: Tensor, replies_BNN: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Scores of the state that the acts imply [B, N, C], of the state [B, N, C], and of the answer [B, N, N].

        Labelled states are few, so they only teach what to add to the implied ones, which every labelled post teaches.
        A post that does not count, such as a bot's, leaves the state as it was. The first post as the answer is none.
        """
        x_BNX = (self.read_post(torch.cat([u_BNU, roles_BNR], 2)) + self.read_acts(acts_BNS)).relu()
        x_BNX = x_BNX.take_along_dim((~counts_BN).byte().argsort(dim=1, stable=True)[..., None], 1)
        h_BND = torch.cat([x_BNX, states(self.encoder, x_BNX)], 2).take_along_dim(counts_BN.cumsum(1)[..., None] - 1, 1)
        implied_BNC = self.implied(h_BND)

        query, key, praise, haste = self.pointer(h_BND).split([x_BNX.shape[2], x_BNX.shape[2], 1, 1], 2)
        steps = torch.arange(h_BND.shape[1], device=h_BND.device)
        back_NN = steps[:, None] - steps
        answer_BNN = query @ key.mT / 4 + (replies_BNN * praise * counts_BN[..., None]).cumsum(1)
        answer_BNN = answer_BNN - haste * back_NN.clamp(min=0).log1p() * (steps > 0)
        answer_BNN = answer_BNN.masked_fill((back_NN < 0) | ~counts_BN[:, None], _NEVER)
        return implied_BNC, implied_BNC + self.judged(h_BND), answer_BNN
