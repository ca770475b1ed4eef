"""Reading a dossier's HTML in tests."""

import html
import re
from base64 import b64decode

_DATA_URL = re.compile(r'"data:([\w/]+);base64,([^"]*)"')


def extract_text(document):
    """Return the visible text, with single spaces."""
    body = document.partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def extract_files(document):
    """Return the media type and the content of each embedded file."""
    return [(media_type, b64decode(data)) for media_type, data in _DATA_URL.findall(document)]


def decode_document(document):
    """Return the markup as lowercase bytes, followed by the decoded embedded files."""
    contents = [content for _, content in extract_files(document)]
    return b"".join([_DATA_URL.sub("", document).encode(), *contents]).lower()
