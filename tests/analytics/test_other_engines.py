import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec

import duckdb
import pandas as pd
import polars as pl
import pytest

from darlib import schema, storage
from darlib.analytics import ddl
from darlib.output import layout
from darlib.output.catalog import read_catalog
from tests.analytics.known import ODD, ROWS

COUNTS = {"posts": {"help": 29, ODD: 4}, "threads": {"help": 11, ODD: 2}}
OTHERS = {"labels": 12, "runs": 1, "set_aside": 0}
SPARK = """
import json, sys
from collections import Counter
from pyspark.sql import SparkSession
out, statements, tables = json.load(sys.stdin)
settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
for statement in statements:
    spark.sql(statement)
found = {}
for table in tables:
    plain, declared = spark.read.parquet(f"{out}/{table}"), spark.table(f"darlib.{table}")
    rows = plain.collect()
    assert plain.dtypes == declared.dtypes, (plain.dtypes, declared.dtypes)
    assert sorted(map(str, rows)) == sorted(map(str, declared.collect())), table
    found[table] = Counter(row.forum for row in rows) if "forum" in plain.columns else len(rows)
print(json.dumps(found))
"""


@pytest.mark.parametrize(
    "read",
    [
        lambda folder: duckdb.sql(f"FROM '{folder}/**/*.parquet'").df(),
        pd.read_parquet,
        pl.read_parquet,
    ],
    ids=["duckdb", "pandas", "polars"],
)
def test_one_plain_call_reads_each_table(known, read):
    assert {table: Counter(read(f"{known}/{table}")["forum"]) for table in COUNTS} == COUNTS
    assert {table: len(read(f"{known}/{table}")) for table in OTHERS} == OTHERS
    acts = Counter(act for acts in read(f"{known}/posts")["acts"] for act in acts)
    assert acts == Counter(act for row in ROWS for act in row["acts"])


@pytest.mark.skipif(not (find_spec("pyspark") and shutil.which("java")), reason="needs PySpark and Java")
def test_spark_reads_the_same_plainly_and_through_the_ddl(known, dar, tmp_path):
    statements = dar("ddl", known).split(";\n")[:-1]
    loopback = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "127.0.0.1"}
    done = subprocess.run(
        [sys.executable, "-c", SPARK],
        input=json.dumps([known, statements, [*COUNTS, *OTHERS]]),
        env=os.environ | loopback | {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout.splitlines()[-1]) == COUNTS | OTHERS


@pytest.fixture
def catalog_on_s3(known, bucket):
    storage.write(f"{bucket}/it's/{layout.CATALOG}", storage.read(f"{known}/{layout.CATALOG}"))
    return f"{bucket}/it's"


@pytest.mark.s3
def test_athena_ddl(catalog_on_s3, bucket, known, dar):
    _, posts, repair, *rest = ddl.statements(catalog_on_s3, None, "forums")
    assert posts.startswith("CREATE EXTERNAL TABLE IF NOT EXISTS forums.posts (\n  `thread_id` string,")
    assert posts.endswith(f"PARTITIONED BY (`forum` string)\nSTORED AS PARQUET\nLOCATION '{bucket}/it\\'s/posts/'")
    assert posts.count("`") == 2 * (len(schema.posts(read_catalog(known).acts)) + 1)
    assert repair == "MSCK REPAIR TABLE forums.posts"
    assert "`stage_seconds` map<string, double>" in rest[-2]
    assert "reads only S3" in dar("ddl", known, "--dialect", "athena", status=1)
    assert "--database" in dar("ddl", known, "--database", "x; DROP", status=1)


@pytest.mark.s3
def test_trino_ddl(catalog_on_s3, bucket):
    _, posts, sync, *rest = ddl.statements(catalog_on_s3, "trino", "forums")
    assert '"acts" array(varchar),' in posts
    assert '"p_junk" real,' in posts
    location = f"external_location = '{bucket}/it''s/posts/'"
    assert posts.endswith(
        f""""forum" varchar\n)\nWITH (format = 'PARQUET', {location}, partitioned_by = ARRAY['forum'])"""
    )
    assert sync == "CALL system.sync_partition_metadata('forums', 'posts', 'FULL')"
    assert '"act_counts" map(varchar, bigint)' in rest[-2]
