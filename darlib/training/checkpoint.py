"""Weights, optimiser and progress in one safetensors file, which is replaced in one step."""

import msgspec
import safetensors.torch
import torch

from darlib import storage


class Progress(msgspec.Struct):
    epoch: int = 0
    step: int = 0
    """Within the epoch."""
    curves: dict[str, list[float]] = {}
    """A value for each finished epoch."""


def save(uri: str, network: torch.nn.Module, optimisers: list[torch.optim.Optimizer], progress: Progress) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for optimiser in optimisers:
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{type(optimiser).__name__}/{index}/{name}": tensor for name, tensor in state.items()}
    tensors["progress"] = torch.tensor(list(msgspec.json.encode(progress)), dtype=torch.uint8)
    storage.write(
        uri, safetensors.torch.save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})
    )


def restore(uri: str, network: torch.nn.Module, optimisers: list[torch.optim.Optimizer]) -> Progress:
    """Changes nothing where there is no checkpoint."""
    if not storage.exists(uri):
        return Progress()
    tensors = safetensors.torch.load(storage.read(uri))
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    for optimiser in optimisers:
        saved = optimiser.state_dict()
        for path, tensor in tensors.items():
            if path.startswith(f"{type(optimiser).__name__}/"):
                _, index, name = path.split("/")
                saved["state"].setdefault(int(index), {})[name] = tensor.clone()
        optimiser.load_state_dict(saved)
    return msgspec.json.decode(bytes(tensors["progress"].tolist()), type=Progress)
