"""Shows, from a worker and before any scan, that it reaches the inputs, the output and the work folder."""

import pickle
import socket
import uuid

from ..crawl.source import Source
from ..errors import UsageError
from ..job import Settings
from . import Mail
from .launch import Launch


def run(_key: int, messages: list[bytes]) -> Mail:
    launch: Launch = pickle.loads(messages[0])
    if launch.token:
        places = zip(
            (launch.settings.output, launch.settings.work), launch.settings.shared_folders(), strict=True
        )
        for named, folder in places:
            if folder.read_json("token") != launch.token:
                raise UsageError(
                    f"A worker on {socket.gethostname()} does not see the same {named} as this machine. "
                    "Use a folder that all share, on NFS, S3, GCS or HDFS."
                )
    if launch.first_source:
        check_access(launch.settings, launch.first_source)
    return [(0, messages[0])]


def check_access(settings: Settings, source: Source) -> None:
    name = f"probe-{uuid.uuid4().hex}"
    try:
        # A web server has answered for its files already, and must not be asked by every worker at once.
        if not source.is_on_web:
            with source.open_pages() as file:
                source.find_format(file)
        for folder in settings.shared_folders():
            folder.write(name, b"")
            folder.delete(name)
    except OSError as error:
        raise UsageError(f"A worker on {socket.gethostname()} has no access: {error}") from None
