"""The rules that keep photo metadata and other holders' names out of a dossier."""

from datetime import date

import pytest

from app.reporting.dossiers.image_metadata import has_metadata
from app.reporting.dossiers.premises import select_holder_name
from tests.app.evidence import build_photo

OLD, BEFORE, VISIT, AFTER = (date(year, 1, 1) for year in (2010, 2024, 2025, 2026))


@pytest.mark.parametrize("file_format", ["jpeg", "png", "webp"])
def test_has_metadata(file_format):
    media_type = f"image/{file_format}"
    plain = build_photo(file_format, progressive=True)
    assert not has_metadata(plain, media_type)
    tagged = build_photo(file_format, exif=b"Exif\0\0II*\0\x08\0\0\0\0\0")
    for content in (tagged, plain + b"video", plain + plain, plain[:-3]):
        assert has_metadata(content, media_type)


@pytest.mark.parametrize(
    ("on_visit", "current", "change_days", "expected"),
    [
        pytest.param(("Ana", OLD), ("Ana", OLD), [BEFORE], "Ana", id="unchanged"),
        pytest.param(("Ana", OLD), ("Ben", AFTER), [], "Ana", id="later holder"),
        pytest.param(("Ana", None), ("Ben", None), [], "Ana", id="later name"),
        pytest.param(("Ana", OLD), ("Ben", BEFORE), [], "Ben", id="change received late"),
        pytest.param(("Ben", None), ("Ben", AFTER), [], None, id="only the later holder known"),
        pytest.param(("Ana", OLD), ("Ben", OLD), [BEFORE], None, id="undated name after an event"),
        pytest.param(("Ana", OLD), ("Eva", AFTER), [BEFORE], None, id="holder in between"),
    ],
)
def test_select_holder_name(on_visit, current, change_days, expected):
    records = ({"name": name, "contract_start": start} for name, start in (on_visit, current))
    assert select_holder_name(*records, change_days, VISIT) == expected
