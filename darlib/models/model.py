"""A trained model: a folder of safetensors, word lists and JSON. It holds no pickle and no one's history."""

from dataclasses import dataclass
from typing import Any

import msgspec
import safetensors.torch
import torch

from darlib import storage
from darlib.errors import DarError
from darlib.history.glove import Glove
from darlib.models.cnn import CNN
from darlib.models.network import Network
from darlib.models.settings import EncoderSettings, ModelInfo, identify, read_files, read_info
from darlib.text.tokens import Vocabulary


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


@dataclass
class Model:
    info: ModelInfo
    network: Network
    glove: Glove
    id: str = ""

    @classmethod
    def load(cls, uri: str) -> Model:
        files, info = read_files(uri), read_info(uri)
        network = Network(info.settings, _encoder(info.settings.encoder, files), len(info.acts))
        try:
            weights = safetensors.torch.load(files["weights.safetensors"])
            del weights["glove"]
            network.load_state_dict(weights)
        except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
            raise DarError(f"{uri}/weights.safetensors is damaged, or belongs to another model: {error}") from error
        return cls(info, network.eval(), Glove.from_files(files), identify(files))

    def tuned(self, device: str | None = None, rounded: bool = False) -> Model:
        """Ready to tag fast on `device`, and no longer to be trained. `rounded` lets a transformer use bfloat16."""
        self.network.to(device or best_device())
        self.network.encoder.rounded = rounded
        if isinstance(self.network.encoder, CNN) and not self.network.encoder.embeddings.is_cuda:
            self.network.encoder.freeze()
        return self

    def save(self, uri: str) -> None:
        weights = {name: tensor.detach().cpu().half() for name, tensor in self.network.state_dict().items()}
        files = self.network.encoder.files() | {
            "glove.txt": "\n".join(self.glove.vocabulary.words.to_pylist()).encode(),
            "weights.safetensors": safetensors.torch.save(weights | {"glove": torch.tensor(self.glove.vectors)}),
            "model.json": msgspec.json.format(msgspec.json.encode(self.info)) + b"\n",
        }
        storage.delete(f"{uri}/model.json")  # so that a half-replaced model is no model
        for name, content in files.items():
            storage.write(f"{uri}/{name}", content)


def _encoder(settings: EncoderSettings, files: dict[str, bytes]) -> Any:
    if settings.transformer:
        from darlib.models.transformer import Transformer

        return Transformer.from_files(settings, files)
    return CNN(settings, Vocabulary(files["vocabulary.txt"].decode().split("\n")))
