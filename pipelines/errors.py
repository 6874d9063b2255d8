"""The failures that users see as one line, each with its exit status."""


class BuildError(Exception):
    """The build could not go on. The same command resumes it."""

    status = 1


class UsageError(BuildError):
    """An argument, a recipe or an input cannot be used as it is."""

    status = 2


class DamageError(BuildError):
    """An input is cut off or corrupt, and damage was not allowed."""

    status = 3
