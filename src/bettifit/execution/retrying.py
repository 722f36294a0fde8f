"""Trying again the failures that the machine may have caused, and testing the machine."""

import platform
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path

from bettifit._utils.errors import InputError
from bettifit.bank.batches import Batch, RetryRecord, Run
from bettifit.bank.stages import Stage
from bettifit.bank.store import Bank
from bettifit.execution.queue import Chunk

FULL_TRIES = 2  # that every such run gets, whatever it costs
MAX_RETRY_SECONDS = 20  # that a command spends on runs that have had those
MAX_PROBES = 5  # further tries, in all, of the runs that take longer
MIN_STREAK = 10  # failures in a row that look like an outage
CANARY_RUNS = 3  # runs that must all fail, since a model that ignores its seed may do so by chance
LAST_RUNS = 3  # that make even a model's own errors suspect, if all fail
AMEND_SECONDS = 30  # between rewritings of the batches that hold the failures

RunKey = tuple[Stage, int]


def due_for_retry(doubts: Mapping[RunKey, RetryRecord]) -> list[RunKey]:
    """Choose the runs that a command tries again, so that a true failure costs little."""
    chosen, costly, seconds = [], [], 0.0
    # Of equals, the latest go first: a passing fault is likelier in runs that were added.
    latest_first = list(reversed(list(doubts)))
    for key in sorted(latest_first, key=lambda key: doubts[key].tries):
        if doubts[key].tries < FULL_TRIES:
            chosen.append(key)
        elif seconds + doubts[key].seconds <= MAX_RETRY_SECONDS:
            chosen.append(key)
            seconds += doubts[key].seconds
        else:
            costly.append(key)
    probes = sum(doubts[key].tries - FULL_TRIES for key in costly)
    return chosen + costly[:1] if probes < MAX_PROBES else chosen


def ranges_of(runs: Collection[int]) -> list[range]:
    """Join numbers that follow each other into ranges."""
    groups = groupby(enumerate(sorted(runs)), lambda pair: pair[1] - pair[0])
    ranges = ([run for _, run in group] for _, group in groups)
    return [range(runs[0], runs[-1] + 1) for runs in ranges]


class Retry:
    """Some failed runs, as a store that lacks them. Closing it amends the bank."""

    def __init__(self, bank: Bank, doubts: Mapping[RunKey, RetryRecord]) -> None:
        self.outcomes = dict[RunKey, RetryRecord | None]()  # None for a run that is settled
        self.failed = set[RunKey]()
        self._bank, self._doubts = bank, doubts
        self._waiting = defaultdict[Stage, set[int]](set)
        self._batches = defaultdict[Stage, list[Batch]](list)
        self._amended = time.monotonic()
        for stage, run in doubts:
            self._waiting[stage].add(run)

    @property
    def chunks(self) -> list[Chunk]:
        """One chunk for each stage that has runs to try again."""
        return [Chunk(stage, range(len(stage))) for stage in self._waiting]

    def missing(self, stage: Stage) -> list[range]:
        """Return the ranges of a stage's runs that are yet to be tried again."""
        return ranges_of(self._waiting[stage])

    def store(self, stage: Stage, batch: Batch) -> None:
        """Note how each run of a batch ended, and amend the bank from time to time."""
        self._waiting[stage] -= set(batch.runs)
        self._batches[stage].append(batch)
        self.failed |= {(stage, run) for run in batch.failures}
        for run in batch.runs:
            doubt, tries = batch.failures.get(run), self._doubts[stage, run].tries
            self.outcomes[stage, run] = doubt and doubt._replace(tries=tries + 1)
        if time.monotonic() > self._amended + AMEND_SECONDS:
            self.close()

    def close(self) -> None:
        """Amend the bank with the batches so far, and update its doubts about their runs."""
        while self._batches:
            stage, batches = self._batches.popitem()
            self._bank.amend(stage, batches)
            tried = (run for batch in batches for run in batch.runs)
            self._bank.set_doubts(stage, {run: self.outcomes[stage, run] for run in tried})
        self._amended = time.monotonic()


class FailureReview:
    """A bank as one call of `Executor.fill` stores to it, with the failures that it meets."""

    def __init__(
        self, bank: Bank, chunks: Sequence[Chunk], filled: dict[tuple[Path, str, str], int]
    ) -> None:
        """Read the doubts that earlier commands left about the chunks.

        `filled` holds how far this command has filled each stage before, and gains these.
        """
        self._bank, self._stages = bank, [chunk.stage for chunk in chunks]
        self._earlier = dict[RunKey, RetryRecord]()  # left by other commands
        self._failures = dict[
            RunKey, RetryRecord | None
        ]()  # of runs that had no fair try until now
        self._last = dict[Stage, list[int]]()  # the highest few of those runs, failed or not
        for chunk in chunks:
            name = bank.folder, chunk.stage.model, chunk.stage.name
            if unseen := range(max(chunk.runs.start, filled.get(name, 0)), chunk.runs.stop):
                filled[name], doubts = unseen.stop, bank.doubts(chunk.stage, unseen)
                self._earlier |= {(chunk.stage, run): doubt for run, doubt in doubts.items()}

    def missing(self, stage: Stage) -> list[range]:
        """Return the ranges of a stage's runs that the bank lacks."""
        return self._bank.missing(stage)

    def store(self, stage: Stage, batch: Batch) -> None:
        """Store a batch in the bank, and note how each of its runs ended."""
        self._bank.record(stage, batch)
        self._bank.store(stage, batch.runs, batch.content)
        self._note_outcomes(stage, batch.runs, batch.failures)

    def retries(self) -> Iterator[Retry]:
        """Yield the runs that are due. If any then succeeds, yield the rest of its model's."""
        doubts = self._earlier | {key: doubt for key, doubt in self._failures.items() if doubt}
        chosen = [*due_for_retry(self._earlier), *self._middles_of_streaks()]
        while chosen:
            yield (retry := Retry(self._bank, {key: doubts[key] for key in chosen}))
            for key, outcome in retry.outcomes.items():
                (stage, run), before = key, doubts.pop(key)
                if not before.tries or key in self._failures:
                    self._failures.pop(key, None)
                    self._note_outcomes(stage, [run], {run: outcome} if key in retry.failed else {})
            recovered = {stage.model for stage, _ in retry.outcomes.keys() - retry.failed}
            chosen = [(stage, run) for stage, run in doubts if stage.model in recovered]

    def check_machine(
        self, attempt: Callable[[Stage, int], Run], isolated: Collection[str]
    ) -> None:
        """Stop if a model has just failed, and so now do runs of it that once succeeded.

        Any failure of an `isolated` model, which is a user's Python, may be the machine's.
        """
        suspects = {
            stage.model
            for stage, last in self._last.items()
            if self._failures.get((stage, last[-1]))
            or (stage.model in isolated and all((stage, run) in self._failures for run in last))
        }
        for model in sorted(suspects):
            stages = [stage for stage in self._stages if stage.model == model]
            known = ((stage, run) for stage in stages for run in self._bank.successes(stage))
            failure = ""
            for canary in islice(known, CANARY_RUNS):
                if not (failure := attempt(*canary).failure):
                    break
            if failure:
                for stage in stages:
                    runs = [run for failed, run in self._failures if failed is stage]
                    self._bank.set_doubts(
                        stage, dict.fromkeys(runs, RetryRecord(tries=0, seconds=0))
                    )
                reason, _, detail = failure.partition("\n")
                raise InputError(
                    f"Runs of {model} that succeeded before now fail because {reason}, so the "
                    f"fault is not the model's. Give it what it needs on {platform.node()} or on "
                    f"the workers, and repeat the command. The runs that failed are then made "
                    f"again.\n{detail}".rstrip()
                )

    def _note_outcomes(
        self, stage: Stage, runs: Sequence[int], failed: Mapping[int, RetryRecord | None]
    ) -> None:
        self._failures |= {(stage, run): doubt for run, doubt in failed.items()}
        self._last[stage] = sorted({*self._last.get(stage, ()), *runs})[-LAST_RUNS:]

    def _middles_of_streaks(self) -> Iterator[RunKey]:
        """Yield one run of each stage's longest streak of new doubts. An outage may be over."""
        for stage in self._stages:
            runs = [run for (at, run), doubt in self._failures.items() if doubt and at is stage]
            streak = max(ranges_of(runs), key=len, default=range(0))
            if len(streak) >= MIN_STREAK:
                yield stage, streak[len(streak) // 2]
