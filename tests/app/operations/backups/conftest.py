"""Fixtures of the backup tests."""

import pytest

from tests.app.harness import AppHarness


@pytest.fixture
def unmigrated_app(create_database, tmp_path):
    """An installation whose database is not migrated."""
    with create_database() as database:
        yield AppHarness(database, tmp_path)
