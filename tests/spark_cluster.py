"""A standalone Spark cluster on loopback, from the pyspark wheel: a master and two workers."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time

from c4forge.pipelines.runners.spark.installation import find_spark, spark_environment

# Executors start small and compile little, since they share two cores with everything else.
SMALL = {
    "spark.executor.memory": "600m",
    "spark.executor.cores": "1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.default.parallelism": "4",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}


@contextlib.contextmanager
def standalone_cluster(folder):
    """Yield the master's URL. The daemons keep their logs in the folder."""
    home = find_spark()
    # The master's REST server would open a fixed port.
    java_options = "-XX:TieredStopAtLevel=1 -Dspark.master.rest.enabled=false"
    env = spark_environment(home, local=True) | {"SPARK_DAEMON_JAVA_OPTS": java_options}
    daemons = []

    def start(name, java_class, *arguments):
        command = [home / "bin/spark-class", f"org.apache.spark.deploy.{java_class}"]
        command += ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0", *arguments]
        with open(folder / f"{name}.log", "w") as log:
            daemons.append(subprocess.Popen(command, env=env, stdout=log, stderr=log, process_group=0))

    def wait_for(pattern, times):
        """Return the first match in the master's log, once there are so many."""
        while len(found := re.findall(pattern, (folder / "master.log").read_text())) < times:
            if any(daemon.poll() is not None for daemon in daemons):
                raise RuntimeError("\n".join(log.read_text() for log in folder.glob("*.log")))
            time.sleep(0.1)
        return found[0]

    try:
        start("master", "master.Master")
        url = wait_for(r"Starting Spark master at (\S+)", times=1)
        for name in ("one", "two"):
            start(name, "worker.Worker", "--cores", "1", "--memory", "2g", "--work-dir", folder / name, url)
        wait_for("Registering worker", times=2)
        yield url
    finally:
        for daemon in daemons:
            os.killpg(daemon.pid, signal.SIGKILL)
            daemon.wait()


def log_events(folder):
    """Return Spark's settings for an event log that is one plain file."""
    return {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": str(folder),
        "spark.eventLog.rolling.enabled": "false",
        "spark.eventLog.compress": "false",
    }


def task_ends(event_folder):
    """Return the event with which each task ended."""
    (log,) = event_folder.iterdir()
    events = map(json.loads, log.read_text().splitlines())
    return [event for event in events if event["Event"] == "SparkListenerTaskEnd"]


def shuffled_bytes(tasks):
    # A task that was killed has no metrics.
    metrics = [task["Task Metrics"] for task in tasks if "Task Metrics" in task]
    return sum(one["Shuffle Write Metrics"]["Shuffle Bytes Written"] for one in metrics)
