"""Small PDFs and photos for tests."""

import io

from PIL import Image


def build_pdf(page_count=1, color="red", trailer=b""):
    """Return a PDF whose A4 pages are filled with `color`, with more entries in its `trailer`."""
    page = Image.new("RGB", (21, 30), color)
    buffer = io.BytesIO()
    other_pages = [page.copy() for _ in range(page_count - 1)]
    page.save(buffer, "PDF", save_all=True, append_images=other_pages, resolution=2.54)
    return buffer.getvalue().replace(b"trailer\n<<", b"trailer\n<<" + trailer)


def build_encrypted_pdf():
    """Return a PDF with the standard security handler, which the empty password does not open."""
    key = b"<" + b"ab" * 32 + b">"
    entry = b"/Encrypt <</Filter /Standard /V 1 /R 2 /P -4 /O %b /U %b>>" % (key, key)
    return build_pdf(trailer=entry)


def build_photo(file_format="JPEG", color="blue", **options):
    """Return a photo of 40 by 30 pixels. `options` are those of Pillow's `save`."""
    buffer = io.BytesIO()
    Image.new("RGB", (40, 30), color).save(buffer, file_format, **options)
    return buffer.getvalue()


PDF = build_pdf()
