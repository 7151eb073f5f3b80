"""`dar train` and `dar evaluate`."""

import argparse
import json
from typing import Any

from darlib.cli import options


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("train", help="train a model on labelled threads")
    parser.add_argument("--data", required=True, metavar="PATH", help="a file, or a folder with train and dev files")
    parser.add_argument("--out", required=True, metavar="URI")
    parser.add_argument("pairs", nargs="*", metavar="KEY=VALUE", help="override one setting")
    options.add_reading(parser)
    options.add_settings(parser)
    parser.set_defaults(run=_train)

    parser = commands.add_parser("evaluate", help="score a model on labelled threads")
    parser.add_argument("--data", required=True, metavar="PATH", help="a file, or a folder with a test file")
    parser.add_argument("--model", metavar="URI", help="by default the packaged one")
    parser.add_argument("--pool", action="append", default=[], metavar="PATH", help="more posts, as history only")
    parser.add_argument(
        "--labelled-pool", action="append", default=[], metavar="PATH", help="the same, under their own labels"
    )
    parser.add_argument("--thread-states", metavar="FILE", help="to score status on; by default the folder's own")
    parser.add_argument("--no-history", dest="history", action="store_false", help="ignore authors' other posts")
    parser.add_argument("--json", action="store_true")
    options.add_reading(parser)
    parser.set_defaults(run=_evaluate, config=None, set=[])


def _train(arguments: argparse.Namespace) -> None:
    from darlib import engines
    from darlib.training.settings import TrainSettings

    arguments.set += arguments.pairs
    settings = options.settings(TrainSettings, arguments, "engine", "forum")
    with engines.start(settings) as engine:
        from darlib.training import job, report  # after the engine, which may limit torch's threads

        info = job.train(arguments.data, arguments.out, settings, engine)
    print(f"Wrote the model to {arguments.out}. On the dev data:\n{report.as_text(info.metrics)}")


def _evaluate(arguments: argparse.Namespace) -> None:
    from darlib.config import JobSettings
    from darlib.tagger import Tagger
    from darlib.training import data, report
    from darlib.training.evaluate import evaluate, load_labelled, load_states

    settings = options.settings(JobSettings, arguments, "forum")
    threads = load_labelled(arguments.data, settings)
    pools = [data.load([uri], settings) for uri in arguments.labelled_pool]
    pools += [data.load([uri], settings).without_labels() for uri in arguments.pool]
    labels = load_states(arguments.data, arguments.thread_states, settings)
    scores = evaluate(Tagger.load(arguments.model).model, threads, arguments.history, pools, labels)
    print(json.dumps(scores, indent=2) if arguments.json else report.as_text(scores))
