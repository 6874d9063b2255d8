"""Lists a build's tasks on a worker, and sends each to its scan."""

import pickle

from ..job import plan_tasks
from . import Mail
from .check import check_access
from .launch import Launch
from .messages import address_tasks


def run(_key: int, messages: list[bytes]) -> Mail:
    launch: Launch = pickle.loads(messages[0])
    sources = launch.sources()
    tasks = plan_tasks(sources, launch.settings, launch.min_partitions)
    if not launch.first_source:
        check_access(launch.settings, sources[0])
    return address_tasks(tasks)
