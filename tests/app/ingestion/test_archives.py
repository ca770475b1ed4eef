"""Limits on files that would unpack to a disproportionate size."""

import gzip
import tracemalloc
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from app.ingestion.readers import archives

UNPACKED_BYTES = 24 * 2**20


def write_gzip(path):
    path.write_bytes(gzip.compress(bytes(UNPACKED_BYTES)))


def write_zip(path, method=zipfile.ZIP_DEFLATED, size=UNPACKED_BYTES):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("a.csv", bytes(size))


def write_parquet(path):
    pa.parquet.write_table(
        pa.table({"customer_id": ["0" * UNPACKED_BYTES]}), path, compression="zstd"
    )


def write_workbook_with_distant_cell(path):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "customer_id")
        sheet.write("XFD100000", "stray")


@pytest.mark.parametrize(
    ("file_name", "write_file", "expected_message"),
    [
        ("a.csv.gz", write_gzip, "200 times its size"),
        ("a.zip", write_zip, "200 times its size"),
        ("a.xlsx", write_zip, "200 times its size"),
        ("a.parquet", write_parquet, "200 times its size"),
        ("a.xlsx", write_workbook_with_distant_cell, "50,000,000 cells"),
        ("a.zip", lambda path: write_zip(path, zipfile.ZIP_BZIP2, 1), "with deflate"),
    ],
)
def test_import_rejects_decompression_bomb_with_bounded_memory(
    empty_app, monkeypatch, file_name, write_file, expected_message
):
    monkeypatch.setattr(archives, "RATIO_CHECK_THRESHOLD_BYTES", 2**20)
    write_file(path := empty_app.directory / file_name)
    assert expected_message in empty_app.run_failing_command("import", "customers", path)
    tracemalloc.start()
    try:
        empty_app.run_failing_command("import", "customers", path)
        assert tracemalloc.get_traced_memory()[1] < UNPACKED_BYTES * 2 / 3
    finally:
        tracemalloc.stop()


def test_check_unpacked_size_enforces_absolute_limit():
    archives.check_unpacked_size(archives.MAX_UNPACKED_BYTES, packed_bytes=10 * 2**30)
    with pytest.raises(archives.TooLargeError, match="100 GB"):
        archives.check_unpacked_size(archives.MAX_UNPACKED_BYTES + 1, packed_bytes=10 * 2**30)
