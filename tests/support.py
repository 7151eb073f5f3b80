"""Invented forums, and ways to tag them and read the result."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from darlib import config, engines, storage
from darlib.pipeline import commands
from darlib.storage import tables

SHARED = Path(__file__).parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared data is not beside this checkout")

THINGS = ["printer", "router", "camera", "boiler", "keyboard", "server", "battery", "monitor", "engine", "sensor"]
PHRASES = {
    "original_question": ["How do I stop the {} from crashing?", "Why does my {} not start? Can anyone help?"],
    "potential_answer": ["You should reset the {} and update its driver.", "Try replacing the cable of the {}."],
    "information_request": ["Which version of the {} do you have? Can you post the log?"],
    "positive_feedback": ["That worked, the {} runs perfectly now!"],
    "negative_feedback": ["I tried that, but the {} still does not work."],
    "repeat_question": ["Same problem here with my {}."],
}
EPOCH = datetime(2020, 1, 1, tzinfo=UTC)


def hour(number):
    return (EPOCH + timedelta(hours=number)).isoformat()


def post(thread_id, post_id, body="Try turning it off and on.", **fields):
    return {"forum": "f", "thread_id": str(thread_id), "post_id": str(post_id), "body": body} | fields


def forum(threads=20, authors=6, longest=7, seed=0, labelled=False):
    """Generic rows, thread by thread, in order."""
    draw, rows = random.Random(seed), []
    for thread in range(threads):
        asker = f"user{draw.randrange(authors)}"
        for position in range(draw.randint(1, longest)):
            act = draw.choice(list(PHRASES)[1:]) if position else "original_question"
            author = asker if not position or act.endswith("feedback") else f"user{draw.randrange(authors)}"
            body = f"{draw.choice(PHRASES[act]).format(draw.choice(THINGS))} It is near the {draw.choice(THINGS)}."
            row = post(
                f"t{thread}", f"p{thread}-{position}", body, author=author, created_at=hour(100 * thread + position)
            )
            rows.append(row | ({"acts": [act]} if labelled else {}))
    return rows


def write_jsonl(uri, rows):
    storage.write(str(uri), "".join(json.dumps(row) + "\n" for row in rows).encode())
    return str(uri)


def settings(*pairs, **flags):
    """In one process unless a test says otherwise, since starting workers takes seconds."""
    return config.load(config.TagSettings, None, pairs, {"workers": 1} | flags)


def tag(inputs, out, *pairs, **flags):
    """`inputs` is a list of rows, or of URIs. Returns the run's row."""
    if inputs and isinstance(inputs[0], dict):
        inputs = [write_jsonl(f"{out}-input.jsonl", inputs)]
    chosen = settings(*pairs, **flags)
    with engines.start(chosen) as engine:
        return commands.tag(list(map(str, inputs)), str(out), chosen, engine)


def read(out, table="posts"):
    """All rows of a table, as a glob would find them."""
    files = [file.uri for file in storage.walk(f"{out}/{table}") if file.uri.endswith(".parquet")]
    return pa.concat_tables(map(tables.read_parquet, files)).to_pylist() if files else []


def posts_by_id(out):
    rows = read(out)
    found = {row["post_id"]: row for row in rows}
    assert len(found) == len(rows), "a post stands twice"
    return found
