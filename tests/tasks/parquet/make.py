"""Writes one small table as Parquet with each common codec. Usage: make.py FOLDER"""

import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet

if __name__ == "__main__":
    table = pyarrow.table(
        {"weight": [1.5, None, 3.25, 4.0], "city": ["Köln", "Oslo", None, "Oslo"], "label": [0, 1, 0, 1]}
    )
    for codec in ("snappy", "gzip", "zstd"):
        pyarrow.parquet.write_table(
            table, Path(sys.argv[1]) / f"{codec}.parquet", compression=codec, store_schema=False
        )
