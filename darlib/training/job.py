"""`dar train` from end to end: the tagging stages prepare the posts and their history, and one loop trains."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import msgspec
import numpy as np
import pyarrow as pa

from darlib import storage
from darlib.acts import STATES
from darlib.config import JobSettings, TagSettings
from darlib.errors import DarError
from darlib.inference.exchanges import CHOSEN, VECTORS
from darlib.inference.passes import predict
from darlib.inference.thread_status import NEEDED_ACTS
from darlib.ingest.exchanges import EXAMPLES, THREADS
from darlib.models.model import Model
from darlib.models.settings import MODEL_FORMAT, ModelInfo, ModelSettings, identify, locate, read_files, read_info
from darlib.output import brake, staging
from darlib.output.catalog import Catalog, find_catalog
from darlib.output.erasure import Erased
from darlib.output.run import Run, RunModel
from darlib.pipeline import plan, steps
from darlib.pipeline.runner import Engine, Runner
from darlib.pipeline.stage import Stage
from darlib.storage import tables
from darlib.threads import Threads
from darlib.training import calibration, card, data, metrics, prepare, states, teaching
from darlib.training.corpus import Corpus
from darlib.training.evaluate import evaluate, evaluate_states, load_labelled, load_states
from darlib.training.exchanges import ACTS, CORPUS, DEV, FACTS, HISTORY_POSTS, TAUGHT
from darlib.training.loop import fit
from darlib.training.pretrained import continued, new_model
from darlib.training.settings import TrainSettings

log = logging.getLogger(__name__)
_RATE, _REFINING_RATE = 3e-3, 5e-4
PLAN = [
    *plan.INGEST,
    SURVEY := Stage(prepare.survey, "ingest", "part", [THREADS], [ACTS, FACTS]),
    PREPARE := Stage(prepare.prepare, "ingest", "part", [THREADS], [CORPUS, DEV, HISTORY_POSTS]),
    TEACH := Stage(teaching.teach, "first_pass", "part", [CORPUS], [TAUGHT]),
    POOL := replace(plan.POOL, reads=[HISTORY_POSTS]),
    FIRST_PASS := replace(plan.FIRST_PASS, reads=[HISTORY_POSTS, VECTORS]),
    plan.TOP_K_BY_AUTHOR,
    plan.TOP_K_BY_THREAD,
    Stage(fit, "training", "run", [CORPUS, TAUGHT, CHOSEN], []),  # type: ignore[arg-type]  # `engine.train` runs it
]


class TrainingEngine(Engine, Protocol):
    def train(self, fit: Callable[[str], None], settings: TrainSettings) -> None:
        """Calls the picklable `fit` with a torch device on each worker, and again if one dies."""


def train(path: str, out: str, settings: TrainSettings, engine: TrainingEngine) -> ModelInfo:
    """Works under `out`/_state, where the same command resumes after a kill, and removes that at the end."""
    out, files = storage.absolute(out), data.find(storage.absolute(path))
    shared = TagSettings(**{name: getattr(settings, name) for name in JobSettings.__struct_fields__})
    shared = msgspec.structs.replace(shared, forum=settings.forum or data.fallback_forum(files.train, settings.read))
    if inherited := settings.start and read_info(locate(settings.start)):
        if settings.model != ModelSettings() or settings.glove or settings.embeddings:
            raise DarError(
                "with start, the shape and vocabulary are that model's. Leave out model, glove and embeddings"
            )
        settings = msgspec.structs.replace(settings, model=inherited.settings)
    if find_catalog(out):
        raise DarError(f"{out} is an output of `dar tag`. Give the model a folder of its own")
    labels, teachers = load_states(path, settings.thread_states, shared), list(map(locate, settings.teachers))
    decisive = [list(storage.walk(uri)) for uri in files.dev], labels.to_pydict(), list(map(read_info, teachers))
    staged = staging.prepare(out, files.train + files.unlabelled, shared, settings.unplaced(), decisive, MODEL_FORMAT)
    with staging.working(staged), engine.exchanges(staged.scratch) as folder:
        # The ingest stages find nothing stored, and their files are dropped.
        untrained = RunModel("", "", ModelInfo(settings=settings.model, acts=[], thresholds=[]))
        run = Run(out, staged.run_id, shared, Catalog(), Erased(""), untrained, history=False)
        runner = Runner(engine, folder, PLAN, staged)
        run = steps.route_changes(runner, steps.read_input(runner, run, staged.splits))
        for why in brake.unreadable_rows(run, runner.counts, runner.collected(EXAMPLES)):
            raise DarError(f"{why} To train without them: --set brake.set_aside=1")
        steps.merge(runner, run, SURVEY)

        surveyed = runner.collected(ACTS).group_by("act").aggregate([("posts", "sum")]).to_pydict()
        counts = dict(zip(surveyed["act"], surveyed["posts_sum"], strict=True))
        acts, rate = prepare.acts_found(counts, path), _RATE
        if inherited and set(acts) <= set(inherited.acts):
            rate = _REFINING_RATE
            acts = inherited.acts  # a few labels may well lack a rare act, and the model is to fit the same outputs
        if settings.learning_rate is None:
            settings = msgspec.structs.replace(settings, learning_rate=rate)
        dev = data.load(files.dev, shared) if files.dev else None
        test = load_labelled(settings.report_on, shared) if settings.report_on else None
        for teacher in teachers:
            teaching.require_acts(teacher, read_info(teacher).acts, acts)
        dev = _prepare(runner, run, settings, acts, labels, dev)
        knows_states = inherited and inherited.settings.state and (acts == inherited.acts or {*NEEDED_ACTS} <= {*acts})
        if knows_states and not teachers:
            teachers = [locate(settings.start)]  # of states alone, which would be forgotten otherwise
        settings = _with_state_model(settings, labels, teachers)
        for variation in range(settings.variations + 1) if teachers else ():
            stage = TEACH.given(settings=settings, teachers=teachers, acts=acts, variation=variation)
            runner.run(run, runner.shards(CORPUS), stage)

        if not storage.exists(f"{staged.uri}/start/model.json"):
            counts = {act: counts.get(act, 0) for act in acts}
            start = continued(settings.start, settings.model, counts) if settings.start else new_model(settings, counts)
            start.save(f"{staged.uri}/start")
        model = _calibrated(_fit(engine, runner, run, settings, labels), dev, labels, settings)
        if test is not None:
            model.info.metrics["test"] = evaluate(model, test, labels=labels)
        model.save(out)
        storage.write(f"{out}/README.md", card.write(model.info, settings, runner.sizes(CORPUS).total()).encode())
    staging.discard(staged.uri)
    storage.delete(f"{out}/_state")
    return model.info


def _prepare(
    runner: Runner, run: Run, settings: TrainSettings, acts: list[str], labels: pa.Table, dev: Threads | None
) -> Threads:
    """Makes the corpus. Returns the dev threads, which it holds out if there are none."""
    keys, total = None if dev is None else dev.thread_key[dev.firsts], runner.sizes(THREADS).total()
    stage = PREPARE.given(settings=settings, acts=acts, labels=labels, dev_keys=keys, total=total)
    runner.run(run, runner.shards(THREADS), stage)
    dev, posts = Threads(runner.collected(DEV)) if dev is None else dev, runner.sizes(CORPUS).total()
    if not len(dev.known_acts.flatten()) or not posts:
        raise DarError("too few labelled threads to hold some out. Give more, or a folder with train and dev files")
    log.info("training on %d posts with %d acts, and validating on %d", posts, len(acts), len(dev.posts))
    if len(labels) and not runner.counts["labelled"]["states"]:
        raise DarError("none of the threads with a labelled state is in the training data. Check their ids")
    storage.write(f"{runner.staging.uri}/dev.arrow", memoryview(tables.to_arrow(dev.posts)))
    return dev


def _fit(engine: TrainingEngine, runner: Runner, run: Run, settings: TrainSettings, labels: pa.Table) -> str:
    """Trains the first pass, selects history with it, and trains both passes. Returns where the model is."""
    folder, facts = runner.staging.uri, prepare.facts_found(runner.collected(FACTS), settings.cut_forums)
    first, posts = f"{folder}/first", dict(runner.sizes(CORPUS))
    corpus = Corpus(settings, run.out, folder, runner.pieces_by_shard(CORPUS, TAUGHT), posts, facts, labels)
    if not storage.exists(f"{first}/model.json"):
        engine.train(partial(fit, corpus, False), settings)
    if not settings.epochs:
        return first
    if settings.model.uses_history:
        run = replace(run, model=RunModel(first, identify(read_files(first)), read_info(first)), history=True)
        runner.run(run, posts, POOL, FIRST_PASS)
        runner.run(run, range(run.buckets), plan.TOP_K_BY_AUTHOR)
        runner.run(run, posts, plan.TOP_K_BY_THREAD)
    engine.train(partial(fit, replace(corpus, pieces=runner.pieces_by_shard(CORPUS, TAUGHT, CHOSEN)), True), settings)
    return f"{folder}/both"


def _with_state_model(settings: TrainSettings, labels: pa.Table, teachers: list[str]) -> TrainSettings:
    """There is one only where something can teach it. A model to start from gets one if it has none."""
    can_be_taught = len(labels) > 0 or any(read_info(teacher).settings.state for teacher in teachers)
    size = settings.model.state or (ModelSettings().state if settings.start else 0)
    return msgspec.structs.replace(settings, model=msgspec.structs.replace(settings.model, state=size * can_be_taught))


def _calibrated(uri: str, dev: Threads, labels: pa.Table, settings: TrainSettings) -> Model:
    """With calibration and thresholds fitted on the dev posts, and its scores there."""
    model = Model.load(uri).tuned()
    truth = metrics.labelled(dev, model.info.acts, settings.quiet_days)
    blind, known = dev.without_labels(), truth.acts_known
    predicted, labelled = predict(model, blind), states.matched(labels, dev)
    if predicted.thread_states and len(labelled.row):  # a state depends on no later post, so no thread needs cutting
        wanted = np.eye(len(STATES))[labelled.state]
        model.info.state_calibration = calibration.fit(wanted, predicted.thread_states[0][labelled.row], exclusive=True)
    if settings.model.single_label:
        model.info.thresholds = [1.0] * len(model.info.acts)  # leaves the likeliest act alone
    else:
        model.info.calibration = calibration.fit(truth.acts[known], predicted.probabilities[known])
        predicted = predict(model, blind)
        probabilities = predicted.probabilities[known]
        model.info.thresholds = calibration.thresholds(truth.acts[known], probabilities, settings.macro_weight)
    model.info.metrics = metrics.score(model.info, dev, truth, predicted) | evaluate_states(model, dev, labels)
    return model
