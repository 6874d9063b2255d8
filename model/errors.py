"""The failures that users see as one line, each with its exit status."""


class TrainingError(Exception):
    """The run could not go on. Its last good checkpoint stays."""

    status = 1


class UsageError(TrainingError):
    """An argument, a corpus or a model cannot be used as it is."""

    status = 2
