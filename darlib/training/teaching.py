"""Distilling: what teachers say of the training posts, and of variations of them, as targets."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from darlib import schema
from darlib.columns import Ragged, filled, offsets_of, pack, whole
from darlib.errors import DarError
from darlib.exchange import Output
from darlib.inference.passes import predict
from darlib.models.model import Model
from darlib.output import layout
from darlib.output.catalog import read_catalog
from darlib.output.run import Run
from darlib.storage import tables
from darlib.threads import Threads, post_names
from darlib.training.exchanges import TAUGHT
from darlib.training.settings import TrainSettings

_SWAPPED, _KEPT, _ADDED = 0.2, 0.55, 0.3


def varied(threads: Threads, random: np.random.Generator) -> Threads:
    """Each post with some of its sentences, or of another's in the same role, and perhaps one of a third."""
    marked = pc.replace_substring_regex(whole(threads.posts["text"]), r"([.?!]\s|\n\n|,\n)", "\\1\0")
    split, posts = pc.split_pattern(marked, "\0"), len(threads.posts)
    sentences = Ragged(np.arange(len(split.values)), split.offsets.to_numpy().astype(np.int64))

    def others_in_the_same_role() -> np.ndarray:
        role = 2 * threads.is_opener + threads.is_asker
        return np.lexsort((random.random(posts), role))[np.argsort(np.argsort(role, kind="stable"))]

    def one_of_each(rows: Ragged) -> np.ndarray:
        return rows.offsets[:-1] + random.integers(rows.lengths)

    own = sentences.take(np.where(random.random(posts) < _SWAPPED, others_in_the_same_role(), np.arange(posts)))
    kept, adding = random.random(len(own.values)) < _KEPT, np.flatnonzero(random.random(posts) < _ADDED)
    kept[one_of_each(own)] = True
    post = np.concatenate([np.repeat(np.arange(posts), own.lengths)[kept], adding])
    chosen = np.concatenate([own.values[kept], one_of_each(sentences)[others_in_the_same_role()][adding]])
    texts = pc.utf8_rtrim_whitespace(split.values.take(chosen[np.argsort(post, kind="stable")]))
    text = pc.binary_join(pa.ListArray.from_arrays(offsets_of(np.bincount(post)).astype(np.int32), texts), " ")
    return Threads(schema.changed(threads.posts, text=text))


@lru_cache(1)
def _loaded(run_id: str, uris: tuple[str, ...]) -> list[Model]:
    return [Model.load(uri).tuned(rounded=True) for uri in uris]


def teach(
    run: Run,
    shard: int,
    posts: pa.Table,
    *,
    settings: TrainSettings,
    teachers: list[str],
    acts: list[str],
    variation: int,
) -> Iterator[Output]:
    """Takes the teachers' mean for one variation of the posts, where variation 0 is the posts as they are."""
    threads = Threads(posts).without_labels()
    if variation:
        threads = varied(threads, np.random.default_rng([settings.seed, shard, variation]))
    models = _loaded(run.id, tuple(teachers))
    said = [predict(model, threads, history=False) for model in models]
    columns = {"text": threads.posts["text"]}
    if settings.teachers:
        order = ([model.info.acts.index(act) for act in acts] for model in models)
        probabilities = [one.probabilities[:, at] for one, at in zip(said, order, strict=True)]
        columns["probabilities"] = pack(np.mean(probabilities, 0))
    if learned := [one.thread_states for one in said if one.thread_states]:
        states, answer = np.mean([states for states, _ in learned], 0), learned[0][1]
        columns |= {"states": pack(states), "answer_back": np.where(answer < 0, -1, np.arange(len(answer)) - answer)}
    yield TAUGHT.rows(**columns)


def require_acts(source: str, known: list[str], acts: list[str]) -> None:
    if missing := set(acts) - set(known):
        raise DarError(f"the model of {source} cannot teach the acts {', '.join(sorted(missing))}, which it lacks")


def soft_labels(out: str, threads: Threads, acts: list[str]) -> pa.Array:
    """From an output of `dar tag`. NaN for the posts that it lacks."""
    catalog, columns = read_catalog(out), [f"p_{act}" for act in acts]
    require_acts(out, catalog.acts, acts)
    probabilities, wanted = np.full((len(threads.posts), len(acts)), np.nan, np.float32), post_names(threads.posts)
    for number in catalog.parts_of(threads.posts["forum"].unique().to_pylist()):
        forum = catalog.parts[number].forum
        tagged = tables.read_parquet(f"{out}/{layout.part_file('posts', forum, number)}", ["post_id", *columns])
        names = post_names(tagged.append_column("forum", pa.repeat(forum, len(tagged))))
        at = filled(pc.index_in(wanted, names), -1)
        probabilities[at >= 0] = np.column_stack(tagged.select(columns).columns)[at[at >= 0]]
    return pack(probabilities)
