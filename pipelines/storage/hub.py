"""Data sets and models on the Hugging Face Hub, which are only read.

`huggingface_hub` finds the files, their addresses and the user's token. A data set's bytes are streamed like
those of any file on the web, so nothing of it is cached on disk.
"""

import contextlib
import dataclasses
import importlib.util
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, BinaryIO, NamedTuple

from ..errors import BuildError, MissingExtraError, UsageError
from .folder import FileFacts, Folder
from .locations import check_url

_FORM = "hf://datasets/OWNER/NAME[@REVISION][/PATH]"
_FORM_OF_A_FILE = "hf://OWNER/REPO[@REVISION]/FILE"
_LOG_IN = "run `hf auth login` or set HF_TOKEN"
_TIMEOUT_SECONDS = 60


class Commit(NamedTuple):
    sha: str
    # The `configs` of the dataset card's front matter, as its author wrote them.
    configs: object


@dataclasses.dataclass(frozen=True)
class HubPath:
    """A file or folder in a data set. The path is empty for the whole of it."""

    repository: str
    revision: str | None
    path: str

    @staticmethod
    def parse(location: str) -> HubPath:
        uri = _parse_uri(location)
        if not uri or uri.type != "dataset":
            raise UsageError(f"{location} names no data set on the Hub. Write {_FORM}.")
        return HubPath(uri.id, uri.revision, uri.path_in_repo)

    def __str__(self) -> str:
        from huggingface_hub import HfUri

        return HfUri("dataset", self.repository, self.revision, self.path).to_uri()

    def at(self, revision: str) -> HubPath:
        return dataclasses.replace(self, revision=revision)

    def with_path(self, path: str) -> HubPath:
        return dataclasses.replace(self, path=path)

    def commit(self, with_token: bool = True) -> Commit:
        """Return the commit that the revision stands for now, after checking that its files may be read."""
        token = None if with_token else False
        with self._api() as api:
            info = api.dataset_info(
                self.repository,
                revision=self.revision,
                expand=["sha", "gated", "cardData"],
                timeout=_TIMEOUT_SECONDS,
                token=token,
            )
            # Anyone may list a gated data set.
            if info.gated:
                api.auth_check(self.repository, repo_type="dataset", token=token)
        return Commit(info.sha, info.card_data.get("configs") if info.card_data else None)

    def facts(self) -> FileFacts | None:
        """Return None unless this is a file."""
        with self._api() as api:
            found = api.get_paths_info(
                self.repository, self.path, revision=self.revision, repo_type="dataset"
            )
            return _files_among(found).get(self.path)

    def files(self) -> dict[str, FileFacts]:
        """Return the files below this folder, by their paths in the data set."""
        from huggingface_hub.errors import EntryNotFoundError

        with self._api() as api, contextlib.suppress(EntryNotFoundError):
            entries = api.list_repo_tree(
                self.repository, self.path, recursive=True, revision=self.revision, repo_type="dataset"
            )
            return _files_among(entries)
        return {}

    def open(self) -> BinaryIO:
        from huggingface_hub import constants, get_token, hf_hub_url

        from .web import open_in_blocks

        url = hf_hub_url(self.repository, self.path, repo_type="dataset", revision=self.revision)
        check_url(url, ("https", "http"))
        token = None if constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else get_token()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return open_in_blocks(url, headers, f"For a gated or private data set, {_LOG_IN} on every worker.")

    def _api(self) -> contextlib.AbstractContextManager[Any]:
        return _client("dataset", self.repository, self.revision)


def download_from_hub(location: str) -> str:
    """Return the path of a file, such as a model, in the Hub's own cache. It is downloaded if need be."""
    uri = _parse_uri(location)
    if not uri or not uri.path_in_repo or uri.type not in ("model", "dataset"):
        raise UsageError(f"{location} names no file on the Hub. Write {_FORM_OF_A_FILE}.")
    from huggingface_hub import errors

    with _client(uri.type, uri.id, uri.revision) as api:
        try:
            return str(
                api.hf_hub_download(uri.id, uri.path_in_repo, repo_type=uri.type, revision=uri.revision)
            )
        except errors.LocalEntryNotFoundError:
            raise BuildError(
                f"{location} is not in this machine's cache, and {api.endpoint} cannot be reached. "
                "Check the network and HF_HUB_OFFLINE, or copy the file here and give its path."
            ) from None
        except errors.EntryNotFoundError:
            raise UsageError(f"Cannot read {location}: there is no such file.") from None


def _parse_uri(location: str) -> Any:
    """Return the library's form of a location, or None if it has none."""
    if not importlib.util.find_spec("huggingface_hub"):
        raise MissingExtraError("hf:// needs huggingface_hub. Install c4forge with its `hub` extra.")
    from huggingface_hub import parse_hf_uri

    try:
        return parse_hf_uri(location)
    except ValueError:
        return None


@contextlib.contextmanager
def _client(kind: str, repository: str, revision: str | None) -> Iterator[Any]:
    """Give the library's client, and turn each of its errors into one line."""
    import httpx2
    from huggingface_hub import HfApi, errors

    api = HfApi()
    check_url(api.endpoint, ("https", "http"))
    name = f"The data set {repository}" if kind == "dataset" else f"The {kind} {repository}"
    try:
        yield api
    except errors.GatedRepoError:
        page = f"{api.endpoint}/{repository}" if kind == "model" else f"{api.endpoint}/{kind}s/{repository}"
        raise UsageError(f"{name} is gated. Accept its terms at {page}, and {_LOG_IN}.") from None
    except errors.RepositoryNotFoundError:
        raise UsageError(f"{name} does not exist, or is private. If it is private, {_LOG_IN}.") from None
    except errors.RevisionNotFoundError:
        raise UsageError(f"{name} has no branch, tag or commit called {revision}.") from None
    except errors.OfflineModeIsEnabled:
        raise UsageError(f"{name} cannot be read while HF_HUB_OFFLINE is set.") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            problem = f"the Hub refuses access (HTTP {status}). If your token is out of date, {_LOG_IN}"
            raise UsageError(f"{name} cannot be read: {problem}.") from None
        raise _unanswered(name, api.endpoint, f"HTTP {status}") from None
    except (httpx2.HTTPError, ValueError) as error:
        # The error's own text may quote a header, and so the token.
        raise _unanswered(name, api.endpoint, type(error).__name__) from None


class HubFolder(Folder):
    """A folder in a data set, from which the manifest of an uploaded corpus is read."""

    is_local = False

    def open(self, name: str, streaming: bool = True) -> BinaryIO:
        if self.size(name) is None:
            raise FileNotFoundError(name)
        return HubPath.parse(f"{self.location}/{name}").open()

    def size(self, name: str) -> int | None:
        facts = HubPath.parse(f"{self.location}/{name}").facts()
        return facts.size if facts else None


def _files_among(entries: Any) -> dict[str, FileFacts]:
    from huggingface_hub import RepoFile

    files = [entry for entry in entries if isinstance(entry, RepoFile)]
    return {file.path: FileFacts(file.size, file.blob_id) for file in files}


def _unanswered(name: str, endpoint: str, cause: str) -> BuildError:
    return BuildError(f"{name} could not be listed at {endpoint} ({cause}). Run the same command again.")
