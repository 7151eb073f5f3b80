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
from darlib.inference.passes import predict
from darlib.inference.thread_status import NEEDED_ACTS
from darlib.models.model import Model
from darlib.models.settings import MODEL_FORMAT, ModelInfo, ModelSettings, identify, locate, read_files, read_info
from darlib.output import brake, layout
from darlib.output import commit as publish
from darlib.output.run import Job
from darlib.pipeline import plan as stages
from darlib.pipeline import session
from darlib.pipeline.runner import Engine, Runner, Stage
from darlib.threads import Threads
from darlib.training import calibration, card, data, metrics, prepare, states, teaching
from darlib.training.corpus import Corpus
from darlib.training.evaluate import evaluate, evaluate_states, load_labelled, load_states
from darlib.training.loop import fit
from darlib.training.pretrained import continued, new_model
from darlib.training.settings import TrainSettings

log = logging.getLogger(__name__)
_RATE, _REFINING_RATE = 3e-3, 5e-4
SURVEY = Stage("survey", prepare.survey, "ingest")
PREPARE = Stage("prepare", prepare.prepare, "ingest")
TEACH = Stage("teach", teaching.teach, "first_pass")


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
    if layout.find_catalog(out):
        raise DarError(f"{out} is an output of `dar tag`. Give the model a folder of its own")
    labels, teachers = load_states(path, settings.thread_states, shared), list(map(locate, settings.teachers))
    with session.writing(out):
        decisive = [list(storage.walk(uri)) for uri in files.dev], labels.to_pydict(), list(map(read_info, teachers))
        plan = session.plan(out, files.train + files.unlabelled, shared, settings.unplaced(), decisive, MODEL_FORMAT)
        job = Job(out, plan.run_id, shared, layout.Catalog(), "", "", history=False)
        runner = Runner(engine, job.staging)
        job, given = stages.ingest(runner, job, plan.splits)
        forums = stages.place_rows(runner, job, given)
        brake.check(job, runner.tally)
        parts = stages.assemble_parts(runner, job, forums)

        surveyed = runner.step(SURVEY, parts, job)
        acts, facts = prepare.acts_found(surveyed, path), prepare.facts_found(surveyed, settings.cut_forums)
        rate = _RATE
        if inherited and set(acts) <= set(inherited.acts):
            rate = _REFINING_RATE
            acts = inherited.acts  # a few labels may well lack a rare act, and the model is to fit the same outputs
        if settings.learning_rate is None:
            settings = msgspec.structs.replace(settings, learning_rate=rate)
        dev = data.load(files.dev, shared) if files.dev else None
        test = load_labelled(settings.report_on, shared) if settings.report_on else None
        held_out = None if dev is None else dev.thread_key[dev.firsts]
        for teacher in teachers:
            teaching.require_acts(teacher, read_info(teacher).acts, acts)
        job.staging.keep("thread_states", "all", labels)
        prepared = runner.step(PREPARE, parts, job, settings, acts, held_out, runner.tally.total("retagged_posts"))
        dev = prepare.keep_dev(job, parts, dev, prepared)
        posts = {int(part): count for part, count in prepared.counted("train_posts").items()}
        log.info(
            "training on %d posts with %d acts, and validating on %d", sum(posts.values()), len(acts), len(dev.posts)
        )
        if len(labels) and not prepared.total("labelled_states"):
            raise DarError("none of the threads with a labelled state is in the training data. Check their ids")
        knows_states = inherited and inherited.settings.state and (acts == inherited.acts or {*NEEDED_ACTS} <= {*acts})
        if knows_states and not teachers:
            teachers = [locate(settings.start)]  # of states alone, which would be forgotten otherwise
        settings = _with_state_model(settings, labels, teachers)
        if teachers:
            runner.step(TEACH, teaching.lessons(list(posts), settings), job, settings, teachers, acts)

        if not storage.exists(f"{job.staging.uri}/start/model.json"):
            counts = {act: surveyed.counted("acts").get(act, 0) for act in acts}
            start = continued(settings.start, settings.model, counts) if settings.start else new_model(settings, counts)
            start.save(f"{job.staging.uri}/start")
        corpus, both = Corpus(settings, out, job.staging, posts, facts, bool(teachers)), settings.epochs > 0
        if not storage.exists(f"{job.staging.uri}/first/model.json"):
            engine.train(partial(fit, corpus, False), settings)
        if both:
            if settings.model.uses_history:
                first = f"{job.staging.uri}/first"
                stages.select_history(
                    runner, replace(job, model=first, model_id=identify(read_files(first)), history=True), list(posts)
                )
            engine.train(partial(fit, corpus, True), settings)

        model = _calibrated(f"{job.staging.uri}/{'both' if both else 'first'}", dev, labels, settings)
        if test is not None:
            model.info.metrics["test"] = evaluate(model, test, labels=labels)
        model.save(out)
        storage.write(f"{out}/README.md", card.write(model.info, settings, sum(posts.values())).encode())
        publish.discard(out)
    storage.delete(f"{out}/_state")
    return model.info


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
