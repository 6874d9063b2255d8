"""The failures that users see as one line, each with its exit status."""

import contextlib
import errno
import re
from collections.abc import Iterator


class BuildError(Exception):
    """The build could not go on. The same command resumes it."""

    status = 1

    def tagged(self) -> BuildError:
        """The same error, in a form that `find_tagged` picks out of a runner's log."""
        return type(self)(f"[c4forge {self.status}] {' '.join(str(self).split())} [end]")


class UsageError(BuildError):
    """An argument, a recipe or an input cannot be used as it is."""

    status = 2


class MissingExtraError(UsageError):
    """The input is sound, and this installation cannot read it."""


class StepError(UsageError):
    """A step's code breaks a rule that all steps must follow."""


class DamageError(BuildError):
    """An input is cut off or corrupt, and damage was not allowed."""

    status = 3


def find_tagged(log: str) -> BuildError | None:
    if not (found := re.findall(r"\[c4forge (\d)\] (.*?) \[end\]", log)):
        return None
    status, message = found[-1]
    return (UsageError if int(status) == UsageError.status else BuildError)(message)


@contextlib.contextmanager
def as_build_errors(
    written_to: object, to_save_memory: str = "fewer --workers", resumes: bool = True
) -> Iterator[None]:
    """Turns the failures of the machine into one line that says how to go on."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = f"The disk is full under {error.filename or written_to}. Free some space."
        elif "ACCESS_DENIED" in str(error) or "PERMISSION_DENIED" in str(error):
            raise UsageError(
                f"Access is refused. Check the credentials in the environment. {error}"
            ) from error
        else:
            place = f"{error.filename}: " if error.filename else ""
            cause = f"The job stopped: {place}{error.strerror or error}."
        raise BuildError(f"{cause} Run the same command {'to resume' if resumes else 'again'}.") from error
    except MemoryError as error:
        raise BuildError(f"Memory ran out. Run the command again with {to_save_memory}.") from error
