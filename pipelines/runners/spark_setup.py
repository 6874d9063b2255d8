"""Finds what a Spark job needs on this machine: Java, spark-submit and the jars of Beam's runner."""

import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from .. import package
from ..crawl.inputs import PathLike
from ..errors import BuildError, UsageError

# The Python SDK and the runner must be of one version.
BEAM_VERSION = "2.77.0"
SPARK_SERIES = "3.5"
JAVA_VERSIONS = (11, 17)
_RUNNER = f"org.apache.beam:beam-runners-spark-3:{BEAM_VERSION}"
# The first clashes with Spark's Guava, and Spark brings the second.
_LEFT_OUT = (
    "org.apache.beam:beam-sdks-java-extensions-google-cloud-platform-core,org.apache.spark:spark-sql-api_2.12"
)
# Spark's own settings would also ask a second site, and trust a half-filled ~/.m2.
_ONLY_MAVEN_CENTRAL = """<ivysettings><settings defaultResolver="central"/>
<resolvers><ibiblio name="central" m2compatible="true"/></resolvers></ivysettings>"""


def find_spark() -> Path:
    """Spark's home, once Java, Spark and Beam are known to fit."""
    _check_java()
    if (beam := metadata.version("apache-beam")) != BEAM_VERSION:
        raise UsageError(f"The Spark runner needs apache-beam {BEAM_VERSION}, and {beam} is installed.")
    pyspark = importlib.util.find_spec("pyspark")
    home = os.environ.get("SPARK_HOME") or (pyspark and pyspark.origin and os.path.dirname(pyspark.origin))
    if not home:
        raise UsageError("Spark is not installed. Install c4forge with its `spark` extra, or set SPARK_HOME.")
    cores = [path.stem for path in Path(home).glob("jars/spark-core_*.jar")]
    if not any(core.startswith(f"spark-core_2.12-{SPARK_SERIES}.") for core in cores):
        found = cores[0] if cores else "no Spark"
        raise UsageError(
            f"Beam's runner needs Spark {SPARK_SERIES} for Scala 2.12, and {home} holds {found}."
        )
    return Path(home)


def _check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java, wanted = shutil.which(f"{home}/bin/java" if home else "java"), " or ".join(map(str, JAVA_VERSIONS))
    answer = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    if not (version := re.search(r'version "(?:1\.)?(\d+)', answer)):
        raise UsageError(
            f"Spark needs Java {wanted}, and there is none {'in JAVA_HOME' if home else 'on the PATH'}."
        )
    if int(version[1]) not in JAVA_VERSIONS:
        raise UsageError(f"Spark needs Java {wanted}, and {java} is Java {version[1]}. Set JAVA_HOME.")


def find_jars(named: PathLike | None, home: Path, tell: Callable[[str], None]) -> list[Path]:
    folder = (
        Path(named).expanduser().absolute() if named else package.cache_root() / f"spark-jars-{BEAM_VERSION}"
    )
    if not named and not folder.exists():
        tell(f"Fetching Beam's Spark runner from Maven Central, once, into {folder}.")
        _fetch_jars(folder, home)
    jars = sorted(folder.glob("*.jar"))
    if not any(f"beam-runners-spark-3-{BEAM_VERSION}" in jar.name for jar in jars):
        raise UsageError(f"{folder} does not hold the jars of beam-runners-spark-3 {BEAM_VERSION}.")
    return jars


def _fetch_jars(folder: Path, home: Path) -> None:
    """Has spark-submit resolve them, for a job that then does nothing."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        Path(scratch, "ivy.xml").write_text(_ONLY_MAVEN_CENTRAL)
        zipfile.ZipFile(Path(scratch, "empty.jar"), "w").close()
        options = ["--master", "local", "--packages", _RUNNER, "--exclude-packages", _LEFT_OUT]
        options += [
            "--conf",
            f"spark.jars.ivySettings={scratch}/ivy.xml",
            "--conf",
            f"spark.jars.ivy={scratch}",
        ]
        command = [str(home / "bin/spark-submit"), *options, "--class", "none", f"{scratch}/empty.jar"]
        result = subprocess.run(
            command, capture_output=True, text=True, env=spark_environment(home, local=True)
        )
        log = result.stdout + result.stderr
        if "Failed to load class none" not in log:
            cause = next((line for line in log.splitlines() if "Exception" in line), log[-200:])
            raise BuildError(
                f"Beam's Spark runner could not be fetched; --jars takes it from a folder. {cause:.300}"
            )
        if not folder.exists():
            Path(scratch, "jars").rename(folder)


def spark_environment(home: Path, local: bool) -> dict[str, str]:
    on_loopback = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"} if local else {}
    return os.environ | {"SPARK_HOME": str(home)} | on_loopback
