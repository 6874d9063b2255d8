"""Folders on a local disk, S3, GCS or HDFS."""

import os

from .folder import FileFacts, Folder, final_path
from .locations import STORES, absolute, check_url, has_parameters, lies_in, resolved, scheme_of, with_tilde
from .remote import RemoteFolder

__all__ = [
    "STORES",
    "FileFacts",
    "Folder",
    "RemoteFolder",
    "absolute",
    "check_url",
    "final_path",
    "folder_at",
    "has_parameters",
    "lies_in",
    "resolved",
    "scheme_of",
    "with_tilde",
]


def folder_at(location: str | os.PathLike[str]) -> Folder:
    location = os.fspath(location)
    if not scheme_of(location):
        return Folder(absolute(location))
    check_url(location, STORES)
    return RemoteFolder(location.rstrip("/"))
