"""The shape of a model, and what is known about a trained one. Nothing here imports torch."""

import hashlib
from pathlib import Path
from typing import Any, Literal

import msgspec

from darlib import storage
from darlib.config import Natural, Positive, Settings, Share
from darlib.errors import DarError

MODEL_FORMAT = 2
_FORMAT_1 = {
    "": {"next_reads_time": False, "state": 0},
    "encoder": {"fold_accents": False, "sentence_layer": 0},
    "history": {"normalised": False},
}
"""By section, the settings that format 1 lacks, with the values under which its models compute what they did."""
DEFAULT_MODEL = str(Path(__file__).parent.parent / "default_model")
Reach = Literal["all", "last", "none"]


class EncoderSettings(Settings, frozen=True):
    transformer: str | None = None
    """A Hugging Face encoder, by name or folder, in place of the CNN."""
    tokeniser: Literal["fast", "nltk"] = "fast"
    """nltk is HUH's preprocessing, which strips punctuation."""
    transformer_dropout: Share = 0.0
    """Within that encoder. It takes a third of a CPU's time, and the layers after it have their own."""
    fold_accents: bool = True
    """The CNN reads "café" as "cafe", as BERT does."""
    max_tokens: Positive = 256
    """A longer post is cut in the middle."""
    embedding: Positive = 128
    """Width of the CNN's embeddings; with GloVe as their start, GloVe's."""
    widths: tuple[Positive, ...] = (1, 2, 3)
    """Of the CNN's filters, in tokens."""
    filters: Positive = 128
    """Of the CNN, for each width."""
    opening: Natural = 16
    """The CNN also pools this many of a post's first tokens alone, where a writer reacts to what came before."""
    sentence_layer: Natural = 0
    """Width of a layer over each sentence's pooled filters, which sees "not" beside a word far from it; 0 is none."""
    word_dropout: Share = 0.08
    """Share of tokens that the CNN is trained to take as unknown."""


class HistorySettings(Settings, frozen=True):
    enabled: bool = True
    """False is the paper's "w/o user's history"."""
    top_k: Positive = 4
    """History posts for each thread and act."""
    pool: Positive = 50
    """How many of an author's newest posts of each act are candidates."""
    confidence: Share = 0.6
    """The first-pass probability from which a post counts as history for an act."""
    selection: bool = True
    """False picks history at random. With the next two it is the paper's "w/o denoise"."""
    similarity_reweighting: bool = True
    """Equations 14 to 19; false averages the history posts."""
    normalised: bool = True
    """Their weights are positive and sum to 1. False is as the paper prints them, and tends to learn weights of 0."""
    edge_reweighting: bool = True
    """Equation 20; false weighs all label edges alike."""


class ModelSettings(Settings, frozen=True):
    encoder: EncoderSettings = EncoderSettings()
    roles: bool = True
    """Adds who wrote a post, its place and its length to its vector."""
    parent: bool = True
    """Adds a projection of the vector of the post replied to."""
    projection: Natural = 128
    """Width of a layer after the encoder; 0, as in the paper, has none."""
    hidden: Positive = 64
    """Of each direction of the BiLSTM."""
    graph: Natural = 32
    """Width of the graph layer; 0 is the paper's "w/o graph"."""
    history: HistorySettings = HistorySettings()
    next_context: Positive = 48
    """Width of the next-act model's context encoder."""
    next_acts: Positive = 16
    """Width of its act encoder."""
    next_hidden: Positive = 64
    """Width of its classifier."""
    next_reads_posts: Reach = "all"
    """How much of the thread's text the next-act model reads. Less is for Tanaka's baselines."""
    next_reads_acts: Reach = "all"
    """The same for the thread's acts."""
    next_reads_time: bool = True
    """It is told the time since the previous post, and the thread's age."""
    next_protocol: Literal["causal", "tanaka"] = "causal"
    """tanaka tells the next-act model the known acts and whether the next speaker differs. For comparison only."""
    state: Natural = 48
    """Width of the thread-state model. Without labelled states, or a model that knows them, there is none."""
    window: Positive = 33
    """A longer thread is tagged in windows of this many posts."""
    margin: Natural = 3
    """Posts of context on each side of those that a window tags."""
    single_label: bool = False
    """Each post has exactly one act."""
    dropout: Share = 0.35
    """After the encoder, and before each classifier."""

    def __post_init__(self) -> None:
        if self.window < 2 * self.margin + 2:
            raise ValueError("window must be at least 2 * margin + 2")

    @property
    def uses_history(self) -> bool:
        return bool(self.graph) and self.history.enabled


class ModelInfo(msgspec.Struct, kw_only=True):
    """The content of model.json."""

    format: int = MODEL_FORMAT
    settings: ModelSettings
    acts: list[str]
    thresholds: list[float]
    calibration: tuple[float, list[float]] | None = None
    """What the final scores are multiplied by, and what is then added to each act's."""
    definitions: dict[str, str] = {}
    state_calibration: tuple[float, list[float]] | None = None
    """The same for the thread states."""
    metrics: dict[str, Any] = {}
    """On the dev data, as `dar evaluate --json` prints them."""


def locate(uri: str | None) -> str:
    """No URI, or "default", is the packaged model."""
    return storage.absolute(uri) if uri and uri != "default" else DEFAULT_MODEL


def _migrate(content: dict[str, Any]) -> None:
    for section, values in _FORMAT_1.items():
        (content["settings"][section] if section else content["settings"]).update(values)
    for scores in (content["metrics"], content["metrics"].get("test", {})):
        scores.pop("status", None)  # it compared the rules with themselves
    content["format"] = 2


def read_info(uri: str) -> ModelInfo:
    try:
        content = msgspec.json.decode(storage.read(f"{uri}/model.json"))
        if content["format"] == 1:
            _migrate(content)
        if content["format"] != MODEL_FORMAT:
            raise DarError(f"{uri}: model format {content['format']} is unknown to this darlib. Upgrade darlib")
        return msgspec.convert(content, ModelInfo)
    except FileNotFoundError, NotADirectoryError:
        raise DarError(f"{uri} is not a model: it has no model.json. Give a folder that `dar train` wrote") from None
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise DarError(f"{uri}/model.json is not a darlib model's: {error}") from error


def read_files(uri: str) -> dict[str, bytes]:
    """The files that decide a model's predictions; model.json comes last."""
    encoder = (
        ["transformer.json", "tokenizer.json"] if read_info(uri).settings.encoder.transformer else ["vocabulary.txt"]
    )
    return {
        name: storage.read(f"{uri}/{name}") for name in [*encoder, "glove.txt", "weights.safetensors", "model.json"]
    }


def identify(files: dict[str, bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(files[name]).digest() for name in sorted(files))).hexdigest()[:12]
