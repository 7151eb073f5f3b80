import json
from typing import NamedTuple

import msgspec
import pytest

from darlib import readers, schema
from darlib.config import ReadSettings


class Result(NamedTuple):
    posts: list[dict]
    rejects: list[dict]
    splits: int
    pieces: list

    def __call__(self, *names):
        """A column, or tuples of several."""
        return [post[names[0]] if len(names) == 1 else tuple(post[name] for name in names) for post in self.posts]

    @property
    def reasons(self):
        return sorted((reject["reason"], reject["left_out"]) for reject in self.rejects)

    @property
    def content(self):
        return [{name: value for name, value in post.items() if not name.startswith("source")} for post in self.posts]


def read_all(*inputs, **options):
    settings = ReadSettings(**options)
    planned = readers.plan([str(uri) for uri in inputs], settings)
    splits = msgspec.json.decode(msgspec.json.encode(planned), type=list[readers.Split])
    pieces = [parsed for split in splits for parsed in readers.read(split, settings)]
    for parsed in pieces:
        assert (parsed.posts.schema, parsed.rejects.schema) == (schema.RAW, schema.REJECTS)
        parsed.posts.validate(full=True)
    posts = [post for parsed in pieces for post in parsed.posts.to_pylist()]
    rejects = [reject for parsed in pieces for reject in parsed.rejects.to_pylist()]
    return Result(posts, sorted(rejects, key=lambda reject: tuple(reject.values())), len(splits), pieces)


@pytest.fixture(scope="session")
def read():
    return read_all


@pytest.fixture
def save(tmp_path):
    """Writes bytes or text as they are, a list as JSON lines and a dict as JSON."""

    def write(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        elif isinstance(content, dict):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
