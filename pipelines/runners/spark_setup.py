"""Finds what a Spark job needs on this machine: Java, spark-submit and the jars of Beam's runner."""

import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from .. import package
from ..errors import BuildError, UsageError
from ..storage import PathLike

# The runner speaks Beam's portable protocol, so it may be older than the Python SDK.
RUNNER, RUNNER_VERSION = "beam-runners-spark-4", "2.77.0"
SPARK_MAJOR_VERSION, SCALA_VERSION = 4, "2.13"
JAVA_VERSION = 25
_LEFT_OUT = (
    # It clashes with Spark's Guava.
    "org.apache.beam:beam-sdks-java-extensions-google-cloud-platform-core",
    # Spark brings its own of these two.
    f"org.apache.spark:spark-sql-api_{SCALA_VERSION}",
    "org.slf4j:slf4j-jdk14",
)
# Spark's own settings would also ask a second site, and trust a half-filled ~/.m2.
_ONLY_MAVEN_CENTRAL = """<ivysettings><settings defaultResolver="central"/>
<resolvers><ibiblio name="central" m2compatible="true"/></resolvers></ivysettings>"""


def find_spark() -> Path:
    """Return Spark's home, once Java and Spark are known to fit Beam's runner."""
    _check_java()
    pyspark = importlib.util.find_spec("pyspark")
    home = os.environ.get("SPARK_HOME") or (pyspark and pyspark.origin and os.path.dirname(pyspark.origin))
    if not home:
        raise UsageError("Spark is not installed. Install c4forge with its `spark` extra, or set SPARK_HOME.")
    cores = [path.stem for path in Path(home).glob("jars/spark-core_*.jar")]
    if not any(core.startswith(f"spark-core_{SCALA_VERSION}-{SPARK_MAJOR_VERSION}.") for core in cores):
        found = cores[0] if cores else "no Spark"
        raise UsageError(
            f"Beam's runner needs Spark {SPARK_MAJOR_VERSION} for Scala {SCALA_VERSION}, "
            f"and {home} holds {found}."
        )
    return Path(home)


def _check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(f"{home}/bin/java" if home else "java")
    answer = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    if not (version := re.search(r'version "(?:1\.)?(\d+)', answer)):
        place = "in JAVA_HOME" if home else "on the PATH"
        raise UsageError(f"Spark needs Java {JAVA_VERSION}, and there is none {place}.")
    if int(version[1]) < JAVA_VERSION:
        raise UsageError(f"Spark needs Java {JAVA_VERSION}, and {java} is Java {version[1]}. Set JAVA_HOME.")


def find_jars(named: PathLike | None, home: Path, tell: Callable[[str], None]) -> list[Path]:
    runner = f"{RUNNER}-{RUNNER_VERSION}"
    folder = Path(named).expanduser().absolute() if named else package.cache_root() / runner
    if not named and not all(map(_is_sound, folder.glob("*.jar"))):
        tell(f"A jar in {folder} is damaged.")
        shutil.rmtree(folder)
    if not named and not folder.exists():
        tell(f"Fetching Beam's Spark runner from Maven Central, once, into {folder}.")
        _fetch_jars(folder, home)
    jars = sorted(folder.glob("*.jar"))
    if not any(runner in jar.name for jar in jars):
        raise UsageError(f"{folder} does not hold the jars of {RUNNER} {RUNNER_VERSION}.")
    return jars


def _is_sound(jar: Path) -> bool:
    try:
        with zipfile.ZipFile(jar) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile, zlib.error, EOFError:
        return False


def _fetch_jars(folder: Path, home: Path) -> None:
    """Has spark-submit resolve them, for a job that then does nothing."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        Path(scratch, "ivy.xml").write_text(_ONLY_MAVEN_CENTRAL)
        zipfile.ZipFile(Path(scratch, "empty.jar"), "w").close()
        options = [
            "--master=local",
            f"--packages=org.apache.beam:{RUNNER}:{RUNNER_VERSION}",
            f"--exclude-packages={','.join(_LEFT_OUT)}",
            f"--conf=spark.jars.ivySettings={scratch}/ivy.xml",
            f"--conf=spark.jars.ivy={scratch}",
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
