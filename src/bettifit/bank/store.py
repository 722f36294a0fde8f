"""A bank on disk: its plan, and which batches it holds."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from pydantic import JsonValue, ValidationError

from bettifit._utils.errors import InputError
from bettifit._utils.files import check_folder, with_room, write_bytes, write_text
from bettifit.bank.batches import (
    Batch,
    DamagedBatch,
    RetryRecord,
    Run,
    is_sealed,
    read_batch,
    read_doubts,
    read_failures,
    update_doubts,
    write_batch,
)
from bettifit.bank.inputs import InputFiles
from bettifit.bank.plan import FORMAT, Plan, StageEntry, digest, first_difference
from bettifit.bank.stages import Stage

_BATCH_NAME = re.compile(r"(\d+)-(\d+)\.nc")
MAX_BELOW_MODEL = 90  # characters in the path of a stage, its editions, its doubts and a file


@dataclass(frozen=True)
class Bank:
    """The runs of `plan` in `folder`. Nothing is written until a stage is added."""

    folder: Path
    plan: Plan
    # For each model, a digest of whatever changes what is stored of its runs but not their tracks.
    editions: Mapping[str, str] = field(default_factory=dict)

    def check(self) -> Plan:
        """Return the plan on disk, or ours if there is none yet. Refuse a folder of other runs."""
        check_folder(self.folder)
        occupied = any(self.folder.glob("[!.]*"))  # first, as another command may be beginning
        if not (self.folder / "plan.json").exists():
            if occupied:
                raise InputError(
                    f"{self.folder}: this is not a bank, as it has no plan.json. "
                    "Name a bank (the `bank` folder of an earlier fit) or a new folder."
                )
            return self.plan
        stored = read_plan(self.folder)
        if conflict := stored.conflict_with(self.plan):
            raise InputError(
                f"{self.folder}: this bank holds runs of another set-up: {conflict}. "
                "Use the same settings, or a new folder."
            )
        _ = self._inputs
        return stored

    def entry_of(self, stage: Stage) -> StageEntry:
        """Return the stage as the plan lists it, with its edition in its name."""
        name = "+".join(filter(None, [stage.name, self._edition_of(stage.model)]))
        return StageEntry(model=stage.model, name=name, kind=stage.kind, runs=len(stage))

    def add_stage(self, stage: Stage, *, resize: bool = True) -> None:
        """Add a stage, and its model, to the plan on disk. If it is there, no lock is taken."""
        stored, entry = self._reread(), self.entry_of(stage)
        known = _by_name(stored.stages).get((entry.model, entry.name))
        if known and known.runs > entry.runs and not self._gaps(stage, known.runs):
            entry = known  # a study that needs fewer runs hides none of them
        is_current = stored.revision >= self.plan.revision and stage.model in stored.models
        if not (known and is_current) or (resize and known != entry):
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock"):  # fits of other data may share the bank
                grown = self._grown(self._reread(), stage, entry)
                write_text(self.folder / "plan.json", grown.model_dump_json(indent=2))
        self._folder_of(stage).mkdir(parents=True, exist_ok=True)

    def revision_notice(self, root: Path) -> str | None:
        """Return a notice if this is the first command to find the runs below `root` outdated.

        `root` is this bank's folder, or the one that holds it with those of other movies.
        """
        held = {(entry.model, entry.edition) for entry in self.check().stages}
        lacking = {name for name in self.plan.models if (name, self._edition_of(name)) not in held}
        outdated = set[str]()
        for plan in map(read_plan, banks_in(root) if lacking else ()):
            if plan.revision >= self.plan.revision:
                return None
            outdated |= lacking & {entry.model for entry in plan.stages}
        if not outdated:
            return None
        return (
            f"bettifit has been revised since the runs of {', '.join(sorted(outdated))} in {root} "
            "were made. They are kept, and new runs are made beside them."
        )

    def store(self, stage: Stage, runs: range, content: bytes) -> None:
        """Write the content of a batch that holds these runs."""
        write_bytes(self._path_of(stage, runs), content)

    def record(self, stage: Stage, batch: Batch) -> None:
        """Keep the files that a batch's runs used, and the doubts about them, before storing it."""
        self._inputs[stage.model].add(batch.uses)
        doubts = {run: batch.failures.get(run) for run in batch.runs}
        update_doubts(self._path_of(stage, batch.runs), doubts)

    def doubts(self, stage: Stage, runs: range) -> dict[int, RetryRecord]:
        """Return those of the runs whose failure the machine may have caused."""
        return read_doubts(self._folder_of(stage), runs)

    def set_doubts(self, stage: Stage, doubts: Mapping[int, RetryRecord | None]) -> None:
        """Record new doubts about stored runs. None settles a run."""
        for held, path in batches_in(self._folder_of(stage)):
            if changes := {run: doubt for run, doubt in doubts.items() if run in held}:
                update_doubts(path, changes)

    def amend(self, stage: Stage, batches: Sequence[Batch]) -> None:
        """Put the outcomes of runs that were tried again in the place of their failures."""
        settled = dict[int, Run]()
        for batch in batches:
            self._inputs[stage.model].add(batch.uses)
            runs = read_batch(self._path_of(stage, batch.runs), batch.content)
            settled |= {run.index: run for run in runs if not batch.failures.get(run.index)}
        for held, path in batches_in(self._folder_of(stage)):
            if any(run in held for run in settled):
                write_batch(path, [settled.get(run.index, run) for run in read_or_set_aside(path)])

    def successes(self, stage: Stage) -> Iterator[int]:
        """Yield the numbers of the stored runs that did not fail."""
        for held in self._batches(stage):
            failed = read_failures(self._path_of(stage, held))
            yield from (run for run in held if run - held.start not in failed and run < len(stage))

    def set_aside_truncated(self, stage: Stage, runs: range) -> None:
        """Make the runs of any batch that was cut short count as missing."""
        for held in self._batches(stage):
            path = self._path_of(stage, held)
            if held.start < runs.stop and runs.start < held.stop:
                with suppress(FileNotFoundError):  # another command may be at it too
                    if not is_sealed(path):
                        set_aside(path)

    def missing(self, stage: Stage) -> list[range]:
        """List the ranges of the stage's runs that no batch holds."""
        return self._gaps(stage, len(stage))

    def runs(self, stage: Stage) -> Iterator[Run]:
        """Yield the runs of a filled stage in order, reading one batch at a time."""
        batches = (read_or_set_aside(self._path_of(stage, held)) for held in self._batches(stage))
        wanted = 0
        for run in itertools.chain.from_iterable(batches):
            if run.index == wanted < len(stage):  # two fits at once may have stored a run twice
                wanted += 1
                yield run
        if wanted < len(stage):
            raise InputError(
                f"{self.folder}: run {wanted} of {stage.model} is missing. "
                "Run the same command again to add it."
            )

    def folder_of(self, model: str) -> Path:
        """Return the folder below which a program's tracks are kept."""
        folder = _folder_of_model(self.folder, model)
        scene = self._revised(model, Plan.scene_of)
        return folder / f"scene-{scene}" if scene else folder

    @cached_property
    def _stored(self) -> Plan:
        """The plan on disk, as it was last read. Reading it for each batch would be slow."""
        return read_plan(self.folder) if (self.folder / "plan.json").exists() else self.plan

    @cached_property
    def _inputs(self) -> dict[str, InputFiles]:
        """The files that each model has read. They are checked once, as a command begins."""
        inputs = {}
        for model in self.plan.models:
            name = "+".join(filter(None, ["inputs", self._edition_of(model)]))
            inputs[model] = InputFiles(_folder_of_model(self.folder, model) / name, model)
            inputs[model].check()
        return inputs

    def _reread(self) -> Plan:
        vars(self)["_stored"] = self.check()
        return self._stored

    def _revised(self, model: str, part: Callable[[Plan, str], JsonValue]) -> str:
        """Return a digest of a part of the plan, if it has changed since the model's first runs."""
        first, wanted = self._stored.first_with(model), part(self.plan, model)
        return digest(wanted) if first and first_difference(part(first, model), wanted) else ""

    def _edition_of(self, model: str) -> str:
        parts = [self.editions.get(model), self._revised(model, Plan.runs_of)]
        return "+".join(filter(None, parts))

    def _grown(self, stored: Plan, stage: Stage, added: StageEntry) -> Plan:
        """Return the stored plan with this stage, and brought up to our revision."""
        stages = [*stored.stages, added]
        if stored.revision < self.plan.revision:
            former = stored.model_copy(update={"stages": (), "earlier": ()})
            earlier = (*stored.earlier, former)
            stored = self.plan.model_copy(update={"models": {}, "earlier": earlier})
        if stage.model not in stored.models:  # so any stages that it has are an earlier revision's
            for place, entry in enumerate(stages):
                if entry.model == stage.model and entry.edition != stages[-1].edition:
                    stages[place] = entry.model_copy(update={"superseded": True})
        return stored.model_copy(
            update={
                "models": stored.models | {stage.model: self.plan.models[stage.model]},
                "given": tuple(dict.fromkeys([*stored.given, *self.plan.given])),
                "stages": tuple(_by_name(stages).values()),
            }
        )

    def _gaps(self, stage: Stage, runs: int) -> list[range]:
        return gaps_between((held for held, _ in _listed(self._folder_of(stage))), runs)

    def _path_of(self, stage: Stage, runs: range) -> Path:
        return self._folder_of(stage) / f"{runs[0]:07d}-{runs[-1]:07d}.nc"

    def _folder_of(self, stage: Stage) -> Path:
        return folder_of_stage(self.folder, self.entry_of(stage))

    def _batches(self, stage: Stage) -> list[range]:
        return [runs for runs, _ in _listed(self._folder_of(stage)) if runs.start < len(stage)]


def read_plan(bank: Path) -> Plan:
    """Read a bank's `plan.json`. Refuse another program's file, and a newer format."""
    path = bank / "plan.json"
    try:
        stored = Plan.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path}: this is not a bank's plan. Name another bank.") from None
    if stored.format > FORMAT:
        raise InputError(f"{bank}: a newer bettifit wrote this bank. Upgrade to use it.")
    return stored


def banks_in(folder: Path) -> list[Path]:
    """List the banks in a study's bank folder: that folder itself, and those of its movies."""
    patterns = ("plan.json", "movie-*/plan.json", "well-*/plan.json")
    return [plan.parent for pattern in patterns for plan in sorted(folder.glob(pattern))]


def _by_name(stages: Iterable[StageEntry]) -> dict[tuple[str, str], StageEntry]:
    return {(stage.model, stage.name): stage for stage in stages}


def _folder_of_model(bank: Path, model: str) -> Path:
    name = quote(model, safe="").replace(".", "%2E")
    return with_room(bank, len(name) + MAX_BELOW_MODEL) / name


def folder_of_stage(bank: Path, stage: StageEntry) -> Path:
    """Return the folder that holds a stage's batches."""
    return _folder_of_model(bank, stage.model) / stage.name


def _listed(folder: Path) -> list[tuple[range, str]]:
    names = map(_BATCH_NAME.fullmatch, os.listdir(folder) if folder.is_dir() else ())  # noqa: PTH208
    ends = sorted((int(name[1]), int(name[2]), name[0]) for name in names if name)
    return [(range(first, last + 1), name) for first, last, name in ends]


def batches_in(folder: Path) -> list[tuple[range, Path]]:
    """List the runs and the file of each of a stage's batches, in order."""
    return [(runs, folder / name) for runs, name in _listed(folder)]


def gaps_between(held: Iterable[range], size: int) -> list[range]:
    """List what some ranges, in order of their starts, leave of `range(size)`."""
    gaps, reached = [], 0
    for runs in [*held, range(size, size)]:
        gaps.append(range(reached, min(runs.start, size)))
        reached = max(reached, runs.stop)
    return [gap for gap in gaps if gap]


def set_aside(batch: Path) -> None:
    """Rename a damaged batch, so that its runs count as missing and its bytes are kept."""
    batch.replace(batch.with_suffix(".damaged"))


def read_or_set_aside(path: Path) -> list[Run]:
    """Read a batch. If it is damaged, set it aside and ask for the command to be repeated."""
    try:
        return read_batch(path)
    except DamagedBatch as error:
        set_aside(path)
        raise DamagedBatch(
            f"{error} It has been set aside. Repeat the command to simulate its runs again."
        ) from error
