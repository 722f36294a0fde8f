"""The summaries of a run as one row of named numbers, for learning from."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bettifit._utils.arrays import Bools, Floats, Ints, rounded
from bettifit.summaries.base import Summary
from bettifit.summaries.feature_groups import GROWTH, Feature, FeatureGroup


class FeatureTable:
    """This table says what each column of a row measures, and which summary it comes from."""

    def __init__(self, summaries: Iterable[Summary]) -> None:
        described = [(summary, summary.features) for summary in summaries]
        self._widths = [(summary, len(features)) for summary, features in described if features]
        self._sources = [summary for summary, features in described for _ in features]
        self.features: tuple[Feature, ...] = sum((features for _, features in described), ())
        self.feature_groups = _distinct(feature.group for feature in self.features)
        # Each column's place in `feature_groups`.
        self.groups: Ints = np.array([self.feature_groups.index(f.group) for f in self.features])

    def row(self, summaries: Mapping[str, NDArray[Any]]) -> Floats:
        """Return the row of one run, or a row for each if several runs' summaries are stacked."""
        parts = []
        for summary, width in self._widths:
            parts.append(summary.columns(summaries[summary.name]))
            if (given := parts[-1].shape[-1]) != width:
                raise ValueError(f"{summary.name} gives {given} values for its {width} features.")
        return rounded(np.hstack(parts))  # so that the data's units leave no trace

    def columns_of(self, group: FeatureGroup) -> Bools:
        """Return a mask of the columns in a group."""
        return np.array([feature.group == group for feature in self.features])

    def columns_from(self, kind: type[Summary]) -> Bools:
        """Return a mask of the columns that come from a class of summary."""
        return np.array([isinstance(summary, kind) for summary in self._sources])

    @property
    def topological(self) -> Bools:
        """Return a mask of the columns that measure topology."""
        return np.array([feature.group.topological for feature in self.features])

    @property
    def of_count(self) -> Bools:
        """Return a mask of the columns that measure the count of cells."""
        return np.array([feature.group == GROWTH for feature in self.features])

    @property
    def early(self) -> Bools:
        """Return a mask of the columns that have seen nothing from `early_end` on."""
        return np.array([feature.early for feature in self.features])

    @property
    def early_end(self) -> int:
        """Return the first frame that a forecast from the `early` columns has not seen."""
        return max(summary.early_end for summary, _ in self._widths)

    def worst_of(self, group: int, gaps: Floats) -> int:
        """Return the column with the widest gap, in the group at a place in `feature_groups`."""
        return int(np.where(self.groups == group, np.abs(gaps), -1).argmax())


def _distinct(groups: Iterable[FeatureGroup]) -> tuple[FeatureGroup, ...]:
    """Return each group once. A key that was reused by mistake would merge two groups unseen."""
    by_key: dict[str, FeatureGroup] = {}
    for group in groups:
        if vars(by_key.setdefault(group.key, group)) != vars(group):
            raise ValueError(f"Two feature groups have the key {group.key!r}. Change one.")
    return tuple(by_key.values())
