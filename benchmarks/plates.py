"""False claims and power on simulated plates, and the time of a plate of real size.

    python benchmarks/plates.py pool [--spread 0.15] [--days 30] [--seed 1]
    python benchmarks/plates.py whole [--plates 4] [--ask]
    python benchmarks/plates.py time TRACKS [--wells 12] [--runs 2000] [--workers 2]

`pool` fits one large plate of independent wells, six a day, and assembles many small plates from
their estimates. `whole` calls `fit` on each plate. `time` makes wells from a real movie, with a
tenth of its tracks left out of each, stops the fit partway and resumes it.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from machine import peak_megabytes, processor

import bettifit as bf
from bettifit.studies.conditions.changes import changes_of
from bettifit.studies.conditions.design import Design
from bettifit.studies.conditions.measure import PARAMETER, READOUT
from bettifit.studies.conditions.samples import Well
from bettifit.studies.fit.pipeline import fit_problems
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.plate.policies import Plate
from bettifit.studies.plate.readouts import PARAMETERS_RISK, READOUTS_RISK
from bettifit.studies.plate.wells import DEFAULT_RUNS

MODEL = "repulsion+stop-and-go"
TRUTH = {  # in µm and minutes
    "speed": 0.5,
    "persistence": 40,
    "repulsion": 2,
    "diameter": 25,
    "noise": 0.15,
    "resting": 0.45,
    "bout": 30,
    "creep": 0.2,
    "spread": 0.4,
}
BETWEEN_DAYS = 0.2
WIDER = 0.25
PLATES = 1000


def varied(parameters, spread, rng):
    return {name: value * rng.lognormal(0, spread) for name, value in parameters.items()}


def well(day, spread, rng, halved=False):
    """70 to 110 cells from a start of their own, in 60 frames, located to within 0.3 µm."""
    values = varied(day, spread, rng)
    values |= {"speed": values["speed"] / (1 + halved), "resting": min(values["resting"], 0.95)}
    shape = {"frames": 60, "interval": 10, "field": (400, 400), "walls": "periodic"}
    tracks = bf.simulate(MODEL, values, rng.integers(2**31), cells=rng.integers(70, 111), **shape)
    return replace(tracks, positions=rng.normal(tracks.positions, 0.3))


def assembled(measures, days, slots, rng):
    """The changes of one plate, of four wells a condition over so many days, but for shape."""
    wells = []
    for day in rng.choice(len(measures[0].values) // 6, days, replace=False):
        controls, each = rng.permutation(4), 4 // days
        treated = rng.permutation(slots) if slots else controls[each:]
        for condition, own in (("control", controls), ("drug", treated)):
            rows = 6 * day + own[:each]
            wells += [
                Well(name="", condition=condition, block=str(day), rows=(row,)) for row in rows
            ]
    layout = Design(wells=wells, conditions=["control", "drug"], block_name="day")
    return [
        change
        for kind, risk in ((PARAMETER, PARAMETERS_RISK), (READOUT, READOUTS_RISK))
        for change in changes_of([m for m in measures if m.kind == kind], layout, risk=risk)
    ]


def pool(arguments, folder):
    rng, movies = np.random.default_rng(arguments.seed), []
    for _ in range(arguments.days):
        day = varied(TRUTH, BETWEEN_DAYS, rng)
        movies += [well(day, arguments.spread, rng, halved=slot > 3) for slot in range(6)]
    settings = FitSettings(
        models=[MODEL], runs=DEFAULT_RUNS, seed=arguments.seed, workers=1, wound=False
    )
    plate = Plate(movies=movies, request=FitRequest.of(settings), design=None)
    fitted = fit_problems(plate, plate.problems(folder))
    failing = np.mean([not test.passes for test in fitted.tests])
    print(f"{len(movies)} wells, of which {failing:.1%} fail the test of fit")
    # More variation is added to the estimates, as if they followed the truth one for one.
    extra = np.sqrt(max(WIDER**2 - arguments.spread**2, 0))
    wider = [replace(m, values=rng.normal(m.values, extra * m.ratio)) for m in fitted.measures]
    for days, measures in ((2, fitted.measures), (4, fitted.measures), (2, wider)):
        null, halved = (
            pd.DataFrame(
                vars(change) | {"plate": plate, "claimed": change.claimed}
                for plate in range(PLATES)
                for change in assembled(measures, days, slots, rng)
                if change.known
            )
            for slots in ([], [4, 5])
        )
        print(
            f"\nOver {days} days" + f", as if wells differed by {WIDER:.0%}" * (measures is wider)
        )
        print_rates(null, halved)


def print_rates(null, halved):
    def covered(table, speed):
        truth = np.where(table["measure"] == "speed", speed, table["scale"] == "ratio")
        return ((table["low"] <= truth) & (truth <= table["high"])).groupby(table["measure"]).mean()

    parameters = halved[halved["kind"] == "parameter"]
    rates = {
        "null: p < 0.05": (null["p_value"] < 0.05).groupby(null["measure"]).mean(),
        "null: claimed": null.groupby("measure")["claimed"].mean(),
        "halved: claimed": halved.groupby("measure")["claimed"].mean(),
        "halved: covered": covered(parameters, 0.5),
        "halved: change": halved.groupby("measure")["change"].median(),
        "spread": null.groupby("measure")["spread"].agg(lambda own: np.sqrt((own**2).mean())),
        "less error": null.groupby("measure")["spread_less_error"].median(),
    }
    print(pd.DataFrame(rates).round(3).to_string())
    others = parameters[parameters["measure"] != "speed"]
    for label, table in (("Control against control, any", null), ("Halved, another", others)):
        print(f"{label} claim: {table.groupby('plate')['claimed'].any().mean():.1%}")


def write_plate(folder, movies, labels):
    folder.mkdir()
    rows = [{"file": f"{k}.csv", **own} for k, own in enumerate(labels)]
    for movie, row in zip(movies, rows, strict=True):
        movie.to_dataframe().to_csv(folder / row["file"], index=False)
    pd.DataFrame(rows).to_csv(folder / "plate.csv", index=False)
    return folder / "plate.csv"


def whole(arguments, folder):
    """Each plate has a sham and a drug that halves the speed."""
    rng = np.random.default_rng(arguments.seed)
    names = ["control", "sham", "drug"] * 2
    for number in range(arguments.plates):
        days = [varied(TRUTH, BETWEEN_DAYS, rng) for _ in range(2)]
        movies = [well(d, arguments.spread, rng, name == "drug") for d in days for name in names]
        labels = [{"condition": name, "day": day} for day in (1, 2) for name in names]
        sheet = write_plate(folder / str(number), movies, labels)
        models = None if arguments.ask else MODEL
        result = bf.fit(sheet, models=models, runs=arguments.runs, workers=1, progress=False)
        coverage = result.coverage
        print(result.answer, f"Coverage by well: {coverage.min():.2f} to {coverage.max():.2f}\n")


def timed(arguments, folder):
    rng, real = np.random.default_rng(arguments.seed), bf.read_tracks(arguments.tracks)
    kept = rng.random((arguments.wells, real.track.max() + 1)) < 0.9
    labels = [{"condition": ("control", "drug")[k % 2], "day": k // 4} for k in range(len(kept))]
    sheet = write_plate(folder / "plate", [real.take(own[real.track]) for own in kept], labels)
    options = {"--output": folder / "out", "--workers": arguments.workers, "--runs": arguments.runs}
    command = [sys.executable, "-m", "bettifit", "fit", sheet, "--quiet"]
    command += [str(word) for pair in options.items() if pair[1] for word in pair]
    for label, limit in (("Until stopped", arguments.stop), ("Resumed", None), ("Again", None)):
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                answer = process.communicate(timeout=limit)[0]
            except subprocess.TimeoutExpired:
                process.kill()  # a background shell's children ignore SIGINT
        seconds, runs = time.perf_counter() - began, bf.bank_status(folder / "out")
        print(f"{label}: {seconds:.0f} s, to {runs.done + runs.failed:,} runs", flush=True)
    print(f"Peak {peak_megabytes(resource.RUSAGE_CHILDREN):.0f} MB\n\n{answer}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("tracks", nargs="?")
    parser.add_argument("--spread", type=float, default=0.15)
    parser.add_argument("--ask", action="store_true")
    numbers = {"days": 30, "seed": 1, "plates": 4, "wells": 12, "workers": 2, "stop": 60}
    for name, default in (numbers | {"runs": None}).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        MODES[arguments.mode](arguments, Path(folder))
    print(f"{time.process_time():.0f} s of CPU in this process")


MODES = {"pool": pool, "whole": whole, "time": timed}

if __name__ == "__main__":
    main()
