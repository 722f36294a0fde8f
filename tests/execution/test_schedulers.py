import os
import subprocess
from pathlib import Path

import pytest

from bettifit.execution.schedulers import array_script, system_of
from bettifit.execution.settings import ArraySettings

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell")

ASKED = {"walltime": "1-02:30:00", "memory": "4G", "queue": "long", "account": "lab", "at_once": 5}


DIRECTIVES = {
    "slurm": "--array=1-9%5 --cpus-per-task=6 --time=26:30:00 --mem=4096M --partition=long "
    "--account=lab --output=/out/logs/%A-%a.log",
    "lsf": '-J_"bettifit[1-9]%5" -n_6 -W_26:30 -M_4096MB -q_long -P_lab -o_/out/logs/%J-%I.log',
    "pbs": "-J_1-9 -l_select=1:ncpus=6:mem=4096mb -l_walltime=26:30:00 -q_long -A_lab -r_y "
    "-S_/bin/bash -V",
    "sge": "-t_1-9 -tc_5 -pe_smp_6 -l_h_rt=26:30:00 -l_h_vmem=683M -q_long -P_lab "
    "-l_s_rt=26:29:00 -S_/bin/bash -V",
}


AGAIN = {
    "slurm": ["sbatch --array=2,4-6%5 'a b.sh'"],
    "lsf": ["bsub -J \"bettifit[2,4-6]%5\" < 'a b.sh'"],
    "pbs": ["qsub -J 2-3:2 'a b.sh'", "qsub -J 4-6 'a b.sh'"],
    "sge": ["qsub -t 2-2 'a b.sh'", "qsub -t 4-6 'a b.sh'"],
}


@pytest.mark.parametrize("name", DIRECTIVES)
def test_each_system_gets_its_own_syntax(name):
    settings = ArraySettings(parts=9, system=name, prologue=["echo ready"], **ASKED)
    system = system_of(settings)
    script = array_script(settings, ["echo", "fill"], Path("/out/logs"), workers=3, threads=2)
    written = {
        line.removeprefix(f"{system.PREFIX} ").replace(" ", "_") for line in script.split("\n")
    }
    assert written >= set(DIRECTIVES[name].split())
    assert system.submissions(Path("a b.sh"), [range(2, 3), range(4, 7)]) == AGAIN[name]
    said = subprocess.check_output(["bash", "-c", script], env=os.environ | {system.INDEX: "4"})
    assert said == b"ready\nfill --part 4/9\n"


@pytest.mark.parametrize(("walltime", "warnings"), [("1m", ["#$ -l s_rt=00:00:30"]), (None, [])])
def test_grid_engine_warns_of_the_time_limit_and_of_nothing_else(walltime, warnings):
    settings = ArraySettings(system="sge", walltime=walltime)
    script = array_script(settings, ["true"], Path("/out/logs"), workers=1, threads=1)
    assert [line for line in script.split("\n") if "s_rt" in line or "notify" in line] == warnings


def test_a_named_parallel_environment_takes_the_place_of_smp():
    settings = ArraySettings(system="sge", directives=["-pe openmp 4"])
    script = array_script(settings, ["true"], Path("/out/logs"), workers=4, threads=1)
    assert [line for line in script.split("\n") if "-pe" in line] == ["#$ -pe openmp 4"]
