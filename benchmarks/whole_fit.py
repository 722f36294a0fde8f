"""How soon does the default command answer on real movies, beside another version of bettifit?

    python benchmarks/whole_fit.py FOLDER OTHER TRACKS ... [--plate SHEET]

OTHER is the `bettifit` command of the other version. The two take turns on one core, with their
kernels compiled. Each movie is fitted, fitted again and exported. A rerun resumes.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from machine import processor
from scipy.stats import gmean
from trials import parser_for, print_table

JOBS = ("fit", "repeat", "export")


def timed(words, **environment):
    """Return the CPU seconds of a command, and the peak megabytes of its largest process."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(words, env=os.environ | environment, stdout=quiet, stderr=quiet) as job:
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(map(str, words))}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def kept(file, measure, *arguments):
    if not file.exists():
        file.write_text(json.dumps(measure(*arguments)))
    return json.loads(file.read_text())


def jobs_on(command, data, output, jobs=JOBS):
    shutil.rmtree(output, ignore_errors=True)
    fit = [*command, "fit", data, "--workers", "1", "-o", output]
    return {job: timed([*command, job, output] if job == "export" else fit) for job in jobs}


def cold_demo(command):
    with tempfile.TemporaryDirectory() as scratch:
        words = [*command, "demo", "--workers", "1", "-o", f"{scratch}/demo"]
        return timed(words, NUMBA_CACHE_DIR=f"{scratch}/kernels")


def compile_for(command, tracks):
    for data in tracks:
        with tempfile.TemporaryDirectory() as scratch:
            timed([*command, "fit", data, "--workers", "1", "--runs", "2", "-o", scratch])


def beside(theirs, ours):
    return f"{theirs[0]:.1f} / {ours[0]:.1f} = {theirs[0] / ours[0]:.1f}"


def main(folder, other, tracks, plate):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    folder.mkdir(parents=True, exist_ok=True)
    commands, rows = {"other": [other], "this": [sys.executable, "-m", "bettifit"]}, []
    for command in commands.values():
        compile_for(command, sorted(tracks, key=lambda path: path.stat().st_size)[:4])

    def both(data, jobs=JOBS):
        name = data.name.split(".")[0]
        theirs, ours = (
            kept(folder / f"{name}-{key}.json", jobs_on, each, data, folder / f"{name}-{key}", jobs)
            for key, each in commands.items()
        )
        times = (beside(theirs[job], ours[job]) if job in jobs else "" for job in JOBS)
        rows.append([name, *times, f"{ours['fit'][1]:.0f}"])
        print(*rows[-1], flush=True)
        return [theirs[job][0] / ours[job][0] for job in jobs]

    ratios = [both(data) for data in tracks]
    rows.append(["Geometric mean", *(f"{x:.1f}" for x in gmean(ratios)), ""])
    if plate:
        both(plate, ["fit"])
    demos = (kept(folder / f"demo-{key}.json", cold_demo, each) for key, each in commands.items())
    rows.append(["`demo`, with nothing compiled", beside(*demos), "", "", ""])
    print_table(["CPU seconds, other / this", *JOBS, "Peak MB"], rows)
    print(processor())


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("tracks", type=Path, nargs="+")
    parser.add_argument("--plate", type=Path, help="a sample sheet")
    main(**vars(parser.parse_args()))
