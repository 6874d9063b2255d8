"""Maps the source folders into the `c4forge` namespace. All else is in pyproject.toml."""

from setuptools import find_packages, setup

HALVES = ["pipelines", "model"]

setup(
    package_dir={f"c4forge.{half}": half for half in HALVES},
    packages=[f"c4forge.{name}" for name in find_packages() if name.split(".")[0] in HALVES],
    package_data={
        "c4forge.pipelines": ["py.typed", "assets/*.*", "assets/*/*.*", "recipes/named/*.toml"],
        "c4forge.model": ["py.typed"],
    },
)
