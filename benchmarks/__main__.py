"""Measure Slopestream beside its peers: `make bench ARGS="ratings.csv --plot ratios.png"`."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

# One thread for all. It must be said before NumPy loads, as must leaving OpenBLAS to pick its best code.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)


def main():
    from benchmarks import datasets, library, report, services

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="a ratings file; by default the generated 1M set")
    parser.add_argument("--only", choices=["library", "services"])
    parser.add_argument("--plot", type=Path, help="where to save a chart of the ratios")
    arguments = parser.parse_args()

    table = datasets.from_file(arguments.file) if arguments.file else datasets.ratings()
    frame = table.to_pandas().astype({"user_id": str, "item_id": str})
    rows, found = [], {}
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "library": library.measure(frame, found),
            "services": services.measure(frame, found, Path(folder)),
        }
        for part in [parts[arguments.only]] if arguments.only else parts.values():
            for row in part:
                print(*row.cells(), sep="  ", file=sys.stderr)
                rows.append(row)
    print(report.table(["Work", "Slopestream", "Peer", "Ratio", "Target"], [row.cells() for row in rows]))
    if arguments.plot:
        report.plot(rows, arguments.plot)


if __name__ == "__main__":
    main()
