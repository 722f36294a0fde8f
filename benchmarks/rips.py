"""Time `bettifit.rips` beside redzed-tda and ripser.py, and check that they agree.

    pip install -e ".[benchmark]"
    python benchmarks/rips.py [--runs 12] [--sizes 100 1000 3000]

Frames come from the alignment model, with parameters drawn from its prior. Other sizes are
subsets of a frame, or frames laid side by side. Everything runs on one core.
"""

import argparse
import math
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import redzed_tda
from machine import processor
from ripser import ripser
from scipy.spatial.distance import cdist, pdist

import bettifit as bf
from bettifit._utils.arrays import Floats
from bettifit.topology import betti_curves

CELLS = 300
LAG = 10  # A heading is the displacement over this many frames.
FIELD = np.array([1.161625, 0.885048])  # Millimetres.
SCALES = np.nextafter(np.logspace(-2, 2, 200), 0)
REPEATS = 3

Method = Callable[[Floats], list[Floats]]

ON_MATRICES: dict[str, Method] = {
    "bettifit": lambda matrix: bf.rips(distances=matrix),
    "redzed-tda": redzed_tda.rips,
    "ripser.py": lambda matrix: ripser(matrix, distance_matrix=True)["dgms"],
}
ON_POINTS: dict[str, Method] = {
    "bettifit": bf.rips,
    "redzed-tda": lambda points: redzed_tda.rips(pdist(points)),
    "ripser.py": lambda points: ripser(points)["dgms"],
}


def simulate_frames(runs: int, rng: np.random.Generator) -> Floats:
    """Shape (runs, 100, cells, 3): x and y in millimetres, and the heading in turns."""
    movies = []
    for seed in range(runs):
        parameters = {"C": rng.uniform(0.1, 3), "L": rng.uniform(0.1, 3), "W": rng.uniform(0, 0.1)}
        tracks = bf.simulate("alignment", parameters, seed=seed)
        positions = tracks.positions.reshape(120, CELLS, 2) / 25
        steps = (positions[LAG:] - positions[:-LAG])[-100:]
        turns = np.arctan2(steps[..., 1], steps[..., 0]) / (2 * np.pi) % 1
        movies.append(np.concatenate([positions[-100:], turns[..., None]], axis=-1))
    return np.array(movies)


def resize(frames: Floats, cells: int, rng: np.random.Generator) -> Floats:
    chosen = rng.choice(frames, math.ceil(cells / CELLS))
    side = math.ceil(math.sqrt(len(chosen)))
    for tile, frame in enumerate(chosen):
        frame[:, :2] += FIELD * divmod(tile, side)
    return np.concatenate(chosen)[:cells]


def with_headings(frame: Floats) -> Floats:
    gaps = np.abs(frame[:, 2:] - frame[:, 2])
    return cdist(frame[:, :2], frame[:, :2]) + np.minimum(gaps, 1 - gaps)


def timed(task: Callable[[], object]) -> float:
    """The best of a few runs, in CPU milliseconds; fewer if they are slow."""
    seconds: list[float] = []
    while len(seconds) < REPEATS and sum(seconds) < 1:
        began = time.process_time()
        task()
        seconds.append(time.process_time() - began)
    return 1e3 * min(seconds)


def peak_megabytes(task: Callable[[], object]) -> float:
    """What NumPy and Numba allocate. The peers' own allocations cannot be traced."""
    tracemalloc.start()
    task()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def require_agreement(ours: list[Floats], theirs: list[Floats], name: str) -> None:
    """Compare bars to the precision of float32, which a peer may use."""
    for exact, other in zip(ours, theirs, strict=True):
        # Rounding makes and loses only bars too short to matter, so compare between the ends.
        ends = np.unique(exact[np.isfinite(exact)])
        scales = ((ends[1:] + ends[:-1]) / 2)[np.diff(ends) > 1e-6]
        scales = np.append(scales, ends.max(initial=0) + 1e-6)
        curves = bf.betti_curve(exact, scales=scales), bf.betti_curve(other, scales=scales)
        if not np.array_equal(*curves):
            raise SystemExit(f"bettifit and {name} disagree.")


def compare(label: str, methods: dict[str, Method], inputs: list[Floats]) -> str:
    totals = dict.fromkeys(methods, 0.0)
    for data in inputs:  # The methods take turns, so that a busy spell slows them alike.
        ours = methods["bettifit"](data)
        for name, method in methods.items():
            require_agreement(ours, method(data), name)
            totals[name] += timed(partial(method, data)) / len(inputs)
    own = totals.pop("bettifit")
    peers = " | ".join(f"{total:,.1f} ({total / own:.1f}×)" for total in totals.values())
    memory = max(peak_megabytes(partial(methods["bettifit"], data)) for data in inputs)
    return f"| {label} | {len(inputs[0]):,} | {len(inputs)} | {own:.2f} | {peers} | {memory:.1f} |"


def crocker_of(movie: Floats) -> object:
    cells, starts = movie.reshape(-1, 3), CELLS * np.arange(len(movie) + 1)
    return betti_curves(cells[:, :2], starts=starts, scales=SCALES, turns=cells[:, 2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=12, help="simulations drawn from the prior")
    parser.add_argument("--sizes", type=int, nargs="*", default=[100, 1000, 3000])
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    movies = simulate_frames(options.runs, rng)
    frames = movies[:, 19::40].reshape(-1, CELLS, 3)

    print(f"One core of {processor()}. Mean milliseconds a frame, and ratio to bettifit.\n")
    print("| Input | Cells | Frames | bettifit | redzed-tda | ripser.py | bettifit's peak MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for cells in [CELLS, *options.sizes]:
        wanted = min(math.ceil(3000 / cells), len(frames))
        group = frames if cells == CELLS else [resize(frames, cells, rng) for _ in range(wanted)]
        matrices = [with_headings(frame) for frame in group]
        print(compare("Matrix, with headings", ON_MATRICES, matrices), flush=True)
        print(compare("Points", ON_POINTS, [frame[:, :2].copy() for frame in group]), flush=True)

    crocker_of(movies[0])
    times = [timed(partial(crocker_of, movie)) / len(movie) for movie in movies]
    print(
        f"\n`betti_curves`, {CELLS} cells with headings at {len(SCALES)} scales: "
        f"{np.mean(times):.2f} ms a frame (runs range from {min(times):.2f} to {max(times):.2f})."
    )


if __name__ == "__main__":
    main()
