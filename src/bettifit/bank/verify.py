"""Counting and verifying what a bank holds, without its study."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bettifit._utils.files import with_room
from bettifit.bank.batches import DamagedBatch, read_batch, read_doubts, read_failures
from bettifit.bank.plan import StageEntry
from bettifit.bank.store import (
    MAX_BELOW_MODEL,
    batches_in,
    folder_of_stage,
    gaps_between,
    set_aside,
)

STALE_SECONDS = 600  # a write takes seconds; the rest allows for machines whose clocks differ
_MODEL_NAME = 60  # characters to allow for the name of a model's folder


@dataclass(frozen=True, kw_only=True)
class StageCount:
    """The runs of one stage that are done, failed and missing."""

    bank: Path
    stage: StageEntry
    done: int
    failures: Counter[str]  # by reason
    gaps: Sequence[range]
    doubted: int = 0  # of the failures, those that the machine may have caused

    @property
    def failed(self) -> int:
        """The number of runs that failed, for any reason."""
        return self.failures.total()

    @property
    def missing(self) -> int:
        """The number of runs that are yet to be made."""
        return sum(map(len, self.gaps))


def count_stage(bank: Path, stage: StageEntry) -> StageCount:
    """Count a stage's runs, reading no summaries and changing nothing.

    A batch that cannot be opened counts as missing.
    """
    held, failures = [], dict[int, str]()  # by run, since one may be stored twice
    for runs, path in batches_in(folder_of_stage(bank, stage)):
        with suppress(DamagedBatch, FileNotFoundError):
            failures |= {runs.start + row: text for row, text in read_failures(path).items()}
            held.append(runs)
    reached = max((runs.stop for runs in held), default=0)
    stored = reached - sum(map(len, gaps_between(held, reached)))
    doubts = read_doubts(folder_of_stage(bank, stage), range(reached))
    return StageCount(
        bank=bank,
        stage=stage,
        done=stored - len(failures),
        failures=Counter(text.partition("\n")[0] for text in failures.values()),
        gaps=[] if stage.superseded else gaps_between(held, stage.runs or reached),
        doubted=0 if stage.superseded else len(doubts.keys() & failures.keys()),
    )


@dataclass(frozen=True, kw_only=True)
class Verification:
    """The outcome of reading every batch."""

    batches: int
    damaged: dict[Path, str]  # now set aside, each with a sentence that says why
    cleared: list[Path]  # partial files that killed commands left
    recent: list[Path]  # partial files that may still be being written


def verify(banks: Sequence[Path], progress: Callable[[int, int], None]) -> Verification:
    """Read every batch, a program's kept tracks included. Others may be filling meanwhile."""
    patterns = ("*/*/", "*/scene-*/tracks/")
    folders = [
        stage_folder
        for bank in banks
        for below in patterns
        for stage_folder in sorted(with_room(bank, MAX_BELOW_MODEL + _MODEL_NAME).glob(below))
    ]
    batches: list[tuple[range | None, Path]] = []
    for folder in folders:
        kept = folder.name == "tracks"
        batches += (
            [(None, p) for p in sorted(folder.glob("[!.]*.nc"))] if kept else batches_in(folder)
        )
    damaged = {}
    for done, (runs, path) in enumerate(batches):
        progress(done, len(batches))
        with suppress(FileNotFoundError):
            if fault := _fault_of(path, runs):
                set_aside(path)
                damaged[path] = fault
    progress(len(batches), len(batches))
    cleared, recent = [], []
    for path in (path for folder in (*banks, *folders) for path in folder.glob(".partial-*")):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime < STALE_SECONDS:
                recent.append(path)
            else:
                path.unlink()
                cleared.append(path)
    return Verification(batches=len(batches), damaged=damaged, cleared=cleared, recent=recent)


def _fault_of(path: Path, runs: range | None) -> str:
    try:
        held = [run.index for run in read_batch(path)]
    except DamagedBatch as error:
        return str(error)
    if runs is not None and held != list(runs):
        return f"{path}: this batch holds other runs than its name says."
    return ""
