"""This module classifies an item that is known only by its distances to some landmarks."""

from dataclasses import dataclass

import numpy as np

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.inference.classifiers import logistic_regression

FOLDS = 5
DEVIATIONS = 3.5
SLACK = 3  # over the sources of a class, since few show too little of its range
INVERSE_PENALTY = 3.0  # scikit-learn's C, for distances whose mean is 1


@dataclass(frozen=True, kw_only=True, eq=False)
class LandmarkDistances:
    """Items of known class. Items and landmarks of one source are related."""

    distances: Floats  # (items, kinds of distance, landmarks)
    labels: Ints
    weights: Floats
    sources: Ints
    landmarks: Ints  # their sources
    classes: int

    def recall(self) -> Floats:
        """Return, for each class, the share of its members that are put in it when held out."""
        right = np.zeros(len(self.labels), bool)
        for fold in range(FOLDS):
            if (held := self.sources % FOLDS == fold).any() and not held.all():
                probabilities = LandmarkClassifier(self, ~held)(self.distances[held])
                right[held] = probabilities.argmax(axis=1) == self.labels[held]
        members = np.bincount(self.labels, minlength=self.classes)
        return np.bincount(self.labels, right, self.classes) / np.maximum(members, 1)

    def cutoffs(self) -> Floats:
        """Return how far a member may be from every unrelated landmark, as (classes, kinds)."""
        related = self.sources[:, None, None] == self.landmarks
        nearest = np.where(related, np.inf, self.distances).min(axis=2)
        cutoffs = np.tile(np.quantile(nearest, 0.9, axis=0), (self.classes, 1))
        for label in np.unique(self.labels):
            of_class = nearest[self.labels == label]
            cutoffs[label] = np.max(
                [cutoffs[label], of_class.max(0), of_class.mean(0) + DEVIATIONS * of_class.std(0)],
                0,
            )
            cutoffs[label] *= 1 + SLACK / len(np.unique(self.sources[self.labels == label]))
        return cutoffs


class LandmarkClassifier:
    """A logistic regression on the distances.

    A vote among the nearest neighbours would lean towards the class whose members differ least.
    """

    def __init__(self, training: LandmarkDistances, rows: Bools | slice = slice(None)) -> None:
        distances, labels = training.distances[rows], training.labels[rows]
        self.classes, self.seen = training.classes, np.unique(labels)
        self.units = np.where(distances.any(axis=(0, 2)), distances.mean(axis=(0, 2)), 1.0)
        self.model = logistic_regression(INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
        if len(self.seen) > 1:
            self.model.fit(self._features(distances), labels, training.weights[rows])

    def __call__(self, distances: Floats) -> Floats:
        """Return probabilities as (items, classes), if all classes are equally likely a priori."""
        probabilities = np.zeros((len(distances), self.classes))
        several = len(self.seen) > 1
        probabilities[:, self.seen] = (
            self.model.predict_proba(self._features(distances)) if several else 1
        )
        return probabilities

    def _features(self, distances: Floats) -> Floats:
        return (distances / self.units[:, None]).reshape(len(distances), -1)
