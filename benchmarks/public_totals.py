"""Each raw public file, imported and exported, against totals computed without Meterhound.

usage: python benchmarks/public_totals.py DIRECTORY      (see docs/explanation/results.md)
"""

import math
import sys
from pathlib import Path

from interfaces import open_command_line, print_table
from public_sets import DATASETS


def check_totals(directory, name, file):
    """Import a file, and compare the exported readings' count and sum with the file's."""
    with open_command_line() as meterhound:
        import_result = meterhound.import_file(
            file.record, file.find_path(directory), file.read_mapping()
        )
        amounts = meterhound.export_records("readings", "--history")["consumption"]
        if amounts.count() == 0:
            # Only the current rows have a consumption that is derived from indexes.
            amounts = meterhound.export_records("readings")["consumption"]
    count, total = file.compute_totals(file.find_path(directory))
    matches = amounts.count() == count and math.isclose(amounts.sum(), total, rel_tol=1e-9)
    return {
        "data": name,
        "readings": count,
        "total": total,
        "rejected": import_result["rejected"],
        "matches": matches,
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    results = [check_totals(Path(sys.argv[1]), name, files[0]) for name, files in DATASETS.items()]
    print_table(results)
    sys.exit(not all(result["matches"] for result in results))
