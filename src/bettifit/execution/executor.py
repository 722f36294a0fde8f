"""The executor: studies hand it stages, and it simulates the runs that their bank lacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from bettifit._utils.errors import InputError
from bettifit.bank.batches import Batch, Run
from bettifit.bank.stages import Stage
from bettifit.bank.store import Bank
from bettifit.execution.local import BATCH_SECONDS, Processes, ThisProcess, Workers, processes_for
from bettifit.execution.queue import MAX_LOSSES, Backlog, Chunk, Part, Store
from bettifit.execution.retrying import FailureReview
from bettifit.execution.signals import halt
from bettifit.execution.task import Runnable, Task

Progress = Callable[[int, int], None]  # runs done, runs wanted

MAX_GIVEN_UP = 5  # runs, after which no more are handed out
_WHOLE = Part()


def ignore_progress(done: int, wanted: int) -> None:
    """Report nothing."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Executor:
    """The workers, limits and progress callback of one command."""

    workers: Workers | int | None = None  # so many processes here; by default, all that fit
    threads: int = 1
    timeout: float | None = None  # seconds for a run of a user's Python
    batch_seconds: float = BATCH_SECONDS  # of the processes here
    progress: Progress = ignore_progress
    notify: Callable[[str], None] = lambda message: None
    banks_folder: Path | None = None  # where to look for runs of an earlier revision
    afresh: bool = False  # whether a program is run even if its outcome is stored
    # How far this command has filled each stage. Trying those failures again is for the next one.
    filled: dict[tuple[Path, str, str], int] = field(default_factory=dict)

    @property
    def runs_at_once(self) -> int:
        """The number of runs that are made together once all workers have started."""
        if isinstance(self.workers, int | None):
            return processes_for(self.workers, self.threads)
        return self.workers.runs_at_once

    def reporting_to(self, progress: Progress) -> Self:
        """Return an executor of the same command with another progress callback."""
        return replace(self, progress=progress)

    def fill(
        self,
        bank: Bank,
        stages: Sequence[Stage],
        simulators: Mapping[str, Runnable],
        *,
        part: Part = _WHOLE,
    ) -> None:
        """Simulate and store every run of `stages`, or of a part of each, that the bank lacks.

        Failures that the machine may have caused are tried again, by the rules of `due_for_retry`.
        """
        if self.banks_folder and (notice := bank.revision_notice(self.banks_folder)):
            self.notify(notice)
        chunks = list(map(Chunk, stages, part.shares(list(map(len, stages)))))
        wanted = sum(len(chunk.runs) for chunk in chunks)
        isolated = {model for model, simulator in simulators.items() if simulator.isolated}

        def work(store: Store, chunks: Sequence[Chunk], executor: Executor) -> None:
            backlog = Backlog(store, chunks, part.of)
            self.progress(wanted - len(backlog), wanted)
            if not backlog or halt.requested:
                return
            workers = self._workers_for(few=len(backlog) <= len(stages), isolated=bool(isolated))
            try:
                for left in executor._run_backlog(backlog, simulators, workers):
                    self.progress(wanted - left, wanted)
            finally:
                workers.release()
            if backlog.given_up:
                first = min(backlog.given_up, key=lambda chunk: chunk.runs.start)
                lost = self._describe_loss(
                    simulators[first.stage.model], first.stage, first.runs.start
                )
                raise InputError(f"{bank.folder}: runs are still missing. {lost}")

        with halt.deferred():
            for chunk in chunks:
                bank.add_stage(chunk.stage, resize=part.of == 1)
                bank.set_aside_truncated(chunk.stage, chunk.runs)
            review, afresh = FailureReview(bank, chunks, self.filled), replace(self, afresh=True)
            work(review, chunks, self)
            for retry in review.retries():
                with closing(retry):
                    work(retry, retry.chunks, afresh)
            if not halt.requested:
                review.check_machine(
                    lambda stage, run: afresh.attempt(simulators[stage.model], stage, run), isolated
                )

    def attempt(self, simulator: Runnable, stage: Stage, run: int) -> Run:
        """Make one run of a stage, and return it without storing it."""
        workers = self._workers_for(few=True, isolated=simulator.isolated)
        task = self._task(simulator, stage, range(run, run + 1))
        try:
            for _ in range(MAX_LOSSES):
                future = workers.submit(task.make_runs)
                while not wait([future], timeout=1).done:
                    workers.check()
                with suppress(*workers.losses):
                    if made := future.result():
                        return made[0]
        finally:
            workers.release()
        raise InputError(self._describe_loss(simulator, stage, run))

    def _workers_for(self, *, few: bool, isolated: bool) -> Workers:
        """Choose the workers. `few` runs take less time than starting processes for them."""
        if not isinstance(self.workers, int | None):
            return self.workers
        count = self.runs_at_once
        if (few or count == 1) and not isolated:
            return ThisProcess(self.batch_seconds)
        return Processes(count, self.threads, self.batch_seconds)

    def _task(self, simulator: Runnable, stage: Stage, runs: range, seconds: float = 0) -> Task:
        return Task(
            simulator=simulator,
            stage=stage,
            runs=runs,
            seconds=seconds,
            timeout=self.timeout if simulator.isolated else None,
            threads=self.threads,
            afresh=self.afresh,
        )

    def _run_backlog(
        self, backlog: Backlog, simulators: Mapping[str, Runnable], workers: Workers
    ) -> Iterator[int]:
        """Hand out and store batches, and yield the number of runs that are left."""
        under_way = dict[Future[Batch], Chunk]()

        def is_open() -> bool:
            return len(backlog.given_up) < MAX_GIVEN_UP and not halt.requested

        while (backlog and is_open()) or (under_way and not halt.overdue):
            while len(under_way) < workers.capacity and is_open():
                if not (chunk := backlog.take(workers.capacity)):
                    break
                simulator = simulators[chunk.stage.model]
                task = self._task(simulator, chunk.stage, chunk.runs, workers.batch_seconds)
                under_way[workers.submit(task)] = chunk
            finished = wait(under_way, timeout=1, return_when=FIRST_COMPLETED).done
            # Those that succeeded come first, so that an error in another loses nothing.
            for future in sorted(finished, key=_has_failed):
                chunk, batch = under_way.pop(future), None
                with suppress(*workers.losses):
                    batch = future.result()
                if batch and batch.runs:
                    backlog.finish(chunk, len(batch.runs))
                    backlog.store.store(chunk.stage, batch)
                else:
                    backlog.lose(chunk)
            workers.check()
            held_back = [*under_way.values(), *backlog.given_up]
            yield len(backlog) + sum(len(chunk.runs) for chunk in held_back)

    def _describe_loss(self, simulator: Runnable, stage: Stage, run: int) -> str:
        """Say why a run may keep taking its worker down, and what to do."""
        name, causes = f"Run {run} of {stage.model}", "crashed or ran out of memory"
        if parameters := stage.parameters_of(run):
            name += f" ({', '.join(f'{key} = {value:.6g}' for key, value in parameters.items())})"
        if simulator.isolated and self.timeout:
            causes += f", or ran past the timeout of {self.timeout:g} s"
        return (
            f"{name} lost its worker {MAX_LOSSES} times. It {causes}. Mend the model, or use fewer "
            "workers."
        )


def _has_failed(future: "Future[Batch]") -> bool:
    return future.cancelled() or bool(future.exception())
