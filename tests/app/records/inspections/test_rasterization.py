"""The limits of the process that decodes attachments."""

import io

import pytest
from PIL import Image

from app.core.raster_process import MAX_SIDE_PIXELS
from app.core.rasterization import RasterizationError, rasterize_file
from tests.app.evidence import PDF


def test_timeout_ends_the_process():
    with pytest.raises(RasterizationError, match="timeout"):
        rasterize_file(PDF, "pdf", timeout_seconds=0.001)


def test_huge_page_is_rendered_at_the_usual_size():
    huge = PDF.replace(b"/MediaBox [ 0 0 595", b"/MediaBox [0 0 9595")
    assert huge != PDF
    (image,) = rasterize_file(huge, "pdf").images
    assert Image.open(io.BytesIO(image)).width == pytest.approx(MAX_SIDE_PIXELS, abs=1)
