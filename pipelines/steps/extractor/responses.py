"""From a stored HTTP response to its HTML, or to the reason that it has none."""

import io
import re
from typing import Any

import urllib3
from w3lib.encoding import html_to_unicode
from warcio.bufferedreaders import ChunkedDataReader
from warcio.statusandheaders import StatusAndHeadersParser, StatusAndHeadersParserException

from .main_text import main_text
from .no_text import NoText

# Where Common Crawl cuts a payload off.
MAX_HTML_BYTES = 5 * 2**20
MAX_HEAD_BYTES = 2**18
_HTML_TYPE = re.compile(r"\b(text/html|application/xhtml\+xml)\b", re.IGNORECASE)
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?[ \t\r\n]*<")
_HTML_END = re.compile(rb"</html\s*>", re.IGNORECASE)

# Without its decoders urllib3 passes such bodies on as they are, and a corpus would depend on the machine.
if not {"br", "zstd"} <= {*urllib3.HTTPResponse.CONTENT_DECODERS}:
    raise ImportError(name="urllib3[brotli,zstd]")


def text_of_response(response: bytes, url: str, is_truncated: bool) -> str | NoText:
    html = _html_of(response, url, is_truncated)
    return html if isinstance(html, NoText) else main_text(html)


def _html_of(response: bytes, url: str, is_truncated: bool) -> str | NoText:
    head = io.BytesIO(response[:MAX_HEAD_BYTES])
    try:
        status, parsed = _final_head(head)
    except StatusAndHeadersParserException, EOFError:
        # Some crawlers store DNS and FTP answers as responses too.
        return NoText.UNREADABLE_BODY if url.lower().startswith("http") else NoText.NOT_HTML
    if not status.isdecimal() or head.tell() == MAX_HEAD_BYTES:
        return NoText.UNREADABLE_BODY
    if not status.startswith("2"):
        return NoText.HTTP_ERROR
    # Of a repeated header the last counts, as in a browser.
    headers = {name.lower(): value for name, value in parsed.headers}
    media_type = headers.get("content-type", "")
    if media_type and not _HTML_TYPE.search(media_type):
        return NoText.NOT_HTML

    stored = response[head.tell() :]
    body, may_be_cut = (
        _decoded(stored, headers),
        is_truncated or status == "206" or _looks_cut(stored, headers),
    )
    # Crawls of 2014 mark whole pages as truncated.
    if may_be_cut and (isinstance(body, NoText) or not _HTML_END.search(body[-1024:])):
        return NoText.TRUNCATED
    if isinstance(body, NoText):
        return body
    if body and not media_type and not _MARKUP.match(body):
        return NoText.NOT_HTML
    return html_to_unicode(media_type, body)[1]


def _final_head(head: io.BytesIO) -> tuple[str, Any]:
    """Return the status and the headers that follow any interim ones, such as 100 Continue."""
    data = head.getvalue()
    while True:
        start = head.tell()
        parsed = StatusAndHeadersParser(["HTTP/"]).parse(head)
        status = "".join(data[start : head.tell()].decode("latin-1").split(maxsplit=2)[1:2])
        if not status.startswith("1") or not data.startswith(b"HTTP/", head.tell()):
            return status, parsed


def _looks_cut(stored: bytes, headers: dict[str, str]) -> bool:
    """Before August 2019, Common Crawl did not mark every payload that it cut at 1 MiB."""
    stated = re.fullmatch(r"[0-9]{1,18}", headers.get("content-length", ""))
    # One crawl's lengths are two bytes off.
    return len(stored) == 2**20 or bool(stated and int(stated[0]) > len(stored) + 2)


def _decoded(body: bytes, headers: dict[str, str]) -> bytes | NoText:
    if len(body) > MAX_HTML_BYTES:
        return NoText.HTML_TOO_COMPLEX
    if "chunked" in headers.get("transfer-encoding", "").lower():
        body = ChunkedDataReader(io.BytesIO(body)).read()
    # Common Crawl stores bodies decoded, and its older crawls keep the headers that say otherwise.
    if "content-encoding" not in headers or _MARKUP.match(body):
        return body
    coding, decoded = {"content-encoding": headers["content-encoding"]}, bytearray()
    try:
        for piece in urllib3.HTTPResponse(io.BytesIO(body), coding, preload_content=False).stream(2**14):
            decoded += piece
            if len(decoded) > MAX_HTML_BYTES:
                return NoText.HTML_TOO_COMPLEX
    except urllib3.exceptions.HTTPError:
        return NoText.UNREADABLE_BODY
    return bytes(decoded)
