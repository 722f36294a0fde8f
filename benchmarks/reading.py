"""Time `bettifit.read_tracks` beside a bare `pandas.read_csv`, on large tables.

    python benchmarks/reading.py [--rows 5000000] [--repeats 3]

Each reading has a fresh process. Times leave out the imports, and are the best of the repeats.
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from machine import peak_megabytes, processor

from bettifit.io import read_tracks

FRAMES = 500
READERS = {"pandas": pd.read_csv, "bettifit": read_tracks}
TABLES = ["by frame", "by track", "by track, 3 decimals", "TrackMate"]


def write_table(kind: str, rows: int, path: Path) -> None:
    cells = rows // FRAMES
    rng = np.random.default_rng(0)
    walks = rng.uniform(0, 1000, (cells, 2)) + rng.normal(size=(FRAMES, cells, 2)).cumsum(axis=0)
    frame, track = np.indices((FRAMES, cells)).reshape(2, -1)
    x, y = walks.reshape(-1, 2).T
    table = pd.DataFrame({"frame": frame, "track_id": track, "x": x, "y": y})
    if kind != "by frame":
        table = table.take(np.argsort(track, kind="stable"))
    if kind not in ("by frame", "by track"):
        table = table.round(3)
    if kind == "TrackMate":
        table.columns = ["FRAME", "TRACK_ID", "POSITION_X", "POSITION_Y"]
        table = table.assign(ID=table.index, POSITION_Z=0, POSITION_T=table["FRAME"] * 60)
        table = table.assign(QUALITY=rng.random(len(table)).round(3), RADIUS=5, VISIBILITY=1)
        table.insert(0, "LABEL", "ID" + table["ID"].astype("str"))
    table.to_csv(path, index=False)


def measure(reader: str, path: Path) -> tuple[float, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    READERS[reader](path)
    return time.perf_counter() - wall, time.process_time() - cpu, peak_megabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{processor()}, {os.cpu_count()} cores, pandas {pd.__version__}\n")
    print("| Table | pandas | bettifit | Ratio | CPU ratio | Peak memory |\n" + "|---" * 6 + "|")
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tracks.csv"
        for kind in TABLES:
            fresh.submit(write_table, kind, arguments.rows, path).result()
            runs = [
                [fresh.submit(measure, reader, path).result() for reader in READERS]
                for _ in range(arguments.repeats)
            ]
            theirs, ours = np.min(runs, axis=0)
            wall, cpu, _ = ours / theirs
            print(
                f"| {kind} | {theirs[0]:.2f} s | {ours[0]:.2f} s | {wall:.2f} | {cpu:.2f} "
                f"| {theirs[2]:.0f} and {ours[2]:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
