"""What a cluster's workers are told at the start: enough to check their access and to list the tasks."""

import dataclasses
import json
import uuid

from ..crawl.inputs import Inputs
from ..crawl.source import Source
from ..job import Settings

_SOURCES = "sources.json"


@dataclasses.dataclass(frozen=True)
class Launch:
    """The list of files is never part of the graph, which may be only so large."""

    settings: Settings
    min_partitions: int
    # Either a worker finds the files, or the submitter has left their list in the work folder.
    inputs: Inputs | None = None
    # Marks what the submitter left, so that no older file is taken for it.
    token: str = ""
    first_source: Source | None = None

    @staticmethod
    def leave_sources(settings: Settings, min_partitions: int, sources: list[Source]) -> Launch:
        launch = Launch(settings, min_partitions, token=uuid.uuid4().hex, first_source=sources[0])
        settings.staging.write(
            _SOURCES, json.dumps([dataclasses.astuple(source) for source in sources]).encode()
        )
        for folder in settings.shared_folders():
            folder.write("token", json.dumps(launch.token).encode())
        return launch

    def sources(self) -> list[Source]:
        if self.inputs:
            return self.settings.find_sources(self.inputs)
        return [Source(*fields) for fields in json.loads(self.settings.staging.read(_SOURCES))]
