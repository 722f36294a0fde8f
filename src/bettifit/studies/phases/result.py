"""What a study of phases finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats, Ints
from bettifit.inference.clustering import CLEAR, Dendrogram
from bettifit.io import write_csv
from bettifit.studies.phases import paper
from bettifit.studies.phases.phase_map import LEFT_OUT, DiagramMaker, PhaseMap, SweepRun
from bettifit.studies.phases.placement import RESEMBLES_NONE, SnapshotPlacement
from bettifit.studies.phases.robustness import Robustness
from bettifit.studies.phases.settings import PhasesSettings
from bettifit.studies.phases.snapshots import SnapshotSource
from bettifit.studies.results import Result, stamped
from bettifit.studies.sweep import Sweep

OUTPUTS = ("report.html", "result.json", "runs.csv", "snapshots.csv")
SURE = 0.9


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PhasesResult(Result):
    """The phases of a model across a grid of parameters, and the phase of each snapshot.

    `bettifit.phases` returns one.

    Attributes
    ----------
    answer : str
        The finding, in plain words.
    phases : list of str
        The names of the phases on the map.
    snapshots : pandas.DataFrame
        A row for each snapshot, with its `phase`, `probability`, `recall`, `strangeness` and
        `group`.
    runs : pandas.DataFrame
        A row for each run, with its parameters, `phase`, `neighbours` and `loops`.
    summary : pandas.DataFrame
        A row for each phase, with the means over its runs.

    Examples
    --------
    >>> import bettifit as bf
    >>> result = bf.phases(
    ...     model="random-walk", grid={"speed": [0.5, 1, 2]}, constants={"persistence": 2},
    ...     replicates=2, groups=2, cells=24, frames=8, workers=1, progress=False,
    ... )
    >>> result.phases
    ['A', 'B']
    >>> len(result.runs)
    6
    """

    REPORT = "phases"

    settings: PhasesSettings
    sweep: Sweep
    diagram_of: DiagramMaker
    phase_map: PhaseMap
    simulations: Sequence[SweepRun]
    failures: Mapping[str, int]
    contacts: Floats  # for each of the simulations
    times: Floats
    neighbours: Floats  # (simulations, times)
    own_order: Floats | None = None  # the user's, for each of the simulations
    holes: Sequence[Floats]  # the H1 diagram of each simulation's last snapshot
    sources: Sequence[SnapshotSource]
    placements: Sequence[SnapshotPlacement]
    snapshot_tree: Dendrogram
    timelines: Mapping[str, Sequence[SnapshotPlacement]]  # by movie
    robustness: Mapping[str, Robustness]

    @property
    def phases(self) -> list[str]:
        """The names of the phases that are on the map."""
        return list(self.phase_map.typical())

    @property
    def distances(self) -> Floats:
        """Return the distances between grid points, in the order of the first rows of `runs`."""
        return self.phase_map.distances

    @property
    def first_simulations(self) -> dict[int, SweepRun]:
        """Return the first run that did not fail, at each grid point."""
        return {simulation.point: simulation for simulation in reversed(self.simulations)}

    @property
    def smallest_loop(self) -> float:
        """The scale below which a hole is only a gap between touching cells."""
        return paper.LOOP * float(self.contacts.min())

    @cached_property
    def diameters(self) -> list[Floats]:
        """Return the diameters of the loops in each run's last snapshot."""
        pairs = zip(self.holes, paper.LOOP * self.contacts, strict=True)
        return [bars[bars[:, 1] > smallest, 1] for bars, smallest in pairs]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Return a row for each successful run, with its parameters and its last snapshot."""
        phases = self.phase_map.phase[[simulation.point for simulation in self.simulations]]
        measures: dict[str, Any] = {
            "replicate": [simulation.replicate for simulation in self.simulations],
            "phase": [None if k == LEFT_OUT else self.phase_map.names[k] for k in phases],
            "cells": [len(simulation.last) for simulation in self.simulations],
            "neighbours": self.neighbours[:, -1],
            "loops": list(map(len, self.diameters)),
            "loop_diameter": [sizes.mean() if len(sizes) else np.nan for sizes in self.diameters],
        }
        if self.own_order is not None:
            measures["order"] = self.own_order
        parameters = pd.DataFrame([simulation.parameters for simulation in self.simulations])
        parameters = parameters.rename(columns={name: f"{name}_value" for name in measures})
        return parameters.assign(**measures)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Return a table with a row for each phase, with the means over its runs."""
        own = [] if self.own_order is None else ["order"]
        means = self.runs.groupby("phase")[
            ["cells", "neighbours", "loops", "loop_diameter", *own]
        ].mean()
        points = [
            np.sum(self.phase_map.phase == self.phase_map.names.index(p)) for p in self.phases
        ]
        return means.loc[self.phases].assign(points=points)

    @cached_property
    def snapshot_groups(self) -> Ints:
        """Return the group of each snapshot, numbered from 1 as the groups first occur."""
        tree = self.snapshot_tree
        return pd.factorize(tree.cut(self.settings.snapshot_groups or tree.suggested))[0] + 1

    @cached_property
    def snapshots(self) -> pd.DataFrame:
        """Return a table with a row for each snapshot, with its phase."""
        pairs = zip(self.placements, self.snapshot_groups.tolist(), strict=True)
        return pd.DataFrame(
            [_row(each) | {"group": group} | self._ends(each) for each, group in pairs]
        )

    def _ranges(self, placement: SnapshotPlacement) -> dict[str, tuple[float, float]]:
        """Return the least and the greatest value of each parameter in a snapshot's region."""
        points = self.sweep.points if placement.region else {}
        inside = {name: values[list(placement.region)] for name, values in points.items()}
        return {name: (float(x.min()), float(x.max())) for name, x in inside.items()}

    def _ends(self, placement: SnapshotPlacement) -> dict[str, float]:
        return {
            f"{name}_{end}": value
            for name, ends in self._ranges(placement).items()
            for end, value in zip(("low", "high"), ends, strict=True)
        }

    @property
    def answer(self) -> str:
        """Return the phase of each snapshot, or else the phases of the model, in plain words."""
        if len(self.placements) == 1:
            name = self.placements[0].snapshot.name if self.settings.data else "Your snapshot"
            ranges = self._ranges(self.placements[0]).items()
            spans = " and ".join(f"{key} {low:g} to {high:g}" for key, (low, high) in ranges)
            region = spans and f" With 90% probability, it lies in a region within {spans}."
            return f"{name} {self.verdict(self.placements[0])}.{region}"
        if self.placements:
            counts = self.snapshots["phase"].value_counts()
            parts = ", ".join(f"{n} {self.title(str(name))}" for name, n in counts.items())
            return f"Your {len(self.placements)} snapshots: {parts}."
        count = f"{len(self.phases)} phase{'s' if len(self.phases) > 1 else ''}"
        names = f": {', '.join(self.phases)}" if self.phase_map.published else ""
        return f"On this grid, {self.sweep.model.name} has {count}{names}."

    @property
    def grouping_caution(self) -> str:
        """A caution that the number of phases is not firm, or "" if it is."""
        score = self.phase_map.tree.silhouettes.get(len(self.phases), 0)
        if self.phase_map.published or len(self.phase_map.tree.distances) < 3 or score >= CLEAR:
            return ""
        return (
            "The grid points fall into no clear groups, so this number is a matter of choice. "
            "Set another with --groups, or add replicates."
        )

    def title(self, phase: str) -> str:
        """Return a phase's name as it stands in a sentence.

        Parameters
        ----------
        phase : str
            The phase's name on the map.

        Returns
        -------
        str
            A published name as it is, or any other phase after the word "phase".
        """
        return phase if self.phase_map.published or phase == RESEMBLES_NONE else f"phase {phase}"

    def verdict(self, placement: SnapshotPlacement) -> str:
        """Return the words that follow the snapshot's name.

        Parameters
        ----------
        placement : SnapshotPlacement
            One of the `placements`.

        Returns
        -------
        str
            The phase that the snapshot resembles, and how surely.
        """
        words = self._phase_in_words(placement)
        if placement.empty_share:
            return (
                f"{words}, leaving aside the {placement.empty_share:.0%} of its field that is empty"
            )
        return words

    def _phase_in_words(self, placement: SnapshotPlacement) -> str:
        if placement.phase == RESEMBLES_NONE:
            return f"resembles none of the simulations: {placement.difference}"
        (first, top_probability), *rest = sorted(
            placement.probabilities.items(), key=lambda item: -item[1]
        )
        if not rest:
            return "resembles the simulations, which are all of one phase"
        if top_probability >= SURE:
            verb = "is" if self.phase_map.published else "is in"
            return f"{verb} {self.title(first)} ({_stated(top_probability)})"
        second = f"{self.title(rest[0][0])} ({_stated(rest[0][1])})"
        return f"is most like {self.title(first)} ({_stated(top_probability)}), but may be {second}"

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`.

        Returns
        -------
        dict
            The answer, the numbers behind it and the settings.
        """
        phase_map, points = self.phase_map, self.sweep.points
        placed = zip(self.placements, self.snapshot_groups.tolist(), strict=True)
        return stamped(
            {
                "study": "phases",
                "answer": self.answer,
                "model": self.sweep.model.name,
                "constants": self.sweep.simulator.fixed,
                "grid": self.sweep.axes,
                "settings": self.settings.repeatable(),
                "contact": np.unique(self.contacts),
                "pooled": phase_map.pooled,
                "suggested_groups": phase_map.tree.suggested,
                "silhouettes": phase_map.tree.silhouettes,
                "phases": self.summary.to_dict("index"),
                "points": [
                    {
                        "parameters": {name: values[point] for name, values in points.items()},
                        "phase": None if k == LEFT_OUT else phase_map.names[k],
                    }
                    for point, k in enumerate(phase_map.phase)
                ],
                "failures": self.failures,
                "snapshots": [_entry(placement) | {"group": group} for placement, group in placed],
                "movies": {
                    name: list(map(_entry, timeline)) for name, timeline in self.timelines.items()
                },
                "robustness": self.robustness,
            }
        )

    def _save_data(self, folder: Path) -> None:
        write_csv(self.runs, folder / "runs.csv")
        if self.placements:
            write_csv(self.snapshots, folder / "snapshots.csv")

    def _overview(self) -> pd.DataFrame:
        if not self.placements:
            return self.summary.reset_index()
        return self.snapshots[["snapshot", "frame", "cells", "phase", "probability", "group"]]


def _stated(probability: float) -> str:
    return "probability " + ("over 0.99" if probability > 0.99 else f"{probability:.2f}")


def _row(placement: SnapshotPlacement) -> dict[str, Any]:
    return {
        "snapshot": placement.snapshot.name,
        "frame": placement.snapshot.frame,
        "cells": len(placement.snapshot.points),
        "phase": placement.phase,
        "probability": placement.probability,
        "recall": placement.recall,
        "strangeness": placement.strangeness,
        "difference": placement.difference,
        "distance": placement.nearest[0].distance,
        "empty_share": placement.empty_share,
    }


def _entry(placement: SnapshotPlacement) -> dict[str, Any]:
    return _row(placement) | {
        "probabilities": placement.probabilities,
        "windows": placement.windows,
        "region": placement.region,
        "nearest": [
            {
                "parameters": near.simulation.parameters,
                "phase": near.phase,
                "distance": near.distance,
            }
            for near in placement.nearest
        ],
    }
