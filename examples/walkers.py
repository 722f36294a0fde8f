"""Stands in for a simulator in any language: it knows nothing of bettifit.

python walkers.py START.csv DRIFT DIFFUSION FRAMES INTERVAL X_MIN X_MAX SEED
"""

import csv
import random
import sys
from pathlib import Path

start, *numbers = sys.argv[1:]
drift, diffusion, frames, interval, low, high, seed = map(float, numbers)
rng, spread = random.Random(seed), (2 * diffusion * interval) ** 0.5

with Path(start).open() as cells, Path("tracks.csv").open("w") as tracks:
    print("frame,track,x,y", file=tracks)
    for cell in csv.DictReader(cells):
        x, y = float(cell["x"]), float(cell["y"])
        for frame in range(int(frames)):
            print(frame, cell["id"], x, y, sep=",", file=tracks)
            x = low + (x + rng.gauss(drift * interval, spread) - low) % (high - low)
            y += rng.gauss(0, spread)
