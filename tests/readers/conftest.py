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
    chunks: list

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
    chunks = [chunk for split in splits for chunk in readers.read(split, settings)]
    for chunk in chunks:
        assert (chunk.posts.schema, chunk.rejects.schema) == (schema.RAW, schema.REJECTS)
        chunk.posts.validate(full=True)
    posts = [post for chunk in chunks for post in chunk.posts.to_pylist()]
    rejects = [reject for chunk in chunks for reject in chunk.rejects.to_pylist()]
    return Result(posts, sorted(rejects, key=lambda reject: tuple(reject.values())), len(splits), chunks)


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
