import os

import numpy as np
import pyarrow as pa
import pytest

from darlib import storage
from darlib.errors import DarError, UnavailableError
from darlib.storage import s3_client, tables


def names(uri):
    return [file.uri.removeprefix(f"{uri}/") for file in storage.walk(uri)]


@pytest.mark.parametrize("name", ["plain", "forum=a%2Fb%20c/part", "é +&?#.json"])
def test_a_file_is_written_moved_and_deleted_under_any_name(place, name):
    storage.write(f"{place}/from/{name}", b"new")
    storage.write(f"{place}/to/{name}", b"old")
    storage.move([f"{place}/from/{name}"], [f"{place}/to/{name}"])
    assert names(place) == [f"to/{name}"]
    assert storage.read(f"{place}/to/{name}") == b"new"
    storage.delete(f"{place}/to/{name}")
    assert not storage.exists(f"{place}/to/{name}")


def test_a_missing_file(place):
    storage.write(f"{place}/folder/file", b"")
    for call in (storage.read, storage.open_file):
        with pytest.raises(FileNotFoundError):
            call(f"{place}/none")
    storage.delete(f"{place}/none")
    assert names(f"{place}/none") == []
    assert not storage.exists(f"{place}/folder")
    assert storage.exists(f"{place}/folder/file")


def test_a_folder_is_not_its_longer_named_neighbours(place):
    for name in ("posts/b", "posts/a/1", "posts-input.jsonl", "posts2/c"):
        storage.write(f"{place}/{name}", b"x")
    assert names(f"{place}/posts") == ["a/1", "b"]
    assert [file.size for file in storage.walk(f"{place}/posts/b")] == [1]
    storage.delete(f"{place}/posts")
    assert names(place) == ["posts-input.jsonl", "posts2/c"]


def test_a_failed_write_leaves_the_old_file(place):
    storage.write(f"{place}/file", b"old")
    with pytest.raises(ZeroDivisionError), storage.create(f"{place}/file") as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert names(place) == ["file"]
    assert storage.read(f"{place}/file") == b"old"


def test_the_version_follows_the_content(place):
    versions = set()
    for content in (b"one", b"two"):
        storage.write(f"{place}/file", content)
        versions |= {file.version for file in storage.walk(place)}
    assert len(versions) == 2


def test_reading_by_range(place):
    content = np.random.default_rng(0).bytes(2_500_000)
    storage.write(f"{place}/file", content)
    with storage.open_file(f"{place}/file") as file:
        assert file.read(10) == content[:10]
        file.seek(-5, os.SEEK_END)
        assert (file.read(50), file.read(1)) == (content[-5:], b"")
        file.seek(1_200_000)
        assert file.read() == content[1_200_000:]
    assert storage.read(f"{place}/file", range(5, 9)) == content[5:9]


def test_tables_come_back_as_written(place):
    table = pa.table({"text": ["a", None], "acts": [["x"], []]})
    storage.write(f"{place}/t.parquet", tables.to_parquet(table))
    storage.write(f"{place}/t.arrow", tables.to_arrow(table))
    assert tables.read_parquet(f"{place}/t.parquet").to_pylist() == table.to_pylist()
    assert tables.read_arrow(f"{place}/t.arrow") == table


def test_a_linked_folder_is_walked(tmp_path):
    storage.write(f"{tmp_path}/real/file", b"")
    (tmp_path / "dump").mkdir()
    (tmp_path / "dump/link").symlink_to(tmp_path / "real")
    assert names(f"{tmp_path}/dump") == ["link/file"]


def test_another_scheme_is_refused():
    with pytest.raises(DarError, match="a path or s3://"):
        storage.read("gs://bucket/key")


@pytest.mark.s3
def test_an_object_that_changes_while_it_is_read_is_an_error(bucket):
    storage.write(f"{bucket}/file", b"one")
    with storage.open_file(f"{bucket}/file") as file:
        storage.write(f"{bucket}/file", b"two")
        with pytest.raises(UnavailableError, match="changed while"):
            file.read()


@pytest.mark.s3
def test_a_missing_bucket_is_not_an_empty_folder(s3_endpoint):
    with pytest.raises(UnavailableError, match="NoSuchBucket"):
        names("s3://no-such-bucket/out")


@pytest.mark.s3
def test_more_objects_than_one_listing_holds(bucket):
    def shorten(params, **_):
        params.setdefault("MaxKeys", 2)

    for number in range(5):
        storage.write(f"{bucket}/many/{number}", b"")
    events = s3_client.client().meta.events
    events.register("provide-client-params.s3.ListObjectsV2", shorten)
    try:
        assert names(f"{bucket}/many") == list("01234")
        storage.delete(f"{bucket}/many")
        assert names(bucket) == []
    finally:
        events.unregister("provide-client-params.s3.ListObjectsV2", shorten)
