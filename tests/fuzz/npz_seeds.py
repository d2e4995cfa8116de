"""Writes the files that the npz fuzzer starts from, with NumPy. Usage: npz_seeds.py FOLDER"""

import sys
from pathlib import Path

import numpy as np

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
grid = np.arange(24).reshape(2, 3, 4)
kinds = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "U2"]
arrays = [grid.astype(order + kind) for order in "<>" for kind in kinds]
arrays += [np.asfortranarray(grid / 4), np.array(3), np.zeros((0, 2)), np.zeros(2, "i4,f4"), np.array([None, 1])]

for index, array in enumerate(arrays):
    with (folder / f"{index}.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version=(1 + index % 3, 0))
    (np.savez, np.savez_compressed)[index % 2](folder / f"{index}.npz", x=array, y=arrays[index - 1])
