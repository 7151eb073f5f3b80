"""The session with a Spark cluster, or a Spark of the run's own."""

import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from darlib.config import JobSettings
from darlib.engines import loopback, reach, remote
from darlib.engines.cores import cores
from darlib.errors import DarError, UnavailableError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_LOGGING = (remote.PACKAGE / "engines/spark/log4j2.properties").as_uri()
_PROPERTIES = {
    "spark.sql.adaptive.enabled": False,  # a partition is a shard, so there is nothing to merge or to plan anew
    "spark.sql.maxPlanStringLength": 20_000,
    "spark.sql.inMemoryColumnarStorage.compressed": False,
    "spark.sql.execution.arrow.maxBytesPerBatch": "8m",
}
_OWN = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": False,
    "spark.authenticate": True,
    "spark.shuffle.compress": False,  # it crosses no network
    "spark.driver.extraJavaOptions": f"{loopback.LIGHT_JVM} -Dlog4j2.configurationFile={_LOGGING}",
}


class Spark:
    def __init__(self, settings: JobSettings) -> None:
        self.settings, self.cluster, self.scratch = settings, settings.cluster, ""
        self.is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        named = self.cluster.spark_master or (None if self.is_submitted else os.environ.get("DAR_SPARK_MASTER"))
        self.is_own = (named or "").startswith("local") or not (named or self.is_submitted)
        self.master = named or (f"local[{settings.workers or cores()},{remote.ATTEMPTS}]" if self.is_own else None)
        self._session: SparkSession | None = None
        self.outputs: dict[int, DataFrame] = {}
        """What each step wrote, while a later one needs it."""

    def check(self) -> None:
        if not (self.is_submitted or os.environ.get("JAVA_HOME") or shutil.which("java")):
            raise DarError("Spark needs Java 17 or later, and there is none. Run `make java`, or set JAVA_HOME")
        if self.master and "://" in self.master:
            addresses = self.master.removeprefix("k8s://").removeprefix("spark://").split(",")
            reach.require_listener("the Spark master", addresses, self.cluster.connect_seconds)

    @contextmanager
    def for_one_run(self, scratch: str) -> Iterator[None]:
        """Spark's shuffle files hold posts' text, so a Spark of the run's own keeps them in its scratch folder."""
        self.scratch = scratch
        try:
            yield
        finally:
            if self._session:
                self._session.stop()
            self._session, self.outputs = None, {}

    @property
    def session(self) -> SparkSession:
        self._session = self._session or self._start()
        return self._session

    def _start(self) -> SparkSession:
        from py4j.protocol import Py4JError
        from pyspark import SparkConf, SparkContext
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession

        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # no row passes through pandas
        properties: dict[str, object] = _PROPERTIES | {"spark.ui.showConsoleProgress": sys.stderr.isatty()}
        variables = {"PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable)}
        if self.is_own:
            memory = f"{max(2048, 512 * (self.settings.workers or cores()))}m"
            properties |= _OWN | {"spark.driver.memory": memory, "spark.local.dir": self.scratch}
            variables |= loopback.SPARK
        conf = SparkConf().setAppName("darlib")
        for name, value in (properties | self.cluster.spark).items():
            conf.set(name, str(value).lower() if isinstance(value, bool) else str(value))
        if self.master:
            conf.setMaster(self.master)
        try:
            with loopback.environment(variables):
                SparkContext._ensure_initialized(conf=conf)
                if not (master := conf.get("spark.master", SparkConf().get("spark.master", ""))).startswith("spark://"):
                    return SparkSession(SparkContext(conf=conf))
                message = (
                    f"the Spark master at {master} did not accept the job in {self.cluster.connect_seconds} s. "
                    "Check the address, the Spark version and spark.authenticate.secret"
                )
                return SparkSession(
                    reach.within(self.cluster.connect_seconds, lambda: SparkContext(conf=conf), message)
                )
        except (Py4JError, PySparkException) as error:
            if isinstance(error, PySparkException) and error.getCondition() == "JAVA_GATEWAY_EXITED":
                raise UnavailableError("Spark did not start, as it says above. It needs Java 17 or later") from None
            raise remote.failure("starting Spark", error) from error
