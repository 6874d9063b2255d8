"""Keeps credentials out of job options, which runners log and show to all who can see the job."""

import re
from collections.abc import Iterable

from ..errors import UsageError

# A name that only points to a secret, such as Kubernetes' secretKeyRef, holds none.
_POINTER = re.compile(r"secretKeyRef\.|\.secrets\.|[._]?file$|provider$", re.IGNORECASE)
_SECRET = re.compile(
    r"secret|password|token$|(access|private|account)[._-]?key|connection_string", re.IGNORECASE
)


def refuse_credentials(option_names: Iterable[str]) -> None:
    """Raise a `UsageError` if the name of an option suggests that its value is a secret."""
    for name in option_names:
        if _SECRET.search(name) and not _POINTER.search(name):
            raise UsageError(
                f"The option {name} would put a credential into the job's options. "
                "Give it to the workers through their own environment."
            )
