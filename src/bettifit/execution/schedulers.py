"""The batch systems: how each spells its resources and commands, and the script of a job array."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bettifit._utils.errors import InputError
from bettifit.execution.local import thread_limits
from bettifit.execution.settings import ArraySettings, QueueSettings, is_plain

# PBS and Grid Engine may ignore a script's first line, and pass on no variables unless asked.
_BASH_AND_ENVIRONMENT = ("-S /bin/bash", "-V")
_WARNING_SECONDS = 60  # before Grid Engine's time limit


@dataclass(frozen=True)
class BatchSystem:
    """One system's way to ask for `resources`, in a job array or for a Dask worker."""

    resources: QueueSettings
    at_once: int | None = None  # parts of an array that may run together

    PREFIX: ClassVar[str]  # of a directive
    SUBMIT: ClassVar[str]
    BEFORE_SCRIPT: ClassVar[str] = ""  # what comes before the script's name
    INDEX: ClassVar[str]  # the variable that numbers a part
    LOG: ClassVar[str] = ""  # a file's name in the folder of logs, if the system needs one
    MAX_RANGES: ClassVar[int] = 1  # of parts, that one submission can name
    CLOCK: ClassVar[str] = "{:02d}:{:02d}:00"  # hours and minutes
    DASK_JOB: ClassVar[str]  # dask-jobqueue's class
    DASK_ACCOUNT: ClassVar[str] = "account"  # that class's keyword for an account

    @property
    def walltime(self) -> str | None:
        """The time limit as this system writes it, or None if there is none."""
        minutes = self.resources.minutes
        return self.CLOCK.format(*divmod(minutes, 60)) if minutes else None

    def list_command(self) -> str:
        """Return the command that lists the user's unfinished jobs, each line with its id first."""
        return "qstat"

    def array_option(self, parts: Sequence[range]) -> str:
        """Return the option that picks these parts, for a directive or a shell alike."""
        raise NotImplementedError

    def part_options(self, cores: int, log: str) -> Iterator[str]:
        """Yield the options that every part of an array is submitted with."""
        raise NotImplementedError

    def common_options(self, cores: int) -> Iterator[str]:
        """Yield the options that a part and a Dask worker both need, and dask-jobqueue omits."""
        yield from ()

    def submissions(self, script: Path, parts: Sequence[range] | None = None) -> list[str]:
        """List the commands that submit some parts, or all. Their options beat the directives."""
        last = self.BEFORE_SCRIPT + shlex.quote(str(script))
        if parts is None:
            return [f"{self.SUBMIT} {last}"]
        groups = (parts[at : at + self.MAX_RANGES] for at in range(0, len(parts), self.MAX_RANGES))
        return [f"{self.SUBMIT} {self.array_option(group)} {last}" for group in groups]

    @property
    def _throttle(self) -> str:
        return f"%{self.at_once}" if self.at_once else ""

    def _if_set(self, **templates: str) -> Iterator[str]:
        """Fill each template with the setting of its name, and skip those that are not set."""
        values = {
            "walltime": self.walltime,
            "memory": self.resources.megabytes,
            "queue": self.resources.queue,
            "account": self.resources.account,
            "at_once": self.at_once,
        }
        return (text.format(values[name]) for name, text in templates.items() if values[name])


class Slurm(BatchSystem):
    """The SLURM workload manager."""

    PREFIX, SUBMIT, LOG = "#SBATCH", "sbatch", "%A-%a.log"
    INDEX = "SLURM_ARRAY_TASK_ID"
    MAX_RANGES = 500
    DASK_JOB = "dask_jobqueue.slurm:SLURMJob"

    def list_command(self) -> str:
        return "squeue --all -h -o %i --me"

    def array_option(self, parts: Sequence[range]) -> str:
        return f"--array={listing(parts)}{self._throttle}"

    def part_options(self, cores: int, log: str) -> Iterator[str]:
        yield from ("--job-name=bettifit", "--ntasks=1", f"--cpus-per-task={cores}")
        yield from (f"--output={log}", "--open-mode=append")
        yield from self._if_set(
            walltime="--time={}", memory="--mem={}M", queue="--partition={}", account="--account={}"
        )


class Lsf(BatchSystem):
    """IBM's Spectrum LSF."""

    PREFIX, SUBMIT, BEFORE_SCRIPT, LOG = "#BSUB", "bsub", "< ", "%J-%I.log"
    INDEX = "LSB_JOBINDEX"
    MAX_RANGES = 16  # the name may have 255 characters
    CLOCK = "{:02d}:{:02d}"
    DASK_JOB, DASK_ACCOUNT = "dask_jobqueue.lsf:LSFJob", "project"

    def list_command(self) -> str:
        return "bjobs -w"

    def array_option(self, parts: Sequence[range]) -> str:
        return f'-J "bettifit[{listing(parts)}]{self._throttle}"'

    def part_options(self, cores: int, log: str) -> Iterator[str]:
        yield from (f"-n {cores}", '-R "span[hosts=1]"', f"-o {log}")
        yield from self._if_set(walltime="-W {}", memory="-M {}MB", queue="-q {}", account="-P {}")


class Pbs(BatchSystem):
    """PBS Professional and OpenPBS."""

    PREFIX, SUBMIT = "#PBS", "qsub"
    INDEX = "PBS_ARRAY_INDEX"
    DASK_JOB = "dask_jobqueue.pbs:PBSJob"

    def array_option(self, parts: Sequence[range]) -> str:
        first, last = parts[0][0], parts[0][-1]
        # A range must end above its start, so a lone part takes a step past that end.
        return f"-J {first}-{last}" if last > first else f"-J {first}-{first + 1}:2"

    def part_options(self, cores: int, log: str) -> Iterator[str]:
        yield from ("-N bettifit", *self.common_options(cores), "-r y", "-j oe", f"-o {log}")
        yield "".join([f"-l select=1:ncpus={cores}", *self._if_set(memory=":mem={}mb")])
        yield from self._if_set(
            walltime="-l walltime={}",
            queue="-q {}",
            account="-A {}",
            at_once="-W max_run_subjobs={}",
        )

    def common_options(self, cores: int) -> Iterator[str]:
        yield from _BASH_AND_ENVIRONMENT


class Sge(BatchSystem):
    """Grid Engine."""

    PREFIX, SUBMIT = "#$", "qsub"
    INDEX = "SGE_TASK_ID"
    DASK_JOB, DASK_ACCOUNT = "dask_jobqueue.sge:SGEJob", "project"

    def array_option(self, parts: Sequence[range]) -> str:
        return f"-t {parts[0][0]}-{parts[0][-1]}"

    def part_options(self, cores: int, log: str) -> Iterator[str]:
        # Without -notify, which would announce a mere suspension with the signal of the time limit.
        yield from ("-N bettifit", *self.common_options(cores), "-j y", f"-o {log}")
        if minutes := self.resources.minutes:
            # h_rt kills with no warning, while s_rt sends SIGUSR1.
            warning = max(60 * minutes - _WARNING_SECONDS, 30 * minutes)
            yield f"-l s_rt={warning // 3600:02d}:{warning // 60 % 60:02d}:{warning % 60:02d}"
        yield from self._if_set(
            walltime="-l h_rt={}", queue="-q {}", account="-P {}", at_once="-tc {}"
        )

    def common_options(self, cores: int) -> Iterator[str]:
        yield from _BASH_AND_ENVIRONMENT
        names_environment = any("-pe" in line.split() for line in self.resources.directives)
        if cores > 1 and not names_environment:
            yield f"-pe smp {cores}"
        if megabytes := self.resources.megabytes:
            yield f"-l h_vmem={math.ceil(megabytes / cores)}M"  # for each slot


SYSTEMS: dict[str, type[BatchSystem]] = {"slurm": Slurm, "lsf": Lsf, "pbs": Pbs, "sge": Sge}


def system_of(settings: QueueSettings) -> BatchSystem:
    """Return the batch system that the settings name, set to ask for their resources."""
    at_once = settings.at_once if isinstance(settings, ArraySettings) else None
    return SYSTEMS[settings.system](settings, at_once)


def array_script(
    settings: ArraySettings, command: Sequence[str], logs: Path, *, workers: int, threads: int
) -> str:
    """Write the script of a job array in which each part runs `command --part I/N`.

    `logs` is the folder for the parts' output, as an absolute path within the study's folder.
    """
    if set(str(logs)) & set("\r\n"):  # Grid Engine would find directives even within quotes
        raise InputError(
            f"{str(logs.parent)!r}: a job script cannot name this folder. Name another."
        )
    system = system_of(settings)
    if is_plain(str(logs)) and "," not in str(logs):
        log, redirection = f"{logs}/{system.LOG}", []
    else:  # a path that a directive could misread is left to the shell, whose quoting is sure
        log, redirection = "/dev/null", [f'exec >> {shlex.quote(str(logs))}/"$part.log" 2>&1']
    options = [
        system.array_option([range(1, settings.parts + 1)]),
        *system.part_options(workers * threads, log),
        *settings.directives,
    ]
    limits = " ".join(f"{name}={count}" for name, count in thread_limits(threads).items())
    lines = [
        "#!/bin/bash",
        *(f"{system.PREFIX} {option}" for option in options),
        "",
        f'part="${{{system.INDEX}:?is not set. Submit this script with {system.SUBMIT}.}}"',
        *redirection,
        *settings.prologue,
        f"export {limits}",
        "# exec, so that the signal at the time limit reaches bettifit.",
        f'exec {shlex.join(command)} --part "$part/{settings.parts}"',
    ]
    return "\n".join(lines) + "\n"


def listing(ranges: Sequence[range]) -> str:
    """Write ranges of numbers as in `2,4-6`."""
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in ranges)
