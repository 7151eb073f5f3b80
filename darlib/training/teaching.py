"""Distilling: what teachers say of the training posts, and of variations of them, as targets."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.columns import Ragged, filled, offsets_of, pack, whole
from darlib.errors import DarError
from darlib.inference.passes import predict
from darlib.models.model import Model
from darlib.output import layout
from darlib.output.run import Job, Tally
from darlib.storage import tables
from darlib.threads import Threads
from darlib.training.settings import TrainSettings

_SWAPPED, _KEPT, _ADDED = 0.2, 0.55, 0.3


def varied(threads: Threads, random: np.random.Generator) -> Threads:
    """Each post with some of its sentences, or of another's in the same role, and perhaps one of a third."""
    marked = pc.replace_substring_regex(whole(threads.posts["text"]), r"([.?!]\s|\n\n|,\n)", "\\1\0")
    split, posts = pc.split_pattern(marked, "\0"), len(threads.posts)
    sentences = Ragged(np.arange(len(split.values)), split.offsets.to_numpy().astype(np.int64))

    def strangers() -> np.ndarray:
        role = 2 * threads.is_opener + threads.is_asker
        return np.lexsort((random.random(posts), role))[np.argsort(np.argsort(role, kind="stable"))]

    def one_of_each(rows: Ragged) -> np.ndarray:
        return rows.offsets[:-1] + random.integers(rows.lengths)

    own = sentences.take(np.where(random.random(posts) < _SWAPPED, strangers(), np.arange(posts)))
    kept, adding = random.random(len(own.values)) < _KEPT, np.flatnonzero(random.random(posts) < _ADDED)
    kept[one_of_each(own)] = True
    post = np.concatenate([np.repeat(np.arange(posts), own.lengths)[kept], adding])
    chosen = np.concatenate([own.values[kept], one_of_each(sentences)[strangers()][adding]])
    texts = pc.utf8_rtrim_whitespace(split.values.take(chosen[np.argsort(post, kind="stable")]))
    text = pc.binary_join(pa.ListArray.from_arrays(offsets_of(np.bincount(post)).astype(np.int32), texts), " ")
    return Threads(schema.changed(threads.posts, text=text))


@lru_cache(1)
def _loaded(run_id: str, uris: tuple[str, ...]) -> list[Model]:
    return [Model.load(uri).tuned(rounded=True) for uri in uris]


def lessons(parts: list[int], settings: TrainSettings) -> list[int]:
    """A shard's number for each variation of each part."""
    return [part * (settings.variations + 1) + n for n in range(settings.variations + 1) for part in parts]


def teach(job: Job, settings: TrainSettings, teachers: list[str], acts: list[str], lesson: int) -> Tally:
    """Keeps the teachers' mean for one variation of one part, where variation 0 is the posts as they are."""
    part, variation = divmod(lesson, settings.variations + 1)
    threads = Threads(job.staging.kept("train", part)).without_labels()
    if variation:
        threads = varied(threads, np.random.default_rng([settings.seed, lesson]))
    models = _loaded(job.run_id, tuple(teachers))
    said = [predict(model, threads, history=False) for model in models]
    columns = {"text": threads.posts["text"]}
    if settings.teachers:
        order = ([model.info.acts.index(act) for act in acts] for model in models)
        probabilities = [one.probabilities[:, at] for one, at in zip(said, order, strict=True)]
        columns["probabilities"] = pack(np.mean(probabilities, 0))
    if learned := [one.thread_states for one in said if one.thread_states]:
        states, answer = np.mean([states for states, _ in learned], 0), learned[0][1]
        columns |= {"states": pack(states), "answer_back": np.where(answer < 0, -1, np.arange(len(answer)) - answer)}
    job.staging.keep(f"taught-{variation}", part, pa.table(columns))
    return Tally()


def require_acts(source: str, known: list[str], acts: list[str]) -> None:
    if missing := set(acts) - set(known):
        raise DarError(f"the model of {source} cannot teach the acts {', '.join(sorted(missing))}, which it lacks")


def soft_labels(out: str, threads: Threads, acts: list[str]) -> pa.Table:
    """From an output of `dar tag`. NaN for the posts that it lacks."""
    catalog, forum, columns = layout.read_catalog(out), threads.posts["forum"][0].as_py(), [f"p_{act}" for act in acts]
    require_acts(out, catalog.acts, acts)
    probabilities = np.full((len(threads.posts), len(acts)), np.nan, np.float32)
    for number in (number for number, part in catalog.parts.items() if part.forum == forum):
        tagged = tables.read_parquet(f"{out}/{layout.part_file('posts', forum, number)}", ["post_id", *columns])
        at = filled(pc.index_in(threads.posts["post_id"], whole(tagged["post_id"])), -1)
        probabilities[at >= 0] = np.column_stack(tagged.select(columns).columns)[at[at >= 0]]
    return pa.table({"probabilities": pack(probabilities)})
