"""The settings of `dar train`."""

from typing import Annotated, Literal

import msgspec

from darlib.config import JobSettings, Natural, Positive, Share
from darlib.models.settings import ModelSettings

Weight = Annotated[float, msgspec.Meta(ge=0)]


class TrainSettings(JobSettings, frozen=True):
    model: ModelSettings = ModelSettings()
    start: str | None = None
    """A model to go on from, or "default". The acts that it knows keep their weights."""
    about: str = ""
    """Markdown for the model's card: its data, their terms, its limits."""
    report_on: str | None = None
    """Test posts to score the finished model on, for its card and `dar report`. Nothing is chosen on them."""
    glove: str | None = None
    """Stanford's .txt, .txt.gz or .zip; by default the packaged model's vectors."""
    glove_words: Positive = 50_000
    """How many of its words to keep."""
    embeddings: str | None = None
    """A BERT-like Hugging Face model whose word pieces start the CNN's embeddings; by default GloVe does."""
    soft_labels: str | None = None
    """An output of `dar tag` over the same posts, whose probabilities are distilled."""
    teachers: tuple[str, ...] = ()
    """Models to distil, in place of soft_labels. Their mean teaches the acts, and any thread states."""
    soft_share: Share = 0.5
    """The weight of either in the target of a post that also has a label."""
    variations: Natural = 0
    """How many variations of each post the teachers also tag: some of its sentences, mixed with other posts'."""
    variation_share: Share = 0.6
    """Share of threads that an epoch of the first pass reads in such a variation."""
    thread_states: str | None = None
    """A file of threads that are labelled with where they stand; by default the data folder's thread-states.*."""
    history_labels: Literal["first_pass", "known"] = "first_pass"
    """known is the paper's; first_pass is what an unlabelled forum has."""
    history_dropout: Share = 0.2
    """Share of windows trained without history, so that --no-history works."""
    reply_dropout: Share = 0.15
    """Share of threads trained without parent ids, and share without times, since many exports lack them."""
    quiet_days: Weight = 14.0
    """A thread that ends this near its forum's newest post is no example of no reply."""
    cut_forums: tuple[str, ...] = ()
    """Forums whose source cuts threads short, so that they teach nothing about no reply."""
    first_epochs: Positive = 5
    """Of the first pass and the next-act model."""
    epochs: Natural = 2
    """Of both passes, after the first_epochs of the first alone."""
    batch_windows: Positive = 16
    """Over all workers together."""
    buffer_posts: Positive = 400_000
    """How many posts a worker holds and shuffles at a time."""
    optimiser: Literal["muon", "adamw"] = "muon"
    """Of the hidden layers' matrices. Embeddings, classifiers and a transformer always learn by AdamW."""
    learning_rate: Weight | None = None
    """At its peak. By default 0.003, or 0.0005 where `start` knows all the acts, so that few labels do not undo it."""
    transformer_learning_rate: Weight = 1e-4
    """The same for a transformer's own weights."""
    first_pass_rate: Weight = 0.25
    """The share of its learning rate that the first pass keeps while both passes train."""
    weight_decay: Weight = 0.05
    """Decoupled, as in AdamW."""
    next_weight: Weight = 0.3
    """Of the next-act and causal losses."""
    state_weight: Weight = 0.3
    """Of the thread-state losses."""
    macro_weight: Weight = 0.5
    """Thresholds maximise micro-F1 plus this much of macro-F1."""
    seed: Natural = 0
    """Decides the first weights, the batches and dropout."""
    checkpoint_seconds: Weight = 300.0
    """Time between checkpoints within an epoch."""
    gpu: bool | None = None
    """By default GPUs are used where there are some."""
    max_failures: Natural = 3
    """How often Ray Train restarts the workers."""

    def __post_init__(self) -> None:
        if self.teachers and self.soft_labels:
            raise ValueError("give teachers or soft_labels, not both")
        if self.variations and not self.teachers:
            raise ValueError("variations need teachers to tag them")
