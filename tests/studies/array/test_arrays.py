import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from tests.execution.toy_bank import (
    is_alive,
)

import bettifit as bf
from bettifit.api.fitting import movie_set_of
from bettifit.bank import store
from bettifit.bank.batches import read_batch
from bettifit.execution.executor import Executor
from bettifit.studies.fit.pipeline import run_fit

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell")

MODEL = """
from pathlib import Path

def toy(parameters, rng):
    run = rng.bit_generator.seed_seq.spawn_key[-2]
    with open("begun.log", "a") as log:
        print(parameters["k"], run, file=log)
    if (fault := Path(f"fault-{run}")).exists():
        action = fault.read_text()
        fault.unlink()
        exec("import os, re, signal, time\\n" + action)
    if run == 49:
        raise ValueError("no luck")
    return {"draw": rng.random()}
"""
STUDY = 'model = "toy.py:toy"\nparameter = "k"\nvalues = [1, 2]\nreplicates = 50\n'
STUDY += "skip_comparison = true\n"


def contents(output):
    """Each stored run, as often as it is stored."""
    return sorted(
        (
            str(path.parent.relative_to(output)),
            run.index,
            run.parameters,
            run.failure,
            {name: values.tobytes() for name, values in run.summaries.items()},
        )
        for path in output.rglob("[0-9]*.nc")
        if path.parent.name != "tracks"
        for run in read_batch(path)
    )


def begun():
    """How often each run was begun since the last call."""
    log = Path("begun.log")
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return Counter((float(k), int(run)) for k, run in map(str.split, lines))


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "toy.py").write_text(MODEL)
    (tmp_path / "study.toml").write_text(STUDY)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def planned(output="out", **settings):
    bf.plan_bank("study.toml", output=output, skip_trial=True, progress=False, **settings)
    return Path(output).absolute()


@pytest.fixture
def whole(project):
    bf.fill_bank(planned("whole"), progress=False)
    begun()
    return contents(project / "whole")


@pytest.mark.slow
def test_an_array_gives_the_bank_of_one_or_two_workers(project, command, monkeypatch):
    for workers in (1, 2):
        bf.calibrate("study.toml", output=f"by-{workers}", workers=workers, progress=False)
    status, out, _ = command("bank", "plan", "study.toml", "--parts", 3, "-o", "out")
    assert (status, "sbatch out/array.sh" in out, "calibrate out/array.toml" in out) == (0, 1, 1)
    (project / "study.toml").write_text("The parts do not read this.")
    with monkeypatch.context() as patch:
        patch.chdir("/")
        patch.setattr(store, "FileLock", None)  # plan.json is written only under the lock
        for part in ("3/3", "1/3", "2/3"):
            assert command("bank", "fill", project / "out/bank", "--part", part)[0] == 0
    runs = contents(project / "out")
    assert runs == contents(project / "by-1") == contents(project / "by-2")
    assert len({run[-1]["features"] for run in runs if run[-1]}) == 98

    begun()
    assert command("calibrate", "out/array.toml")[0] == 0
    assert not begun()
    ours, theirs = (json.loads(Path(o, "result.json").read_text()) for o in ("out", "by-1"))
    assert ours | {"settings": 0} == theirs | {"settings": 0}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_a_killed_part_leaves_no_process_and_resumes(whole, project):
    output = planned("it's $(touch hacked) 100%", parts=2, batch_seconds=1e-9)
    Path("fault-10").write_text(
        "import subprocess; child = subprocess.Popen(['sleep', '99'])\n"
        "Path('pids').write_text(f'{os.getpid()} {child.pid}')\n"
        "os.kill(os.getppid(), signal.SIGKILL); re.fullmatch('(a+)+b', 'a' * 99)"  # holds the GIL
    )
    job = subprocess.run(
        ["bash", output / "array.sh"], env=os.environ | {"SLURM_ARRAY_TASK_ID": "1"}
    )
    assert job.returncode == -signal.SIGKILL, (output / "logs/1.log").read_text()
    assert not any(map(is_alive, Path("pids").read_text().split()))
    assert not Path("hacked").exists()
    cut = min(output.rglob("0000005-*.nc"))
    cut.write_bytes(cut.read_bytes()[:1000])
    assert (bf.bank_status(output).done, len(begun())) == (19, 21)
    bf.fill_bank(output, progress=False)
    assert begun().total() == 100 - 19
    assert contents(output) == whole


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("toy.py", "rng.random()", "rng.normal()", "the model toy has changed"),
        ("out/array.toml", "seed = 0", "seed = 1", "seed is 0 there and 1 here"),
        ("out/array.toml", "replicates = 50", "replicates = 9", "array.toml, has changed"),
        ("out/array.json", '"version": "', '"version": "0.0.', "bettifit 0.0..* planned this"),
    ],
)
def test_a_part_refuses_a_changed_study(project, file, old, new, named):
    output = planned()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(bf.InputError, match=named):
        bf.fill_bank(output, progress=False)
    assert not begun()


DYING = {
    "in a run": "os._exit(1)",
    "while sending": "from multiprocessing.connection import Connection as C\n"
    "C._send = lambda self, data: (os.write(self.fileno(), data[:2]), os._exit(1))",
}


@pytest.mark.parametrize("when", DYING)
@pytest.mark.slow
def test_a_part_repeats_the_run_of_a_lost_worker(whole, when):
    Path("fault-17").write_text(DYING[when])
    bf.fill_bank(output := planned(parts=2), part=(1, 2), progress=False)
    bf.fill_bank(output, part="2/2", progress=False)
    assert begun()[1, 17] == 2
    assert contents(output) == whole


@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1"])
def test_a_signal_at_the_time_limit_keeps_every_finished_run(whole, command, name):
    Path("fault-20").write_text(
        f"try: os.kill(os.getppid(), signal.{name}); time.sleep(99)\nexcept BaseException: pass"
    )
    status, _, err = command("bank", "fill", output := planned())
    assert (status, "the same command resumes" in err) == (128 + signal.Signals[name], True)
    assert (bf.bank_status(output).done, list(output.rglob(".partial*"))) == (20, [])
    assert signal.getsignal(signal.Signals[name]) == signal.SIG_DFL
    bf.fill_bank(output, progress=False)
    assert [run for run, count in begun().items() if count > 1] == [(1, 20)]
    assert contents(output) == whole


@pytest.mark.slow
def test_a_node_that_cannot_run_the_model_stores_no_failure(project):
    Path("toy.py").write_text(
        "def toy(parameters, rng):\n"
        "    assert parameters['k'] > 1\n"  # so the first value only fails, on any machine
        "    return {'draw': len(open('licence').read())}"
    )
    Path("licence").touch()
    bf.plan_bank("study.toml", output="out", progress=False)
    Path("licence").unlink()
    with pytest.raises(bf.InputError, match=r"(?s)succeeded when this array was planned.*licence"):
        bf.fill_bank("out", progress=False)
    Path("licence").touch()
    bf.fill_bank("out", progress=False)
    assert repr(bf.bank_status("out")) == "<BankStatus: 50 done, 50 failed, 0 missing>"


def test_a_part_takes_one_core_unless_it_is_allotted_more(project, monkeypatch):
    executors = []
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(Executor, "fill", lambda executor, *_, **__: executors.append(executor))
    bf.fill_bank(output := planned(threads=2), progress=False)
    os.environ["SLURM_CPUS_PER_TASK"] = "6"
    bf.fill_bank(output, progress=False)
    bf.fill_bank(output, workers=5, progress=False)
    assert [executor.workers for executor in executors] == [1, 3, 5]
    assert (executors[0].threads, executors[0].batch_seconds) == (2, 60)


def test_status_names_the_failures_and_the_parts_to_resubmit(project, command):
    output = planned(parts=5, at_once=2)
    for part in (2, 5):
        bf.fill_bank(output, part=(part, 5), progress=False)
    status, out, _ = command("bank", "status", "out", "--check")
    assert (status, "2 failed because it raised ValueError in toy" in out) == (1, True)
    assert "sbatch --array=1,3-4%2 out/array.sh" in out
    facts = json.loads(command("bank", "status", "out", "--json")[1])
    assert [facts[key] for key in ("done", "failed", "missing")] == [38, 2, 60]
    assert facts["unfinished_parts"] == [1, 3, 4]
    assert facts["stages"][0]["missing_runs"] == [[0, 9], [20, 39]]

    shutil.copytree("out/bank", "unplanned")
    assert repr(bf.bank_status("unplanned")) == "<BankStatus: 38 done, 2 failed, 60 missing>"
    assert "no array is planned" in command("bank", "fill", "unplanned")[2]
    shutil.copytree("out", "copy")
    out = command("bank", "status", "copy")[1]
    assert ("sbatch" in out, f"script fills {output}." in out) == (False, True)
    bf.fill_bank(output, progress=False)
    assert command("bank", "status", "out", "--check")[0] == 0


def test_verify_sets_aside_only_what_is_damaged(whole, command):
    bf.fill_bank(output := planned(), part=(2, 5), progress=False)
    bf.fill_bank(output, progress=False)
    flipped, renamed = sorted(output.rglob("0000010-0000019.nc"))
    (kept := flipped.parents[1] / "tracks/0000abcd-0000001.nc").parent.mkdir()
    kept.write_bytes(flipped.read_bytes()[:-999])
    flipped.write_bytes(flipped.read_bytes().replace(b"log_density", b"log_densitx"))
    shutil.copy(renamed.with_name("0000000-0000009.nc"), renamed)
    stale, fresh = (flipped.with_name(f".partial-{name}-1-2.nc") for name in "ab")
    stale.touch(), fresh.touch(), os.utime(stale, (0, 0)), begun()

    status, out, _ = command("bank", "verify", output)
    assert (status, [str(path) in out for path in (flipped, renamed, kept)]) == (1, [True] * 3)
    assert (stale.exists(), fresh.exists(), len(list(output.rglob("*.damaged")))) == (0, 1, 3)
    bf.fill_bank(output, progress=False)
    assert begun() == Counter((k, run) for k in (1, 2) for run in range(10, 20))
    assert (contents(output), command("bank", "verify", output)[0]) == (whole, 0)


@pytest.mark.slow
def test_a_fit_of_two_movies_finishes_from_its_array(project, small_swarm, command):
    for seed in (0, 1):
        small_swarm(seed).to_csv(f"{seed}.csv", index=False)
    study = ["0.csv", "1.csv", "--models", "random-walk", "--runs", 5, "--seed", 3, "-o", "out"]
    assert "10 runs in 5 parts" in command("bank", "plan", *study, "--walltime", "1h")[1]
    assert bf.fill_bank("out", part="2/5", progress=False) == 2
    assert bf.bank_status("out").unfinished == [range(1, 2), range(3, 6)]
    bf.fill_bank("out", progress=False)
    stored = {path: path.stat().st_mtime_ns for path in project.rglob("prior/*")}
    quick = {"workers": 1, "map": "off", "predictive_runs": 0}
    run_fit(movie_set_of("out/array.toml", quick), project / "out", Executor(workers=1))
    assert stored == {path: path.stat().st_mtime_ns for path in project.rglob("prior/*")}
    assert {path.parts[-4] for path in stored} == {"movie-1", "movie-2"}

    small_swarm(2).to_csv("1.csv", index=False)
    assert "the data in " + str(project / "1.csv") in command("bank", "fill", "out")[2]


def test_phases_are_planned_with_the_examples_that_the_map_needs(project, command):
    assert "161 runs in 7 parts" in command("bank", "plan", "phases", "--parts", 7)[1]
    assert [count.missing for count in bf.bank_status("bettifit-phases").stages] == [121, 40]


def test_a_study_s_cluster_supplies_the_directives(project):
    Path("study.toml").write_text(
        STUDY + '[cluster]\njobs = 4\ncores = 2\nqueue = "a"\nmemory = "1G"\npython = "/py"'
    )
    words = set((planned(queue="b") / "array.sh").read_text().split())
    assert words >= {"--array=1-4", "--cpus-per-task=2", "--mem=1024M", "--partition=b", "/py"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--walltime", "1:30"], "walltime cannot be"),
        (["--memory", "4000"], "memory cannot be"),
        (["--queue", "a\n#SBATCH --exclusive"], "would not stay one name"),
        (["--directive=--qos=a\ntouch hacked"], "not one line"),
        (["--parts", 0], "parts cannot be 0"),
        (["--system", "condor"], "'slurm', 'lsf', 'pbs' or 'sge'"),
        (["-o", "a\n#$ -pe smp 99"], "cannot name this folder"),
        (["--prats", 3], "--prats"),
    ],
)
def test_a_bad_plan_writes_nothing(project, command, arguments, named):
    status, _, err = command("bank", "plan", "study.toml", *arguments)
    assert (status, named in err) == (2, True), err
    assert {path.name for path in project.iterdir()} == {"study.toml", "toy.py"}


def test_what_cannot_be_planned_or_filled_is_refused(project, command, small_swarm):
    with pytest.raises(bf.InputError, match="reads the data from files"):
        bf.plan_bank(small_swarm(), output="out")
    with pytest.raises(bf.InputError, match="loads your code from its file"):
        planned(model=lambda parameters, rng: 0, study="calibrate")
    Path("bad.py").write_text("def bad(parameters, rng): return parameters['k'] / 0")
    with pytest.raises(bf.InputError, match="first 10 runs of bad all failed"):
        bf.plan_bank("study.toml", model="bad.py:bad", progress=False)
    script = planned() / "array.sh"
    for part in ("0/3", "4/3", "3", "/3"):
        assert "There is no part" in command("bank", "fill", "out", "--part", part)[2]
    with pytest.raises(bf.InputError, match="planned here for calibrate"):
        bf.plan_bank(study="phases", output="out")
    script.write_text(edited := script.read_text() + "# mine\n")
    with pytest.raises(bf.InputError, match="has been edited"):
        planned()
    assert script.read_text() == edited
    assert "no bank here" in command("bank", "verify", ".")[2]


def test_a_library_that_a_node_lacks_is_no_run_s_failure(project):
    Path("fault-3").write_text("import no_such_library")
    with pytest.raises(bf.InputError, match=r"(?s)cannot run on.*no_such_library"):
        bf.fill_bank(planned(), progress=False)
    assert bf.bank_status("out").failed == 0
