"""Two classifiers of runs, held as plain arrays so that they can be stored.

Trees find sharp boundaries among many summaries. Where the evidence is weak and rises smoothly with
a few, their steps are mostly noise, and a logistic regression on those few does better.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import sklearn  # which loads each of its parts when first used
from scipy.special import log_softmax

from bettifit._utils.arrays import Floats, Ints
from bettifit.inference.regression import Standardiser

MAX_TERMS = 8
MIN_CLARITY = 4.0  # standard errors, for a term to join the regression
LEAST_LOG_PROBABILITY = np.log(1e-12)


def logistic_regression(inverse_penalty: float, **options: Any) -> Any:
    """Return scikit-learn's logistic regression, which takes `alpha` for 1 / `C` since 1.10."""
    regression = sklearn.linear_model.LogisticRegression(**options)
    if "alpha" in regression.get_params():
        return regression.set_params(alpha=1 / inverse_penalty)
    return regression.set_params(C=inverse_penalty)


class Trees(NamedTuple):
    """Gradient-boosted trees. The nodes of all are in one list, and a leaf leads to itself."""

    baseline: Floats
    roots: Ints  # (rounds, outputs)
    columns: Ints
    thresholds: Floats
    children: Ints  # (nodes, 2)
    values: Floats

    @classmethod
    def fit(cls, summaries: Floats, model: Ints) -> Self:
        """Grow the trees with scikit-learn."""
        return cls.of(
            sklearn.ensemble.HistGradientBoostingClassifier(
                max_iter=50,
                learning_rate=0.2,
                max_leaf_nodes=10,
                min_samples_leaf=min(20, len(model) // 10 + 1),
                max_bins=63,
                max_features=0.3,
                l2_regularization=1.0,
                early_stopping=False,
                random_state=0,
            ).fit(summaries, model)
        )

    @classmethod
    def of(cls, fitted: Any) -> Self:
        """Copy the trees. scikit-learn has them only under private names, which a test guards."""
        trees = [tree.nodes for each_round in fitted._predictors for tree in each_round]
        sizes, nodes = list(map(len, trees)), np.concatenate(trees)
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.c_[nodes["left"], nodes["right"]] + roots.repeat(sizes)[:, None]
        is_leaf = nodes["is_leaf"].astype(bool)
        return cls(
            baseline=fitted._baseline_prediction[0],
            roots=roots.reshape(len(fitted._predictors), -1),
            columns=np.where(is_leaf, 0, nodes["feature_idx"]),
            thresholds=nodes["num_threshold"].copy(),
            children=np.where(is_leaf[:, None], np.c_[: len(nodes)], children),
            values=nodes["value"].copy(),
        )

    def __call__(self, summaries: Floats) -> Floats:
        """Return the log probability of each class."""
        rows = np.arange(len(summaries))[:, None, None]
        node = np.broadcast_to(self.roots, (len(rows), *self.roots.shape))
        before = np.full_like(node, -1)
        while (node != before).any():
            is_above = summaries[rows, self.columns[node]] > self.thresholds[node]
            node, before = self.children[node, is_above.astype(np.int64)], node
        return _log_probabilities(self.baseline + self.values[node].sum(axis=1))


class SparseLogistic(NamedTuple):
    """A logistic regression on a few summaries and their squares, which are chosen one by one."""

    columns: Ints
    centre: Floats
    spread: Floats
    terms: Ints
    slopes: Floats  # (terms, outputs)
    intercepts: Floats

    @classmethod
    def fit(cls, summaries: Floats, model: Ints) -> Self:
        """Add the term that the errors so far follow most clearly, while there is one."""
        standardise = Standardiser.of(summaries)
        basis = _with_squares(standardise(summaries))
        truth, terms = np.eye(model.max() + 1)[model], list[int]()
        slopes, intercepts = np.empty((0, truth.shape[1])), np.log(truth.mean(axis=0))
        for _ in range(MAX_TERMS):
            chances = np.exp(_log_probabilities(basis[:, terms] @ slopes + intercepts))
            clarity = _clarity(basis, terms, truth - chances, chances * (1 - chances))
            if clarity.max() < MIN_CLARITY:
                break
            terms.append(int(clarity.argmax()))
            regression = logistic_regression(10, solver="newton-cholesky")
            fitted = regression.fit(basis[:, terms], model)
            slopes, intercepts = fitted.coef_.T, fitted.intercept_
        scaling = standardise.columns, standardise.centre, standardise.spread
        return cls(*scaling, np.array(terms, np.int64), slopes, intercepts)

    def __call__(self, summaries: Floats) -> Floats:
        """Return the log probability of each class."""
        scaled = Standardiser(self.columns, self.centre, self.spread)(summaries)
        terms = _with_squares(scaled)[:, self.terms]
        return _log_probabilities(terms @ self.slopes + self.intercepts)


def _with_squares(scaled: Floats) -> Floats:
    return np.hstack([scaled, scaled**2])


def _clarity(basis: Floats, terms: list[int], errors: Floats, weights: Floats) -> Floats:
    """Return each term's score test beyond the chosen ones, for the class that it helps most."""
    known, tests = np.c_[np.ones(len(basis)), basis[:, terms]], []
    for error, weight in zip(errors.T, weights.T, strict=True):
        weighted = known.T * weight
        across = weighted @ basis
        slopes = np.linalg.lstsq(weighted @ known, across)[0]
        information = weight @ basis**2 - (across * slopes).sum(axis=0)
        tests.append(np.abs(error @ basis - error @ known @ slopes) / np.sqrt(information.clip(1)))
    return np.asarray(np.max(tests, axis=0))


def _log_probabilities(scores: Floats) -> Floats:
    """With two classes, scikit-learn scores only the second."""
    if scores.shape[1] == 1:
        scores = np.pad(scores, [(0, 0), (1, 0)])
    return np.asarray(log_softmax(scores, axis=1).clip(LEAST_LOG_PROBABILITY))
