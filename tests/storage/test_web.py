"""Downloads from a server that is busy, breaks off or refuses."""

import random
import types

import pytest
from servers import Status, refusing_server

from c4forge.pipelines import BuildError, UsageError
from c4forge.pipelines.storage import open_location, web_requests

BODY = random.Random(0).randbytes(3 * 2**20)


@pytest.fixture
def waits(monkeypatch):
    """The client's waits, which are noted and not taken."""
    noted = []
    monkeypatch.setattr(web_requests, "time", types.SimpleNamespace(sleep=noted.append))
    return noted


def download(web, *faults):
    web.files["a"] = BODY
    web.faults["a"] = list(faults)
    with open_location(f"{web.url}/a") as file:
        return file.read()


def test_a_busy_server_is_asked_again_later_and_later(web, waits):
    assert download(web, 503, "reset", Status(429, {"Retry-After": "7"}), *[503] * 9) == BODY
    assert len(waits) == len(set(waits)) == 12
    assert min(waits) >= 1
    assert waits[2] >= 7
    assert max(waits[6:]) > 2 >= waits[0]
    assert all(request.agent.startswith("c4forge/") for request in web.requests)


@pytest.mark.parametrize(
    "faults",
    [
        ["cut", "cut", 503],
        ["cut", "no ranges"],
        ["cut", "no ranges, cut"],
        ["no length"],
        ["no length, cut"] * 3,
    ],
    ids=str,
)
def test_a_broken_transfer_goes_on_where_it_broke(web, waits, faults):
    assert download(web, *faults) == BODY
    received = len(BODY) // 2 if "cut" in faults[0] else len(BODY)
    assert web.gets("a")[1].range == f"bytes={received}-"


@pytest.mark.parametrize("status", [401, 403, 404, 413])
def test_a_refusal_is_not_tried_again(web, waits, status):
    with pytest.raises(UsageError, match=f"HTTP {status}"):
        download(web, Status(status, {"Retry-After": "1"}))
    assert (len(web.requests), waits) == (1, [])


@pytest.mark.parametrize(
    ("faults", "cause"), [(["cut", "changed"], "changed while"), (["cut", *[503] * 30], "20 times in a row")]
)
def test_a_transfer_that_cannot_be_finished_is_an_error(web, waits, faults, cause):
    with pytest.raises(BuildError, match=cause):
        download(web, *faults)


def test_a_small_file_is_downloaded_once_however_often_it_is_read(web):
    web.files["a"] = b"small"
    with open_location(f"{web.url}/a") as file:
        assert file.read(100) == b"small"
        file.seek(0)
        assert file.read() == b"small"
    assert len(web.requests) == 1


def test_a_403_after_a_503_ends_the_tries(web, waits):
    with pytest.raises(UsageError, match="HTTP 403"):
        download(web, 503, 403)
    assert (len(web.requests), len(waits)) == (2, 1)


@pytest.mark.parametrize("retry_after", ["0", "soon", "Thu, 01 Jan 2015 00:00:00 GMT"])
def test_no_retry_after_header_makes_a_wait_shorter_than_a_second(web, waits, retry_after):
    assert download(web, Status(503, {"Retry-After": retry_after})) == BODY
    (wait,) = waits
    assert 1 <= wait <= 2


def test_retry_after_is_followed_for_an_hour_at_most(web, waits):
    assert download(web, Status(503, {"Retry-After": "86400"})) == BODY
    assert waits == [3600]


def test_a_second_really_passes_before_the_next_request(web):
    assert download(web, 503) == BODY
    first, second = web.requests
    assert second.time - first.time >= 1


def test_a_server_that_stays_busy_is_asked_twenty_times(web, waits):
    with pytest.raises(BuildError, match=r"failed 20 times in a row \(HTTP 503\)"):
        download(web, *[503] * 30)
    assert len(web.requests) == 20
    assert max(waits) <= 60


def test_busy_answers_and_transfers_with_no_new_byte_share_one_limit(web, waits):
    with pytest.raises(BuildError, match="20 times in a row"):
        download(web, "cut", *[503, "no ranges, cut"] * 15)
    assert len(web.requests) == 20


def test_new_bytes_start_the_count_again(web, waits):
    assert download(web, *[503] * 15, "cut", *[503] * 15) == BODY


def test_a_server_that_never_answered_is_soon_given_up(waits):
    with refusing_server() as url, pytest.raises(BuildError, match="3 times in a row"):
        open_location(f"{url}/a").read()
    assert len(waits) == 2


def test_a_server_that_goes_away_during_a_download_is_waited_for(waits):
    with refusing_server() as url:
        requester = web_requests.Requester(f"{url}/a")
        requester.note_progress()
        with pytest.raises(BuildError, match="20 times in a row"):
            requester.request("GET")


def test_a_redirect_is_followed_anew_for_each_try(web, waits):
    web.files["b"] = BODY
    web.faults["b"] = ["cut", 503, *["no ranges, cut"] * 8]
    assert download(web, *[Status(302, {"Location": "/b"})] * 10) == BODY
    assert len(web.gets("b")) == 11


def test_a_circle_of_redirects_is_an_error(web, waits):
    with pytest.raises(BuildError, match="too many redirects"):
        download(web, *[Status(302, {"Location": "/a"})] * 30)
    assert (len(web.requests), waits) == (6, [])
