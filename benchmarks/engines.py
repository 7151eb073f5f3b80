"""`dar tag` on both engines, on disk and from S3 to S3, start-up included.

    .ci/seaweedfs python -m benchmarks.engines WORK [POSTS...] [--model URI] [--earlier PATH/TO/dar]

S3 is the server at DAR_TEST_S3, behind a proxy that delays each request by 20 ms. Without one, its rows are left out.
With --earlier, another install of darlib tags the same dumps on disk, and must give the same posts.
"""

import argparse
import gzip
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from benchmarks import corpus
from benchmarks.command import DAR, Cost, run
from benchmarks.proxy import Proxy
from benchmarks.table import Row, faster, show
from darlib import hashing, storage
from darlib.columns import filled
from darlib.engines import loopback
from darlib.storage import s3_client, tables

_DELAY = 0.02
_SMALL_FORUMS_POSTS = 8000
_BUCKET = "s3://benchmark"


def agreement(out: str, expected: str) -> tuple[int, int, float]:
    """The posts, those with the same acts and history and probabilities within 0.001, and the widest gap."""
    posts, same, widest = 0, 0, 0.0
    for files in zip(storage.walk(f"{out}/posts"), storage.walk(f"{expected}/posts"), strict=True):
        a, b = (tables.read_parquet(file.uri).sort_by("post_id") for file in files)
        if a["post_id"] != b["post_id"]:
            raise AssertionError(f"{files[0].uri} and {files[1].uri} hold different posts")
        gap = np.max([abs(filled(a[name], 0) - filled(b[name], 0)) for name in a.column_names if name[:2] == "p_"], 0)
        keys = (hashing.key(pc.binary_join(t["acts"], " "), t["next_act"], t["history_posts"]) for t in (a, b))
        equal = np.equal(*keys)
        posts, same, widest = posts + len(a), same + int((equal & (gap <= 1e-3)).sum()), max(widest, float(gap.max()))
    return posts, same, widest


def _tag(dump: object, out: object, options: Sequence[str], dar: str = DAR) -> Cost:
    storage.delete(str(out))
    return run("tag", dump, "--out", out, *options, dar=dar)


def _check(out: object, expected: object, size: int, share: float = 0.999) -> None:
    posts, same, widest = agreement(str(out), str(expected))
    if posts != size or same < share * size:
        raise AssertionError(f"of {size} posts {out} has {posts}, and {same} of them as {expected} does")
    print(f"{out}: {same:,} of {posts:,} posts agree, and probabilities within {widest:.1g}", file=sys.stderr)
    storage.delete(str(out))


@contextmanager
def _s3(endpoint: str) -> Iterator[Proxy]:
    keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "testing")
    variables = keys | {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    with loopback.environment(variables | {"AWS_ENDPOINT_URL": endpoint}), Proxy(_DELAY).before(endpoint) as proxy:
        if not s3_client.client().list_buckets()["Buckets"]:
            s3_client.client().create_bucket(Bucket=s3_client.locate(_BUCKET)[0])
        with loopback.environment({"AWS_ENDPOINT_URL": proxy.url}):  # this process's own client is not delayed
            yield proxy


def _from_s3_to_s3(dump: Path, size: int, expected: Path, on_disk: Cost, options: Sequence[str]) -> Iterator[Row]:
    for engine in ("local", "cluster") if (endpoint := os.environ.get("DAR_TEST_S3", "")) else ():
        with _s3(endpoint) as proxy:
            if not storage.exists(uri := f"{_BUCKET}/{dump.name}"):
                s3_client.client().upload_file(str(dump), *s3_client.locate(uri))
            cost = _tag(uri, f"{_BUCKET}/out", [*options, f"--engine={engine}"])
            _check(f"{_BUCKET}/out", expected, size)
        traffic = f"{proxy.requests.total():,} requests, {sum(proxy.sizes) / 1e6:,.0f} MB"
        what = f"{engine} engine, {size:,} posts, S3 to S3 ({cost.seconds:.1f} s, {traffic})"
        yield faster(what, size / cost.seconds, "local engine on disk", size / on_disk.seconds)


def rows(work: Path, sizes: Sequence[int], model: str | None = None, earlier: str | None = None) -> Iterator[Row]:
    local, other, options = work / "local", work / "other", [f"--model={model}"] if model else []
    for size in sizes:
        dump = corpus.write(work, size)
        cost = _tag(dump, local, options)
        yield Row(f"local engine, {size:,} posts, on disk", f"{cost.seconds:.1f} s, {cost.memory / 1e9:.2f} GB")
        if earlier:
            before = _tag(dump, other, options, earlier)
            _check(other, local, size, 0.9)  # it may clean some texts otherwise, which moves their threads and history
            peer = f"the earlier darlib ({before.seconds:.1f} s, {before.memory / 1e9:.2f} GB)"
            yield faster("the same", size / cost.seconds, peer, size / before.seconds)
        yield from _from_s3_to_s3(dump, size, local, cost, options)

    with dump.open("rb") as plain, gzip.open(packed := work / "dump.jsonl.gz", "wb", 1) as file:
        shutil.copyfileobj(plain, file)
    yield Row(f"local engine, {size:,} posts in one gzip file", f"{_tag(packed, other, options).seconds:.1f} s")
    _check(other, local, size)
    cost = _tag(corpus.write(work, _SMALL_FORUMS_POSTS, "small_forums"), other, options)
    sizes = [len(tables.read_parquet(file.uri, ["post_id"])) for file in storage.walk(f"{other}/posts")]
    if sum(sizes) != _SMALL_FORUMS_POSTS:
        raise AssertionError(f"{other} has {sum(sizes)} posts")
    yield Row(f"local engine, {sum(sizes):,} posts in {len(sizes):,} forums", f"{cost.seconds:.1f} s")
    storage.delete(str(other))
    storage.delete(str(local))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("sizes", type=int, nargs="*", default=[200_000, 1_000_000, 2_000_000])
    parser.add_argument("--model")
    parser.add_argument("--earlier")
    given = parser.parse_args()
    show(rows(given.work, given.sizes, given.model, given.earlier))
