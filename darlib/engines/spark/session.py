"""Stages and shuffles on Spark. Rows stay in Arrow: the JVM sees shard numbers and whole serialised batches."""

import gc
import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from darlib import storage
from darlib.config import JobSettings
from darlib.engines import loopback, reach, remote
from darlib.engines.cores import cores
from darlib.errors import DarError, UnavailableError
from darlib.output.run import Tally
from darlib.pipeline.runner import Task
from darlib.pipeline.staging import Staging, addressed

if TYPE_CHECKING:
    from pyspark import SparkContext

log = logging.getLogger(__name__)
_DRIVER_MERGES = 256
"""The tallies of more tasks than this are merged on the executors first."""
_LOGGING = (remote.PACKAGE / "engines/spark/log4j2.properties").as_uri()
_OWN = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.authenticate": "true",
    "spark.driver.extraJavaOptions": f"{loopback.LIGHT_JVM} -Dlog4j2.configurationFile={_LOGGING}",
}


class Spark:
    def __init__(self, settings: JobSettings, started: ExitStack) -> None:
        self.settings, self.cluster, self.started = settings, settings.cluster, started
        self.is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        named = self.cluster.spark_master or (None if self.is_submitted else os.environ.get("DAR_SPARK_MASTER"))
        self.is_own = (named or "").startswith("local") or not (named or self.is_submitted)
        self.master = named or (f"local[{settings.workers or cores()},{remote.ATTEMPTS}]" if self.is_own else None)

    def check(self) -> None:
        if not (self.is_submitted or os.environ.get("JAVA_HOME") or shutil.which("java")):
            raise DarError("Spark needs Java 17 or later, and there is none. Run `make java`, or set JAVA_HOME")
        if self.master and "://" in self.master:
            addresses = self.master.removeprefix("k8s://").removeprefix("spark://").split(",")
            reach.knock("the Spark master", addresses, self.cluster.connect_seconds)

    @cached_property
    def context(self) -> SparkContext:
        from py4j.protocol import Py4JError
        from pyspark import SparkConf, SparkContext
        from pyspark.errors import PySparkException

        properties: dict[str, object] = {"spark.ui.showConsoleProgress": sys.stderr.isatty()}
        variables = {"PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable)}
        if self.is_own:
            properties |= _OWN | {"spark.driver.memory": f"{max(1024, 256 * (self.settings.workers or cores()))}m"}
            variables |= loopback.SPARK
        conf = SparkConf()
        for name, value in (properties | self.cluster.spark).items():
            conf.set(name, str(value).lower() if isinstance(value, bool) else str(value))
        if self.master:
            conf.setMaster(self.master)
        create = partial(SparkContext, appName="darlib", conf=conf)
        try:
            with loopback.environment(variables):
                SparkContext._ensure_initialized(conf=conf)
                if (master := SparkConf().get("spark.master", "")).startswith("spark://"):
                    seconds = self.cluster.connect_seconds
                    silence = (
                        f"the Spark master at {master} did not accept the job in {seconds} s. "
                        "Check the address, the Spark version and spark.authenticate.secret"
                    )
                    context = reach.within(seconds, create, silence, partial(_is_dialling, SparkContext._jvm))
                else:
                    context = create()
        except (Py4JError, PySparkException) as error:
            if "JAVA_GATEWAY_EXITED" in str(error):
                raise UnavailableError("Spark did not start, as it says above. It needs Java 17 or later") from None
            raise remote.failure("starting Spark", error) from error
        self.started.callback(context.stop)
        return context

    @contextmanager
    def _job(self, name: str) -> Iterator[SparkContext]:
        from py4j.protocol import Py4JError

        self.context.setJobDescription(name)
        try:
            yield self.context
        except Py4JError as error:
            raise remote.failure(f"{name} on Spark", error) from error

    def run(self, name: str, task: Task, shards: Sequence[int]) -> Tally:
        """A Spark task a shard. Returns the sum of their tallies."""
        attempt = partial(remote.attempt, task, None if self.is_own else remote.code_version())
        with self._job(name) as context:
            outcomes = context.parallelize(list(shards), len(shards)).map(partial(_settled, attempt))
            return remote.result(outcomes.treeReduce(_merged, 1 if len(shards) <= _DRIVER_MERGES else 2))

    def regroup(self, staging: Staging, name: str) -> None:
        """In place, every shard opens every sender's file. That beats a shuffle only while the senders are few."""
        if storage.exists(f"{staging.uri}/{name}/regrouped") or not (senders := staging.sent(name)):
            return
        most = self.cluster.shuffle_above
        shuffles = len(senders) > ((8 if storage.is_s3(staging.uri) else 256) if most is None else most)
        if shuffles:
            with storage.open_file(senders[0]) as file:
                schema = pa.ipc.open_file(file).schema.remove_metadata()
            with self._job(f"shuffle of {name}") as context:
                pieces = context.parallelize(senders, len(senders)).flatMap(_pieces)
                pieces.groupByKey(len(senders), int).foreach(partial(_keep, staging, name, schema))
            staging.mark_regrouped(name)
        size = sum(file.size for file in storage.walk(f"{staging.uri}/{name}/sent"))
        log.info("%s: %d bytes from %d tasks, %s", name, size, len(senders), "shuffled" if shuffles else "in place")


def _is_dialling(jvm: Any) -> bool:
    """Whether the driver has begun to call its master. Its own start before that is long on a busy machine."""
    return "appclient-register" in jvm.java.util.Objects.toString(jvm.Thread.getAllStackTraces().keySet())


def _settled(attempt: Callable[[int], Tally | Exception], shard: int) -> Tally | Exception:
    """Spark collects garbage after every task, which takes a tenth of a second unless Numba's objects are frozen."""
    outcome = attempt(shard)
    gc.collect()
    gc.freeze()
    return outcome


def _merged(a: Tally | Exception, b: Tally | Exception) -> Tally | Exception:
    if isinstance(a, Exception):
        return a
    if isinstance(b, Exception):
        return b
    a.merge(b)
    return a


def _pieces(uri: str) -> Iterator[tuple[int, bytes]]:
    reader = pa.ipc.open_file(storage.read(uri))
    for index, shard in enumerate(addressed(reader)):
        yield shard, reader.get_batch(index).serialize().to_pybytes()


def _keep(staging: Staging, name: str, schema: pa.Schema, group: tuple[int, Iterable[bytes]]) -> None:
    shard, pieces = group
    staging.keep(name, shard, pa.Table.from_batches([pa.ipc.read_record_batch(piece, schema) for piece in pieces]))
