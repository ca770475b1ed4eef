"""Whether a photo's file holds anything but its pixels.

EXIF, XMP, comments, thumbnails and appended videos can identify a person or a phone. Each format
has an allowlist, so an unknown part counts as metadata.
"""

import re

_PNG_CHUNK_TYPES = frozenset(b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP sBIT pHYs".split())
# The frame headers, the Huffman and quantization tables, and the restart interval.
_JPEG_CODING_MARKERS = frozenset(b"\xc0\xc1\xc2\xc4\xdb\xdd")
# The marker and the start of the payload: JFIF without a thumbnail, and a colour profile.
_JPEG_COLOR_SEGMENT = re.compile(rb"\xe0\x00\x10JFIF\x00|\xe2..ICC_PROFILE\x00", re.DOTALL)
_JPEG_START_OF_SCAN = 0xDA
# An application segment, a comment, or the end of the image.
_JPEG_NON_SCAN_MARKER = re.compile(rb"\xff[\xe0-\xef\xfe\xd9]")


def has_metadata(content: bytes, media_type: str) -> bool:
    """Return False only if the JPEG, PNG or WebP `content` is complete and has no metadata."""
    match media_type:
        case "image/jpeg":
            return not _is_plain_jpeg(content)
        case "image/png":
            return not _is_plain_png(content)
    return not _is_plain_webp(content)


def _is_plain_jpeg(content: bytes) -> bool:
    offset = 2
    while offset + 4 < len(content) and content[offset] == 0xFF:
        marker = content[offset + 1]
        if marker == _JPEG_START_OF_SCAN:
            next_marker = _JPEG_NON_SCAN_MARKER.search(content, offset)
            return next_marker is not None and content[next_marker.start() :] == b"\xff\xd9"
        if not (marker in _JPEG_CODING_MARKERS or _JPEG_COLOR_SEGMENT.match(content, offset + 1)):
            return False
        offset += 2 + int.from_bytes(content[offset + 2 : offset + 4])
    return False


def _is_plain_png(content: bytes) -> bool:
    offset = 8
    # A chunk has a length, a type, its data and a CRC.
    while (chunk_type := content[offset + 4 : offset + 8]) in _PNG_CHUNK_TYPES:
        offset += 12 + int.from_bytes(content[offset : offset + 4])
        if chunk_type == b"IEND":
            return offset == len(content)
    return False


def _is_plain_webp(content: bytes) -> bool:
    """Match the simple format: one bitstream chunk, padded to an even length."""
    size = int.from_bytes(content[16:20], "little")
    return content[12:16] in (b"VP8 ", b"VP8L") and len(content) == 20 + size + size % 2
