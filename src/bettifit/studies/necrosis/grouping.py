"""Groups in the primary index diagram, of slices, patients or volumes."""

from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import SeedSequence

from bettifit._utils.arrays import Floats
from bettifit._utils.seeds import substream
from bettifit.inference.clustering import Partition, Stability, distinct, partitions, stability
from bettifit.studies.necrosis import paper
from bettifit.studies.necrosis.measuring import AXES, MEASURES
from bettifit.studies.necrosis.settings import NecrosisSettings

STARTS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class Grouping:
    """Slices, patients or volumes, as k-means groups them for each number of groups."""

    members: pd.DataFrame
    cuts: dict[int, Partition]  # by number of groups
    count: int
    stability: Stability | None  # none for one patient
    within: str  # the group that these divide, if any

    @classmethod
    def of(
        cls, members: pd.DataFrame, count: int | None, settings: NecrosisSettings, within: str = ""
    ) -> Self | None:
        """Group the members. Return None if they are too few or too alike for any groups.

        The number of groups is `count`, or else the suggested one.
        """
        points, seed = members[AXES].to_numpy(), SeedSequence(settings.seed)
        max_groups = min(distinct(points), len(points) - 1, max(len(points) // 2, count or 0))
        if max_groups < (count or 2):
            return None
        counts = range(2, min(max_groups, paper.MAX_GROUPS) + 1)
        cuts = partitions(points, counts, np.random.default_rng(substream(seed, "starts")), STARTS)
        patients, seed = pd.factorize(members["patient"])[0], substream(seed, "resamples")
        resampled = (
            stability(points, patients, cuts, settings.resamples, seed) if patients.any() else None
        )
        count = count or paper.suggested({k: cut.score for k, cut in cuts.items()})
        return cls(members=members, cuts=cuts, count=count, stability=resampled, within=within)

    @property
    def cut(self) -> Partition:
        """Return the partition into the chosen number of groups."""
        return self.cuts[self.count]

    @property
    def points(self) -> Floats:
        """The members' coordinates in the plane in which they are grouped."""
        return self.members[AXES].to_numpy()

    @property
    def silhouettes(self) -> dict[int, float]:
        """The mean silhouette for each number of groups that was tried."""
        return {k: cut.score for k, cut in self.cuts.items()}

    @property
    def best(self) -> int:
        """Return the number of groups with the highest silhouette."""
        return paper.best(self.silhouettes) or self.count

    @property
    def is_best(self) -> bool:
        """Tell whether no other number of groups has a higher silhouette."""
        return self.best == self.count

    @cached_property
    def published(self) -> bool:
        """Tell whether these are the paper's subtypes, which it defines in 2D."""
        flat = "dimensions" not in self.members or (self.members["dimensions"] == 2).all()
        return bool(flat) and not self.within and paper.are_subtypes(self.cut.centres)

    @property
    def names(self) -> list[str]:
        """Return the names of the groups, by rising polarity."""
        if self.within:
            return [f"{self.within} {n + 1}" for n in range(self.count)]
        return list(paper.SUBTYPES if self.published else ascii_uppercase[: self.count])

    @cached_property
    def labels(self) -> "pd.Series[str]":
        """Return the name of each member's group."""
        return pd.Series(np.take(self.names, self.cut.labels), self.members.index, str)

    @property
    def middle(self) -> str | None:
        """The inner group whose polarity is nearer 0, or None unless there are four."""
        if self.count != len(paper.SUBTYPES):
            return None
        return self.names[1 + int(np.abs(self.cut.centres[1:3] @ (-1, 1)).argmin())]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Return a table with a row for each group, with its means."""
        members = self.members.assign(silhouette=self.cut.silhouettes).groupby(self.labels)
        table = members[[*MEASURES, "silhouette"]].mean().loc[self.names]
        stable = self._overlaps(self.count)
        return table.assign(
            members=members.size(), patients=members["patient"].nunique(), stability=stable
        )

    @cached_property
    def curve(self) -> pd.DataFrame:
        """Return a row for each number of groups, with what the resamples make of it."""
        scores = pd.DataFrame(self.stability.scores if self.stability else {}, columns=[*self.cuts])
        scores = scores.astype(float)
        draws = [dict(zip(self.cuts, row, strict=True)) for row in scores.to_numpy()]
        wins = {
            name: pd.Series([paper.best(draw, min_groups) for draw in draws], dtype=float)
            for name, min_groups in {"wins": 2, "wins_from_three": 3}.items()
        }
        return pd.DataFrame(
            {
                "silhouette": self.silhouettes,
                "low": scores.quantile(0.05),
                "high": scores.quantile(0.95),
                **{
                    name: {k: (winners == k).mean() for k in self.cuts}
                    for name, winners in wins.items()
                },
                "weakest": {k: self._overlaps(k).min() for k in self.cuts},
            }
        )

    def typical(self, name: str, count: int) -> list[int]:
        """Return the rows of the members nearest a group's centre, from different patients."""
        gaps = np.linalg.norm(self.points - self.cut.centres[self.cut.labels], axis=1)
        ranked = self.members.assign(gap=gaps)[self.labels == name].sort_values(
            "gap", kind="stable"
        )
        return ranked.drop_duplicates("patient").index[:count].tolist()

    def to_dict(self) -> dict[str, Any]:
        """Return what `result.json` holds of this grouping."""
        return {
            "members": len(self.members),
            "published_subtypes": self.published,
            "best": self.best,
            "silhouettes": self.silhouettes,
            "groups": self.summary.to_dict("index"),
            "resampled": self.curve.drop(columns="silhouette").to_dict("index"),
        }

    def _overlaps(self, count: int) -> Floats:
        return self.stability.overlaps[count].mean(0) if self.stability else np.full(count, np.nan)
