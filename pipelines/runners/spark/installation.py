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

from ... import package
from ...errors import BuildError, UsageError
from ...storage import PathLike

RUNNER = "beam-runners-spark-4"
# The runner speaks Beam's portable protocol, so it may be older than the Python SDK.
RUNNER_VERSION = "2.77.0"
SPARK_MAJOR_VERSION = 4
SCALA_VERSION = "2.13"
JAVA_VERSION = 25

_EXCLUDED_PACKAGES = (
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
    home = _spark_home()
    core_jars = [path.stem for path in home.glob("jars/spark-core_*.jar")]
    if not any(name.startswith(f"spark-core_{SCALA_VERSION}-{SPARK_MAJOR_VERSION}.") for name in core_jars):
        found = core_jars[0] if core_jars else "no Spark"
        raise UsageError(
            f"Beam's runner needs Spark {SPARK_MAJOR_VERSION} for Scala {SCALA_VERSION}, "
            f"and {home} holds {found}."
        )
    return home


def _spark_home() -> Path:
    if home := os.environ.get("SPARK_HOME"):
        return Path(home)
    pyspark = importlib.util.find_spec("pyspark")
    if pyspark and pyspark.origin:
        return Path(pyspark.origin).parent
    raise UsageError("Spark is not installed. Install c4forge with its `spark` extra, or set SPARK_HOME.")


def _check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(f"{home}/bin/java" if home else "java")
    version = _java_version(java) if java else None
    if version is None:
        place = "in JAVA_HOME" if home else "on the PATH"
        raise UsageError(f"Spark needs Java {JAVA_VERSION}, and there is none {place}.")
    if version < JAVA_VERSION:
        raise UsageError(f"Spark needs Java {JAVA_VERSION}, and {java} is Java {version}. Set JAVA_HOME.")


def _java_version(java: str) -> int | None:
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    # Java 8 calls itself 1.8.
    found = re.search(r'version "(?:1\.)?(\d+)', banner)
    return int(found[1]) if found else None


def spark_environment(home: Path, local: bool) -> dict[str, str]:
    """Return the environment of Spark's programs. With `local`, Spark's own ports stay on loopback."""
    environment = os.environ | {"SPARK_HOME": str(home)}
    if local:
        environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    return environment


def find_jars(users_folder: PathLike | None, home: Path, tell: Callable[[str], None]) -> list[Path]:
    """Return the jars of Beam's runner, from the user's folder or else from the cache."""
    runner = f"{RUNNER}-{RUNNER_VERSION}"
    if users_folder:
        folder = Path(users_folder).expanduser().absolute()
    else:
        folder = package.cache_root() / runner
        _fill_cache(folder, home, tell)
    jars = sorted(folder.glob("*.jar"))
    if not any(runner in jar.name for jar in jars):
        raise UsageError(f"{folder} does not hold the jars of {RUNNER} {RUNNER_VERSION}.")
    return jars


def _fill_cache(folder: Path, home: Path, tell: Callable[[str], None]) -> None:
    if any(_is_damaged(jar) for jar in folder.glob("*.jar")):
        tell(f"A jar in {folder} is damaged.")
        shutil.rmtree(folder)
    if not folder.exists():
        tell(f"Fetching Beam's Spark runner from Maven Central, once, into {folder}.")
        _fetch_jars(folder, home)


def _is_damaged(jar: Path) -> bool:
    try:
        with zipfile.ZipFile(jar) as archive:
            return archive.testzip() is not None
    except zipfile.BadZipFile, zlib.error, EOFError:
        return True


def _fetch_jars(folder: Path, home: Path) -> None:
    """Have spark-submit download the jars, for a job whose main class does not exist."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        Path(scratch, "ivy.xml").write_text(_ONLY_MAVEN_CENTRAL)
        zipfile.ZipFile(Path(scratch, "empty.jar"), "w").close()
        command = [
            str(home / "bin/spark-submit"),
            "--master=local",
            f"--packages=org.apache.beam:{RUNNER}:{RUNNER_VERSION}",
            f"--exclude-packages={','.join(_EXCLUDED_PACKAGES)}",
            f"--conf=spark.jars.ivySettings={scratch}/ivy.xml",
            f"--conf=spark.jars.ivy={scratch}",
            "--class=none",
            f"{scratch}/empty.jar",
        ]
        environment = spark_environment(home, local=True)
        result = subprocess.run(command, capture_output=True, text=True, env=environment)
        log = result.stdout + result.stderr
        # Spark looks for the class only after it has all the jars.
        if "Failed to load class none" not in log:
            cause = next((line for line in log.splitlines() if "Exception" in line), log[-200:])
            raise BuildError(
                f"Beam's Spark runner could not be fetched; --jars takes it from a folder. {cause:.300}"
            )
        # Another build may have fetched them meanwhile.
        if not folder.exists():
            Path(scratch, "jars").rename(folder)
