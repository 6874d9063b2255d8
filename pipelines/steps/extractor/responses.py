"""Takes the HTML out of a stored HTTP response, or finds the reason that it has none."""

import io
import re
from typing import NamedTuple

import urllib3
from w3lib.encoding import html_to_unicode
from warcio.bufferedreaders import ChunkedDataReader
from warcio.statusandheaders import StatusAndHeadersParser, StatusAndHeadersParserException

from .no_text import NoText

# Common Crawl cuts a payload off at this size. Its older crawls did so at the smaller one.
MAX_HTML_BYTES = 5 * 2**20
_OLD_CUT_BYTES = 2**20
# The end tag of a whole page is looked for in this many bytes at its end.
_TAIL_BYTES = 1024
MAX_HEAD_BYTES = 2**18
_HTML_TYPE = re.compile(r"\b(text/html|application/xhtml\+xml)\b", re.IGNORECASE)
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?[ \t\r\n]*<")
_HTML_END = re.compile(rb"</html\s*>", re.IGNORECASE)

# Without its decoders urllib3 passes such bodies on as they are, and a corpus would depend on the machine.
if not {"br", "zstd"} <= {*urllib3.HTTPResponse.CONTENT_DECODERS}:
    raise ImportError(name="urllib3[brotli,zstd]")


class _Head(NamedTuple):
    status: str
    # The names are in lower case. Of a repeated header the last counts, as in a browser.
    headers: dict[str, str]
    size: int


def html_of_response(response: bytes, url: str, is_truncated: bool) -> str | NoText:
    """Return the response's page, or the reason that there is none."""
    try:
        head = _read_head(response[:MAX_HEAD_BYTES])
    except StatusAndHeadersParserException, EOFError:
        # Some crawlers store DNS and FTP answers as responses too.
        return NoText.UNREADABLE_BODY if url.lower().startswith("http") else NoText.NOT_HTML
    if not head.status.isdecimal() or head.size == MAX_HEAD_BYTES:
        return NoText.UNREADABLE_BODY
    if not head.status.startswith("2"):
        return NoText.HTTP_ERROR
    media_type = head.headers.get("content-type", "")
    if media_type and not _HTML_TYPE.search(media_type):
        return NoText.NOT_HTML

    stored_body = response[head.size :]
    may_be_cut = is_truncated or head.status == "206" or _looks_cut(stored_body, head.headers)
    body = _decoded(stored_body, head.headers)
    if isinstance(body, NoText):
        return NoText.TRUNCATED if may_be_cut else body
    # Crawls of 2014 mark whole pages as truncated, so a page that has its end tag is kept.
    if may_be_cut and not _HTML_END.search(body[-_TAIL_BYTES:]):
        return NoText.TRUNCATED
    if body and not media_type and not _MARKUP.match(body):
        return NoText.NOT_HTML
    _encoding, html = html_to_unicode(media_type, body)
    return html


def _read_head(data: bytes) -> _Head:
    """Return the status and the headers that follow any interim ones, such as 100 Continue."""
    stream = io.BytesIO(data)
    while True:
        start = stream.tell()
        parsed = StatusAndHeadersParser(["HTTP/"]).parse(stream)
        end = stream.tell()
        words = data[start:end].decode("latin-1").split(maxsplit=2)
        status = words[1] if len(words) > 1 else ""
        is_interim = status.startswith("1") and data.startswith(b"HTTP/", end)
        if not is_interim:
            return _Head(status, {name.lower(): value for name, value in parsed.headers}, size=end)


def _looks_cut(stored_body: bytes, headers: dict[str, str]) -> bool:
    """Say whether the body's size shows that it was cut, though its record does not say so."""
    # Before August 2019, Common Crawl did not mark every payload that it cut.
    if len(stored_body) == _OLD_CUT_BYTES:
        return True
    stated_length = re.fullmatch(r"[0-9]{1,18}", headers.get("content-length", ""))
    # One crawl's lengths are two bytes off.
    return stated_length is not None and int(stated_length[0]) > len(stored_body) + 2


def _decoded(body: bytes, headers: dict[str, str]) -> bytes | NoText:
    """Undo the body's chunking and compression, unless the result would be too large."""
    if len(body) > MAX_HTML_BYTES:
        return NoText.HTML_TOO_COMPLEX
    if "chunked" in headers.get("transfer-encoding", "").lower():
        body = ChunkedDataReader(io.BytesIO(body)).read()
    # Common Crawl stores bodies decoded, and its older crawls keep the headers that say otherwise.
    if "content-encoding" not in headers or _MARKUP.match(body):
        return body

    coding = {"content-encoding": headers["content-encoding"]}
    decoded = bytearray()
    try:
        for piece in urllib3.HTTPResponse(io.BytesIO(body), coding, preload_content=False).stream(2**14):
            decoded += piece
            if len(decoded) > MAX_HTML_BYTES:
                return NoText.HTML_TOO_COMPLEX
    except urllib3.exceptions.HTTPError:
        return NoText.UNREADABLE_BODY
    return bytes(decoded)
