"""The PC-3 scratch assays of Browning et al. (2020), fitted as a series of fixed images.

    git clone https://github.com/ap-browning/scratchIBM
    python benchmarks/scratch_assays.py FOLDER scratchIBM/Data [WELL ...] [--runs N]

Each well has positions at 0, 18 and 36 hours. A rerun resumes.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from trials import parser_for

import bettifit as bf

HOURS = {"12h": 0, "30h": 18, "48h": 36}
FIELD = (0, 1440, 0, 1900)  # µm
WELLS = ("8000_E2", "10000_H1", "12000_D2")  # one of each density of seeding


def series_of(data, well):
    images = (
        pd.read_csv(data / well / f"PC3_{well}_{name}.csv", names=["x", "y"]).assign(frame=frame)
        for frame, name in enumerate(HOURS)
    )
    return bf.read_tracks(pd.concat(images), length_unit="µm", time_unit="h", interval=18)


def main(folder, data, wells, runs):
    series = [series_of(data, well) for well in wells or WELLS]
    result = bf.fit(series, duration=36, region=FIELD, runs=runs, output=folder, predictive_runs=4)
    print(result.answer)
    for name, fit in result.models.items():
        print(f"\n{name}: probability {fit.probability:.2f}", *fit.misses, sep="\n  ")
        print(*(f"  {key}: {estimate!r}" for key, estimate in fit.parameters.items()), sep="\n")
    counts = np.array([np.bincount(well.frame) for well in series])
    print("\nThe counts alone grow by", np.log(counts[:, -1] / counts[:, 0]) / 36, "per hour.")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("wells", nargs="*")
    parser.add_argument("--runs", type=int, default=300)
    main(**vars(parser.parse_args()))
