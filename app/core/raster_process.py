"""The program that `app.core.rasterization` runs. It imports nothing from the project.

Usage: raster_process.py pdf|photo MAX_PAGE_COUNT OUTPUT_DIRECTORY, with the file on standard input.
It writes 0000.jpg, 0001.jpg and so on, and prints the file's page count.
"""

import io
import resource
import sys
from pathlib import Path

from PIL import Image, ImageOps

MAX_MEMORY_BYTES = 2**30
# The longer side of an image. On A4, this is 150 dpi.
MAX_SIDE_PIXELS = 1754
JPEG_QUALITY = 80
ENCRYPTED_EXIT_CODE = 3


def render_pdf(content: bytes, max_page_count: int, output_directory: Path) -> int:
    """Write an image of each of the first `max_page_count` pages, and return the page count."""
    import pypdfium2
    from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            sys.exit(ENCRYPTED_EXIT_CODE)
        raise
    # Without this, the values of a filled-in form are not drawn.
    document.init_forms()
    for index in range(min(len(document), max_page_count)):
        page = document[index]
        bitmap = page.render(scale=MAX_SIDE_PIXELS / max(page.get_size()))
        _save_pixels(bitmap.to_pil(), output_directory, index)
        page.close()
    return len(document)


def render_photo(content: bytes, output_directory: Path) -> int:
    """Write an upright, reduced copy of the photo, and return its page count of 1."""
    image = Image.open(io.BytesIO(content), formats=["JPEG", "PNG", "WEBP"])
    image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    _save_pixels(ImageOps.exif_transpose(image), output_directory, 0)
    return 1


def _save_pixels(image: Image.Image, output_directory: Path, index: int) -> None:
    """Save `image` on a new white canvas, which has none of its metadata."""
    canvas = Image.new("RGB", image.size, "white")
    overlay = image.convert("RGBA")
    canvas.paste(overlay, mask=overlay)
    canvas.save(output_directory / f"{index:04}.jpg", quality=JPEG_QUALITY)


def main() -> None:
    """Limit this process's resources, and render standard input."""
    kind, max_page_count, output_directory = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS does not support this limit.
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    content = sys.stdin.buffer.read()
    if kind == "pdf":
        print(render_pdf(content, int(max_page_count), Path(output_directory)))
    else:
        print(render_photo(content, Path(output_directory)))


if __name__ == "__main__":
    main()
