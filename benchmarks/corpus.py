"""Dumps of any size, made of real posts.

Each copy of the posts has new ids, new authors and a stretch of time to itself. Copies therefore share no history
and no output file, so neither a cache nor compression gains from the repeated text.
"""

import gzip
import itertools
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

DATA = Path(__file__).parents[2] / "shared/data"
SHAPES = {
    "forum": "forum posts as they are",
    "chat": "only posts of under 120 characters",
    "long_posts": "20 posts joined into each",
    "long_threads": "threads of 2,000 posts",
    "small_forums": "forums of four posts",
    "skewed": "one author in half of all threads, and one thread of 20,000 posts",
}
Post = dict[str, Any]
_START, _SECONDS_A_POST = 1_262_304_000, 120


@cache
def _threads() -> list[list[Post]]:
    """Oldest first."""
    with gzip.open(DATA / "forum-acts/unlabelled.jsonl.gz") as file:
        rows = msgspec.json.Decoder().decode_lines(file.read())
    threads = [list(posts) for _, posts in itertools.groupby(rows, lambda row: (row["forum"], row["thread_id"]))]
    return sorted(threads, key=lambda posts: posts[0]["created_at"] or "")


def _regrouped(posts: list[Post], size: int) -> list[list[Post]]:
    return [posts[start : start + size] for start in range(0, len(posts), size)]


def _shaped(shape: str, copy: int) -> list[list[Post]]:
    threads = _threads()
    flat = [post for posts in threads for post in posts]
    if shape == "chat":
        return _regrouped([post for post in flat if len(post["body"] or "") < 120], 8)
    if shape == "long_posts":
        pages = _regrouped([post for post in flat if post["markup"] == "html"], 20)
        return _regrouped([posts[0] | {"body": "\n".join(p["body"] or "" for p in posts)} for posts in pages], 8)
    if shape == "long_threads":
        return _regrouped(flat, 2000)
    if shape == "small_forums":
        return _regrouped(flat, 4)
    if shape == "skewed":
        threads = [[*posts[:-1], posts[-1] | {"star": number % 2}] for number, posts in enumerate(threads)]
        if not copy:
            return [[post for posts in threads[:2500] for post in posts][:20_000], *threads[2500:]]
    return threads


def posts(count: int, shape: str = "forum") -> Iterator[Post]:
    """Generic rows of the forum "bench", thread by thread."""
    if shape not in SHAPES:
        raise ValueError(f"the shapes are {', '.join(SHAPES)}")
    made = 0
    for copy in itertools.count():
        for number, thread in enumerate(_shaped(shape, copy)):
            for post in thread:
                if made == count:
                    return
                prefix = f"{copy}-{post['forum']}-"
                yield {
                    "forum": f"bench-{copy}-{number}" if shape == "small_forums" else "bench",
                    "thread_id": f"{copy}-{number}",
                    "post_id": prefix + post["post_id"],
                    "parent_id": prefix + post["parent_id"] if post["parent_id"] and post is not thread[0] else None,
                    "author": "star" if post.get("star") else post["author"] and prefix + post["author"],
                    "created_at": _START + made * _SECONDS_A_POST,
                    "title": post["title"],
                    "body": post["body"],
                    "markup": post["markup"],
                }
                made += 1


def write(folder: Path | str, count: int, shape: str = "forum") -> Path:
    """A JSONL dump of `count` posts in `folder`. One that is already there is kept."""
    path = Path(folder) / f"{shape}-{count}.jsonl"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft, encoder = path.with_suffix(".draft"), msgspec.json.Encoder()
        with draft.open("wb") as file:
            file.writelines(encoder.encode(post) + b"\n" for post in posts(count, shape))
        draft.rename(path)
    return path
