"""The generated command reference."""

from app.cli.reference import REFERENCE_PATH, render_reference


def test_reference_file_is_current():
    assert REFERENCE_PATH.read_text() == render_reference(), "Run: python -m app.cli.reference"
