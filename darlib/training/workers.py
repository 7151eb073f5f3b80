"""What data-parallel workers do together. Alone, a worker has nothing to wait for."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def add_up(tensors: Sequence[Tensor]) -> None:
    """Replaces each tensor by its sum over the workers, in one exchange."""
    if count() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        for tensor, total in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(total.view_as(tensor))


def share(tensor: Tensor, owner: int) -> Tensor:
    """The owner's tensor, on every worker."""
    if count() > 1:
        distributed.broadcast(tensor, owner)
    return tensor
