"""Whole fits of one movie, written in other ways. Another seed shows the Monte Carlo error.

python benchmarks/invariance.py FOLDER
"""

import numpy as np
from trials import TEST_SEED, parser_for, print_table

import bettifit as bf

TRUTH = {"C": 1.8, "L": 0.9, "W": 0.06, "noise": 0.05}
SHAPE = {"cells": 100, "frames": 60, "field": (16.8, 12.8), "walls": "periodic"}


def main(folder):
    table = bf.simulate("alignment", TRUTH, TEST_SEED, **SHAPE).to_dataframe()
    renamed = table.assign(track_id=table.track_id * 37 % 101)
    forms = {  # the table, the seed, and its units of length and time
        "As simulated": (table, 0, 1, 1),
        "Another seed": (table, 1, 1, 1),
        "In µm and minutes": (
            table.assign(x=table.x * 40, y=table.y * 40, t=table.t * 60),
            0,
            40,
            60,
        ),
        "Shifted": (table.assign(x=table.x + 1000, y=table.y - 50), 0, 1, 1),
        "Rows and ids shuffled": (renamed.sample(frac=1, random_state=0), 0, 1, 1),
    }
    rows, first = [], None
    for number, (label, (form, seed, length, time)) in enumerate(forms.items()):
        output = folder / "invariance" / str(number)
        result = bf.fit(form, seed=seed, output=output, map="off", progress=False)
        fit = result.models["alignment"]
        units = dict.fromkeys(["length", "localisation", "jitter"], length)
        units |= {"time": time, "speed": length / time, "noise": length / time**0.5}
        first = first or fit.parameters
        shifts = [
            abs(estimate.median / units.get(key, 1) - first[key].median) / first[key].draws.std()
            for key, estimate in fit.parameters.items()
        ]
        rows.append(
            [
                label,
                result.verdict,
                f"{fit.probability:.2f}",
                f"{np.mean(shifts):.2f}",
                f"{max(shifts):.2f}",
            ]
        )
    print_table(["Tracks", "Verdict", "Probability of `alignment`", "Mean shift", "Largest"], rows)
    print("Shifts are those of the posterior medians, in posterior standard deviations.")


if __name__ == "__main__":
    main(**vars(parser_for(__doc__).parse_args()))
