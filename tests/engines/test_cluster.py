"""The cluster engine on one Spark and one Ray of its own, beside the local engine.

These keep to moto, since they take too long to run twice. test_practice.py runs the engine against SeaweedFS.
"""

import logging
from contextlib import contextmanager
from functools import partial

import pytest
from safetensors.torch import load_file

from darlib import config, engines, storage
from darlib.engines import remote
from darlib.errors import DarError, UnavailableError
from darlib.models.model import Model
from darlib.output import staging
from darlib.output.run import Run
from darlib.pipeline import commands, plan
from darlib.pipeline.runner import Runner
from darlib.pipeline.stage import Stage
from darlib.training import job
from darlib.training.settings import TrainSettings
from tests import support
from tests.engines import faults
from tests.engines.rows import assert_same_rows

SHARDED = ("part_bytes=3000000", "bucket_posts=15000", "read.split_bytes=2000000")
CLUSTER = support.settings(*SHARDED, engine="cluster", workers=2)
RUN = Run("", "", CLUSTER, None, None, None, history=False)


@pytest.fixture(scope="module")
def engine(s3_endpoint, hosts):
    with engines.start(CLUSTER) as engine:
        yield engine


def skewed():
    """One author in half of all threads, and a thread of 20,000 posts."""
    rows = support.forum(threads=600, authors=40)
    rows += [
        support.post(f"t{n}", f"star{n}", author="star", created_at=support.hour(100 * n + 50)) for n in range(300)
    ]
    long = support.forum(threads=6000, authors=40, seed=1)[:20_000]
    return rows + [row | {"thread_id": "long", "post_id": f"long-{n}"} for n, row in enumerate(long)]


def test_three_nights_on_s3_give_the_local_rows(engine, bucket, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "darlib")
    out, local, rows = f"{bucket}/out", tmp_path / "local", skewed()
    doomed = ("ROUTE", "FIRST_PASS", "TOP_K_BY_AUTHOR")
    dump = support.write_jsonl(f"{bucket}/first.jsonl", rows)
    expected = support.tag([dump], local, *SHARDED)
    for name in doomed:
        monkeypatch.setattr(plan, name, faults.dying_once(tmp_path / name, getattr(plan, name)))
    run = commands.tag([dump], out, CLUSTER, engine)
    assert all((tmp_path / name).exists() for name in doomed)
    assert "top_k_by_author: 2 shards on Spark" in caplog.text
    assert run["rows_in"] == run["rows_tagged"] == len(rows)
    assert run["act_counts"] == expected["act_counts"]
    assert any(row["history_posts"] for row in support.read(out))
    assert_same_rows(out, local)

    changes = [
        rows[0] | {"body": "Never mind, I fixed it.", "updated_at": support.hour(700_000)},
        support.post("t5", "late", "Thanks, that worked!", author="star", created_at=support.hour(700_001)),
        support.post("new", "new", "Why does it beep?", author="user1", created_at=support.hour(700_002)),
    ]
    delta = support.write_jsonl(f"{bucket}/second.jsonl", changes)
    run = commands.tag([delta], out, CLUSTER, engine)
    support.tag([delta], local, *SHARDED)
    assert (run["posts_new"], run["posts_changed"], run["threads_retagged"]) == (2, 1, 3)

    assert commands.erase(out, "f", "star", CLUSTER, engine)["posts_deleted"] == 301
    with engines.start(support.settings()) as other:
        commands.erase(str(local), "f", "star", support.settings(*SHARDED), other)
    assert_same_rows(out, local)
    assert not list(storage.walk(f"{out}/_state/staging"))


@contextmanager
def runner_of(engine, tmp_path, *plan):
    staged = staging.prepare(str(tmp_path), [], CLUSTER)
    with engine.exchanges(staged.scratch) as folder:
        yield Runner(engine, folder, plan, staged)


def test_a_shuffle_gives_each_shard_its_rows_once_and_in_order_though_spark_loses_them(engine, tmp_path):
    send = Stage(faults.send, "ingest", "split", [], [faults.NUMBERS, faults.SENDERS])
    receive = Stage(faults.receive, "ingest", "split", [faults.NUMBERS, faults.SENDERS], [faults.RECEIVED])
    with runner_of(engine, tmp_path, send, receive) as runner:
        runner.run(RUN, range(3), send)
        engine.spark.session.catalog.clearCache()
        runner.run(RUN, [1, *range(0, 6000, 1000)], receive)
        assert not engine.spark.outputs
    received = runner.collected(faults.RECEIVED).to_pydict()
    assert received["numbers"] == [[*range(0, 300, 7)], [], *([*range(shard, 300, 7)] for shard in range(1, 6))]
    assert received["senders"] == [[0, 1, 2]] * 7


@pytest.mark.parametrize("job", ["ingest", "first_pass"], ids=["spark", "ray"])
def test_errors_reach_the_user_with_their_cause(engine, job, tmp_path):
    refuse, lose, crash = (Stage(f, job, "part", [], []) for f in (faults.refuse, faults.lose_storage, faults.crash))
    with runner_of(engine, tmp_path, refuse, lose, crash) as runner:
        with pytest.raises(DarError, match=r"^line 7 is not JSON$") as raised:
            runner.run(RUN, [1], refuse.given(folder=tmp_path))
        assert not isinstance(raised.value, UnavailableError)
        assert (tmp_path / "tries").read_text() == "x"
        with pytest.raises(UnavailableError, match=r"^S3 answered AccessDenied$"):
            runner.run(RUN, [0], lose)
        with pytest.raises(UnavailableError, match=r"(?s)^crash on \w+ failed.*a fault of ours"):
            runner.run(RUN, [0], crash)


def test_a_worker_with_other_code_does_no_work():
    remote.prepare_worker(remote.code_version())
    with pytest.raises(UnavailableError, match="other darlib code"):
        remote.prepare_worker("0" * 12)


def test_two_workers_resume_after_a_kill_and_learn_what_one_does(engine, bucket, tmp_path, monkeypatch):
    data = support.write_jsonl(f"{bucket}/train.jsonl", support.forum(threads=70, labelled=True))
    pairs = ["first_epochs=1", "epochs=1", "batch_windows=12", "model.dropout=0", "glove_words=1000"]
    pairs.append("model.encoder.word_dropout=0")
    one = config.load(TrainSettings, None, [*pairs, "workers=1"])
    two = config.load(TrainSettings, None, [*pairs, "workers=2", "engine=cluster", "checkpoint_seconds=0"])
    sound = engine.train
    monkeypatch.setattr(engine, "train", lambda fit, how: sound(partial(faults.die_in_mid_epoch, tmp_path, fit), how))
    job.train(data, f"{bucket}/model", two, engine)
    with engines.start(one) as local:
        job.train(data, str(tmp_path / "model"), one, local)

    # Workers, epoch and step: the first pass, the first pass again after the kill, and both passes.
    assert (tmp_path / "starts").read_text().splitlines() == ["2 0 0"] * 2 + ["2 0 3"] * 2 + ["2 0 0"] * 2
    assert any(storage.walk(f"{bucket}/model/tensorboard/both"))
    found, wanted = (Model.load(uri).network.state_dict() for uri in (f"{bucket}/model", str(tmp_path / "model")))
    for name, weights in wanted.items():
        assert (found[name] - weights).abs().float().mean() < 2e-4, name


def test_a_transformer_trains_on_two_workers_and_tags_as_the_local_engine_does(engine, bucket, tmp_path, minilm):
    data = support.write_jsonl(f"{bucket}/train.jsonl", support.forum(threads=30, labelled=True))
    pairs = ["first_epochs=1", "epochs=0", "batch_windows=8", "glove_words=1000", "workers=2", "engine=cluster"]
    model = str(tmp_path / "model")
    job.train(data, model, config.load(TrainSettings, None, [f"model.encoder.transformer={minilm}", *pairs]), engine)
    name = "encoder.layer.0.output.dense.weight"
    before, after = load_file(f"{minilm}/model.safetensors"), load_file(f"{model}/weights.safetensors")
    assert (before[name].half() != after[f"encoder.body.{name}"]).float().mean() > 0.5

    dump = support.write_jsonl(f"{bucket}/dump.jsonl", support.forum(threads=10, seed=1))
    commands.tag([dump], f"{bucket}/out", support.settings(engine="cluster", workers=2, model=model), engine)
    support.tag([dump], tmp_path / "local", model=model)
    assert_same_rows(f"{bucket}/out", tmp_path / "local")


def test_nothing_names_a_host_off_loopback(engine, hosts):
    engine.ray.connect()
    assert hosts() == {"loopback"}


def test_sizes_follow_the_cluster(engine):
    engine.ray.connect()  # before Ray is imported
    from darlib.engines.ray.data import pool
    from darlib.engines.ray.train import scaling

    default = config.TagSettings()
    assert pool(default, cpus=16, gpus=0, shards=100) == (16, 0)
    assert pool(default, cpus=16, gpus=4, shards=100) == (8, 0.5)
    assert pool(default, cpus=16, gpus=4, shards=3) == (3, 0.5)
    assert pool(default, cpus=0, gpus=0, shards=3) == (1, 0)
    assert pool(config.load(config.TagSettings, None, ["cluster.actors_per_gpu=0"]), 16, 4, 100) == (16, 0)

    def workers(cpus, gpus, **settings):
        chosen = scaling(TrainSettings(**settings), cpus, gpus)
        return chosen.num_workers, chosen.use_gpu

    assert workers(64, 8) == (8, True)
    assert workers(64, 8, gpu=False, batch_windows=32) == (4, False)
    assert workers(0, 0, gpu=True, workers=16) == (16, True)
    with pytest.raises(DarError, match="no GPU"):
        workers(64, 0, gpu=True)
