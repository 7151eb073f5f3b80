"""A practice cluster on loopback: SeaweedFS, a Spark master and worker, and a Ray head with a second node."""

import argparse
import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pyspark

from darlib.engines import loopback
from darlib.engines.cores import cores
from darlib.errors import DarError
from darlib.storage import s3_client

HOST, BUCKET = "127.0.0.1", "darlib"
SEAWEEDFS = Path(__file__).absolute().with_name("seaweedfs")
START_SECONDS = 180


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class Cluster:
    """Its folder has the bucket, which outlives the cluster, and under run/ the logs and the process ids."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.run, self.env = self.folder / "run", self.folder / "env"

    def up(self) -> None:
        if self.processes():
            raise DarError(f"a practice cluster is running from {self.folder}. `make cluster-down` stops it")
        subprocess.run([SEAWEEDFS], check=True)
        self.down()
        shutil.rmtree(self.run, ignore_errors=True)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.run.mkdir(mode=0o700)
        try:
            self._start_all()
        except BaseException:
            self.down()
            raise

    def _start_all(self) -> None:
        gcs, dashboard, spark, spark_ui, *seaweed = free_ports(12)
        master = f"spark://{HOST}:{spark}"
        variables = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{seaweed[0]}",
            "AWS_ACCESS_KEY_ID": "practice",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "RAY_ADDRESS": f"{HOST}:{gcs}",
            "DAR_SPARK_MASTER": master,
            "SPARK_CONF_DIR": str(self.run),
            "PYSPARK_PYTHON": sys.executable,
        } | (loopback.RAY | loopback.ray_token() | loopback.SPARK)
        stale = ["AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3", "RAY_API_SERVER_ADDRESS"]
        for name in stale:
            os.environ.pop(name, None)
        os.environ.update(variables, PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

        self._start("seaweedfs", SEAWEEDFS, self.folder / "s3", *seaweed)
        self._start_spark(master, spark, spark_ui)
        self._start_ray(gcs, dashboard)
        self._await_log("spark-worker", "Successfully registered with master")
        self._await("seaweedfs", _make_bucket)
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        self.env.touch(0o600)
        self.env.write_text(f"unset {' '.join(stale)}\n{exports}")
        print(f"Ray      http://{HOST}:{dashboard}\nSpark    http://{HOST}:{spark_ui}")
        print(f"S3       {variables['AWS_ENDPOINT_URL']}, with the bucket s3://{BUCKET}")
        print(f"`make submit-train` and `make submit-tag` now go here. For `dar`, first run: . {self.env}")

    def _start_spark(self, master: str, port: int, ui_port: int) -> None:
        properties = {
            "spark.master": master,
            "spark.master.rest.enabled": "false",
            "spark.authenticate": "true",
            "spark.authenticate.secret": secrets.token_hex(32),
            "spark.driver.host": HOST,
            "spark.executor.cores": 1,
            "spark.ui.enabled": "false",
            "spark.log.level": "WARN",
            "spark.driver.extraJavaOptions": loopback.LIGHT_JVM,
            "spark.executor.extraJavaOptions": loopback.LIGHT_JVM,
        }
        (self.run / "spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in properties.items()))
        launcher, deploy = Path(pyspark.__file__).with_name("bin") / "spark-class", "org.apache.spark.deploy"
        with loopback.environment({"SPARK_DAEMON_JAVA_OPTS": loopback.LIGHT_JVM}):
            ports = ["--host", HOST, "--port", port, "--webui-port", ui_port]
            self._start("spark-master", launcher, f"{deploy}.master.Master", *ports)
            self._await_log("spark-master", "I have been elected leader")
            size = ["--cores", cores(), "--memory", f"{cores()}g", "--work-dir", self.run / "spark-work"]
            self._start("spark-worker", launcher, f"{deploy}.worker.Worker", "--webui-port", 0, *size, master)

    def _start_ray(self, gcs: int, dashboard: int) -> None:
        scratch = tempfile.mkdtemp(prefix="dar", dir="/tmp")  # a socket's path has at most 107 characters
        (self.run / "ray").symlink_to(scratch)
        with loopback.environment(loopback.ray_home(Path(scratch, "home")) | {"RAY_TMPDIR": scratch}):
            self._start("ray", sys.executable, Path(__file__).with_name("practice_ray.py").absolute(), gcs, dashboard)
        self._await_log("ray", "Both nodes are up")

    def _start(self, name: str, *command: object) -> None:
        with open(self.run / f"{name}.log", "wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = psutil.Popen(list(map(str, command)), cwd=self.run, start_new_session=True, **streams)
        (self.run / f"{name}.pid").write_text(json.dumps([process.pid, _birth(process)]))

    def _await(self, name: str, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if name not in self.processes() or time.monotonic() > deadline:
                raise DarError(f"{name} did not start. See {self.run / name}.log")
            time.sleep(0.3)

    def _await_log(self, name: str, words: str) -> None:
        self._await(name, lambda: words in (self.run / f"{name}.log").read_text(errors="replace"))

    def processes(self) -> dict[str, psutil.Process]:
        """The services that still run. A process's birth tells it from a later one with the same id."""
        found = {}
        for file in self.run.glob("*.pid"):
            pid, birth = json.loads(file.read_text())
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                if abs(_birth(process) - birth) < 0.1 and process.status() != psutil.STATUS_ZOMBIE:
                    found[file.stem] = process
        return found

    def down(self) -> None:
        """Ends the services and their descendants, and no other process."""
        services = list(self.processes().values())
        everyone = services + [child for service in services for child in service.children(recursive=True)]
        for signal, processes in ((psutil.Process.terminate, services), (psutil.Process.kill, everyone)):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    signal(process)
            deadline = time.monotonic() + 20
            while self.processes() and time.monotonic() < deadline:
                time.sleep(0.2)
        self.env.unlink(missing_ok=True)
        shutil.rmtree((self.run / "ray").resolve(), ignore_errors=True)


def _birth(process: psutil.Process) -> float:
    """Seconds after boot, which setting the clock does not change."""
    return process.create_time() - psutil.boot_time()


def _make_bucket() -> bool:
    from botocore.exceptions import BotoCoreError, ClientError

    with suppress(BotoCoreError, ClientError):
        if BUCKET not in [bucket["Name"] for bucket in s3_client.client().list_buckets()["Buckets"]]:
            s3_client.client().create_bucket(Bucket=BUCKET)
        return True
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["up", "down"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    try:
        getattr(Cluster(arguments.folder), arguments.action)()
    except (DarError, subprocess.CalledProcessError) as error:
        sys.exit(f"dar: {error}")
