"""The `simulate` command."""

import polars as pl


def test_simulate_writes_reproducible_importable_files(empty_app):
    directories = [empty_app.directory / "a", empty_app.directory / "b"]
    for directory in directories:
        counts = empty_app.run_command("simulate", customers=300, months=18, seed=1, out=directory)
    for name in ("customers", "readings", "inspections", "supplies", "truth"):
        first, second = (
            pl.read_parquet((directory / f"{name}.parquet").read_bytes())
            for directory in directories
        )
        assert first.equals(second)
        if name != "truth":
            assert empty_app.import_records(name, first)["accepted"] == counts[name] > 0
