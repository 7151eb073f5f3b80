"""A model before training: GloVe for history, and pretrained embeddings, encoder or weights."""

import gzip
import io
import itertools
import zipfile
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import safetensors.numpy
import torch

from darlib import storage
from darlib.acts import DEFINITIONS
from darlib.errors import DarError
from darlib.history.glove import Glove
from darlib.models.cnn import CNN
from darlib.models.model import Model
from darlib.models.network import ACT_AXES, Network
from darlib.models.settings import DEFAULT_MODEL, ModelInfo, ModelSettings, locate, read_files
from darlib.schema import NO_REPLY
from darlib.text.tokens import RESERVED, SPARE, Vocabulary
from darlib.training.settings import TrainSettings

_SPREAD = 0.3


def new_model(settings: TrainSettings, counts: dict[str, int]) -> Model:
    """`counts` has each act's number of posts."""
    torch.manual_seed(settings.seed)
    if settings.glove:
        words, vectors = read_glove(settings.glove, settings.glove_words)
        glove = Glove.quantised(words, vectors)
    else:
        glove = Glove.from_files(read_files(DEFAULT_MODEL))
        words, vectors = (
            glove.vocabulary.words[: settings.glove_words].to_pylist(),
            glove.vectors[: settings.glove_words],
        )
    shape = settings.model
    encoder: Any
    if shape.encoder.transformer:
        from darlib.models.transformer import Transformer

        encoder = Transformer.pretrained(shape.encoder)
    else:
        if settings.embeddings:
            words, vectors = word_pieces(settings.embeddings, shape.encoder.embedding)
        if shape.encoder.tokeniser == "nltk":
            random = torch.randn(len(SPARE), vectors.shape[1]).numpy() * vectors.std()
            words, vectors = [*words, *SPARE], np.vstack([vectors, random])
        shape = msgspec.structs.replace(
            shape, encoder=msgspec.structs.replace(shape.encoder, embedding=vectors.shape[1])
        )
        encoder = CNN(shape.encoder, Vocabulary(words))
        encoder.embeddings.data = torch.from_numpy(vectors * (_SPREAD / vectors.std())).float()
    return _untrained(shape, encoder, counts, glove)


def _untrained(shape: ModelSettings, encoder: Any, counts: dict[str, int], glove: Glove) -> Model:
    acts, labels = list(counts), torch.tensor(list(counts.values())) + 1
    definitions = {act: DEFINITIONS[act] for act in acts if act in DEFINITIONS}
    info = ModelInfo(settings=shape, acts=acts, thresholds=[0.5] * len(acts), definitions=definitions)
    network = Network(shape, encoder, len(acts))
    # Or the first epochs go into learning that most acts are rare.
    network.huh.classify.bias.data = (labels / labels.sum()).logit(1e-4).clamp(max=0)
    return Model(info, network, glove)


@torch.no_grad()
def continued(uri: str, shape: ModelSettings, counts: dict[str, int]) -> Model:
    """A trained model's weights under a new set of acts. `shape` may add a thread-state model, or drop it."""
    old = Model.load(locate(uri))
    torch.manual_seed(0)
    new = _untrained(shape, old.network.encoder, counts, old.glove)
    # The next-act scores end with that of no reply.
    before, after = [*old.info.acts, NO_REPLY], [*counts, NO_REPLY]
    weights = old.network.state_dict()
    for name, weight in new.network.state_dict().items():
        if name not in weights:
            continue
        axis = next((axis for prefix, axis in ACT_AXES.items() if name.startswith(prefix)), None)
        if axis is None:
            weight.copy_(weights[name])
            continue
        for at, act in enumerate(after[: weight.shape[axis]]):
            if act in before:
                weight.select(axis, at).copy_(weights[name].select(axis, before.index(act)))
    return new


def read_glove(uri: str, most: int) -> tuple[list[str], np.ndarray]:
    """The `most` frequent words, after RESERVED. A zip's first member is used; "file.zip::member" names another."""
    uri, _, member = uri.partition("::")
    try:
        with storage.open_file(uri) as file:
            stream: IO[bytes] | gzip.GzipFile = file
            if uri.endswith(".gz"):
                stream = gzip.GzipFile(fileobj=file)
            elif uri.endswith(".zip"):
                archive = zipfile.ZipFile(file)
                stream = archive.open(member or archive.namelist()[0])
            lines = [line.rstrip().split(" ") for line in itertools.islice(io.TextIOWrapper(stream, "utf-8-sig"), most)]
        width = len(lines[0]) - 1
        vectors = np.array([line[-width:] for line in lines], np.float32)
    except (OSError, EOFError, ValueError, LookupError, zipfile.BadZipFile) as error:
        raise DarError(f"{uri}: cannot read GloVe vectors, a word and its numbers on each line: {error}") from error
    return [*RESERVED, *(" ".join(line[:-width]) for line in lines)], np.pad(vectors, ((len(RESERVED), 0), (0, 0)))


def word_pieces(name: str, width: int) -> tuple[list[str], np.ndarray]:
    """A Hugging Face model's word pieces, and their embeddings' first `width` principal components."""
    from huggingface_hub import snapshot_download

    folder = Path(
        name if Path(name).is_dir() else snapshot_download(name, allow_patterns=["vocab.txt", "model.safetensors"])
    )
    words = (folder / "vocab.txt").read_text("utf-8").split("\n")[:-1]
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    embeddings = next(value for key, value in weights.items() if key.endswith("word_embeddings.weight"))
    kept = [words.index(word) for word in RESERVED] + [
        i for i, word in enumerate(words) if word == "[" or word[0] != "["
    ]
    centred = embeddings[kept] - embeddings[kept].mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :width]
    return [words[i] for i in kept], centred @ axes
