"""The prices and assumptions that a projection computes with."""

import dataclasses
import math
from pathlib import Path
from typing import Any

from ...errors import UsageError
from ...package import ASSETS
from ...recipes.typed_values import read_toml
from ...storage import PathLike

_SHIPPED_FILE = ASSETS / "prices.toml"
# A projection divides by these.
_DIVISORS = ("busy_share", "worker_vcpus", "deletes_a_second")
_SMALLEST_DIVISOR = 0.01


@dataclasses.dataclass(frozen=True)
class Prices:
    """The values of `assets/prices.toml`, which explains each of them."""

    date: str
    vcpu_hour: float
    memory_gb_hour: float
    disk_gb_hour: float
    shuffle_gb: float
    flexrs_share: float
    storage_gb_month: float
    thousand_writes: float
    thousand_reads: float
    thousand_deletes: float
    soft_delete_days: float
    worker_vcpus: float
    worker_memory_gb: float
    worker_disk_gb: float
    busy_share: float
    overhead_minutes: float
    deletes_a_second: float
    element_microseconds: float


def read_prices(path: PathLike | None = None) -> Prices:
    """Return the shipped prices, with those of a user's file in their place."""
    values = read_toml(_SHIPPED_FILE)
    overrides = read_toml(Path(path)) if path else {}
    for name, value in overrides.items():
        if name not in values:
            raise UsageError(f"{path}: there is no price {name!r}. See {_SHIPPED_FILE}.")
        if name == "date":
            values[name] = str(value)
            continue
        least = _SMALLEST_DIVISOR if name in _DIVISORS else 0
        if not _is_finite_number(value) or value < least:
            raise UsageError(f"{path}: {name} must be a number of {least} or more, not {value!r}.")
        values[name] = value
    return Prices(**values)


def _is_finite_number(value: Any) -> bool:
    return type(value) in (int, float) and -math.inf < value < math.inf
