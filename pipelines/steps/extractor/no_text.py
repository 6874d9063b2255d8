"""Why an HTTP response gives no text. In lower case, these names are the drop reasons."""

from enum import IntEnum


class NoText(IntEnum):
    HTTP_ERROR = 1
    NOT_HTML = 2
    TRUNCATED = 3
    UNREADABLE_BODY = 4
    HTML_TOO_COMPLEX = 5
