"""All the features as functions of the parameters, and the likelihood of an observation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import chdtri, fdtrc

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.inference.calibration.groups import (
    ROUNDING,
    Centres,
    Dependence,
    GroupStatistics,
    ratio,
)
from bettifit.inference.emulation.space import Space
from bettifit.inference.emulation.surface import Screen, Start, Surface

Runs = Sequence[Floats]  # those of one point or one observation, each (rows, features)

POWERS = {1.0: "used as it is", 0.5: "used as its square root", 0.0: "used on a logarithmic scale"}
MIN_LOG_EVIDENCE = 3.0  # over pure noise, for a feature to count as responding
MAX_USED = 40  # features
SHRINKAGES = (0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0)
FOLDS = 10
STEP = 1e-3  # of finite differences, in the unit cube
PRIOR_PRECISION = 12.0  # that of a uniform distribution on the unit interval
# Fitted hyperparameters make a process too sure of itself. Its variances are multiplied by one plus
# these times the parameters for each point: first that of its mean, and then the whole.
OPTIMISM_OF_MEAN, OPTIMISM = 6.0, 1.0


def min_points(parameters: int) -> int:
    """Return the fewest points from which an emulator of so many parameters is made."""
    return 2 * parameters + 3


def powered(values: Floats, powers: Floats | float) -> Floats:
    """Return the values to a power, or their logarithm for the power 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(powers, 0), np.log(values), values**powers)


@dataclass(frozen=True, kw_only=True, eq=False)
class Response:
    """One feature's surface, with the scales on which it was fitted."""

    feature: int
    space: Space
    surface: Surface
    offset: float
    scale: float
    known: Bools  # the training points that have the feature
    effective_rows: float  # of a usual training point
    runs: float  # likewise
    run_share: float  # the part of its noise that more runs would lessen, but more rows would not


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    """A group's standardised means, for each of the emulator's responses."""

    means: Floats  # NaN where missing
    shares: Floats  # their noise, as multiples of that of a usual training point
    min_noise: Floats  # a variance that the group's own replicates prove


@dataclass(frozen=True, kw_only=True, eq=False)
class Emulator:
    """A surface for each feature that responds, and the correlation of their errors."""

    space: Space
    points: Floats  # the training positions
    responses: Sequence[Response]
    treatments: Sequence[str]  # for every feature, words to follow its name
    powers: Floats  # for every feature
    dependence: Dependence
    correlation: Floats
    inflation: float  # of every variance, as cross-validation finds it needed

    @classmethod
    def fit(
        cls, groups: Sequence[Runs], points: Floats, space: Space, lowest: Floats
    ) -> "Emulator":
        """Fit the runs at each point. `lowest` is each feature's least value, observed or run."""
        choices = _screened(groups, points, space, lowest)
        powers = np.array([c.power if isinstance(c, _Choice) else 1.0 for c in choices])
        stats = [GroupStatistics.of([powered(run, powers) for run in runs]) for runs in groups]
        dependence = Dependence.of(stats)
        centres = Centres(*np.array([dependence.centre(each) for each in stats]).swapaxes(0, 1))
        runs = np.array([each.runs for each in stats])
        responses = [
            _response(m, choice, points, Centres(*(part[:, m] for part in centres)), runs[:, m])
            for m, choice in enumerate(choices)
            if isinstance(choice, _Choice)
        ]
        emulator = cls(
            space=space,
            points=space.positions(points),
            responses=responses,
            treatments=[POWERS[c.power] if isinstance(c, _Choice) else c for c in choices],
            powers=powers,
            dependence=dependence,
            correlation=np.eye(len(responses)),
            inflation=1.0,
        )
        return _cross_validated(emulator) if responses else emulator

    @property
    def degrees_of_freedom(self) -> float:
        """Those of the likelihood's Student tails, which allow for its estimated variances."""
        return float(np.clip(len(self.points) / 2, 4, 30))

    @property
    def doubt(self) -> float:
        """The factor by which the variance of each surface's mean is raised."""
        count, parameters = self.points.shape
        return float(1 + OPTIMISM_OF_MEAN * parameters / count)

    def positions_for(self, response: Response, positions: Floats) -> Floats:
        """Return positions in the emulator's space as positions in that of one response."""
        if response.space is self.space:
            return positions
        return response.space.positions(self.space.values(positions))

    def predict(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the means, their variances and a usual point's noise, as (position, response)."""
        parts = np.empty((3, len(positions), len(self.responses)))
        for m, response in enumerate(self.responses):
            at, surface = self.positions_for(response, positions), response.surface
            parts[:, :, m] = *surface.predict(at), surface.noise(at)
        return parts[0], self.doubt * parts[1], parts[2]

    def slopes(self, positions: Floats) -> Floats:
        """Return the derivatives of the means, as (position, response, parameter)."""
        means = self.predict(positions)[0]
        steps = STEP * np.eye(positions.shape[1])
        return np.stack([self.predict(positions + s)[0] - means for s in steps], axis=-1) / STEP

    def observe(self, runs: Runs) -> Observation:
        """Return an observed group on the emulator's scales."""
        stats = GroupStatistics.of([powered(run, self.powers) for run in runs])
        centre, rows = self.dependence.new_centre(stats), []
        for each in self.responses:
            m = each.feature
            by_rows = ratio(each.effective_rows, centre.effective[m], 1)
            by_runs = ratio(each.runs, stats.runs[m], 1)
            # Real replicates may differ by more than the simulator's do. Few of them prove little.
            dof = max(centre.dof[m], 1)
            proven = ratio(centre.spread[m], centre.effective[m]) * dof / chdtri(dof, 0.1)
            share = each.run_share * by_runs + (1 - each.run_share) * by_rows
            rows.append(
                ((centre.mean[m] - each.offset) / each.scale, share, proven / each.scale**2)
            )
        means, shares, min_noise = np.reshape(rows, (-1, 3)).T
        return Observation(means=means, shares=shares, min_noise=min_noise)

    def errors(self, seen: Observation, positions: Floats) -> tuple[Floats, Floats]:
        """Return the residuals and their variances, as (position, response)."""
        means, variances, noise = self.predict(positions)
        noise = np.maximum(noise * seen.shares, seen.min_noise)
        return seen.means - means, self.inflation * (variances + noise)

    def precision(self, seen: Observation) -> Floats:
        """Return the inverse correlation of the errors, with zeros for what was not observed."""
        present = np.ix_(*[np.isfinite(seen.means)] * 2)
        precision = np.zeros_like(self.correlation)
        precision[present] = np.linalg.inv(self.correlation[present])
        return precision

    def log_likelihood(self, seen: Observation, positions: Floats) -> Floats:
        """Return the log of a multivariate Student density at each position, less a constant."""
        distances, variances = self._distances(seen, positions)
        present, dof = np.isfinite(seen.means), self.degrees_of_freedom
        tails = (dof + present.sum()) * np.log1p(distances / dof)
        return np.asarray(-0.5 * (tails + np.log(variances[:, present]).sum(axis=1)))

    def plausibility(self, seen: Observation, positions: Floats) -> float:
        """Return the chance of errors as large as those at the best of these positions."""
        if not (count := np.isfinite(seen.means).sum()):
            return 1.0
        least = self._distances(seen, positions)[0].min()
        return float(fdtrc(count, self.degrees_of_freedom, least / count))

    def _distances(self, seen: Observation, positions: Floats) -> tuple[Floats, Floats]:
        residuals, variances = self.errors(seen, positions)
        z_scores = np.nan_to_num(residuals / np.sqrt(variances))
        return ((z_scores @ self.precision(seen)) * z_scores).sum(axis=1), variances


@dataclass(frozen=True, kw_only=True, eq=False)
class _Choice:
    power: float
    space: Space
    start: Start
    log_evidence: float  # of the feature in its own units, so that powers can be compared


def _screened(
    groups: Sequence[Runs], points: Floats, space: Space, lowest: Floats
) -> list[_Choice | str]:
    """Choose each feature's scale and its parameters' scales, or say why it is left out."""
    rows = np.concatenate([run for runs in groups for run in runs])
    starts = np.cumsum([0, *(sum(map(len, runs)) for runs in groups[:-1])])
    counts = np.add.reduceat(np.isfinite(rows), starts, dtype=np.int64)

    def means_of(m: int, power: float) -> Floats:
        sums = np.add.reduceat(np.nan_to_num(powered(rows[:, m], power)), starts)
        return np.asarray(sums[counts[:, m] > 0] / counts[counts[:, m] > 0, m])

    @cache
    def screen_of(scales: Space, known: bytes) -> Screen:
        return Screen(scales.positions(points[np.frombuffer(known, bool)]))

    bent = space.in_logarithms()
    spaces = [space] if (bent.logarithmic == space.logarithmic).all() else [space, bent]
    choices: list[_Choice | str] = []
    gains = np.zeros(rows.shape[1])
    for m, known in enumerate(counts.T > 0):
        plain = means_of(m, 1)
        if known.sum() < min_points(points.shape[1]):
            choices.append("left out: known at too few points")
            continue
        if np.ptp(plain) <= ROUNDING * np.abs(plain).max():
            choices.append("left out: the same at every point")
            continue
        tried = []
        for power in POWERS if lowest[m] > 0 else [1.0, 0.5] if lowest[m] == 0 else [1.0]:
            means = means_of(m, power)
            # The derivative of a square root is infinite at zero, where counts often lie.
            away = np.maximum(plain, plain[plain > 0].min() / 4) if power < 1 else np.ones(1)
            jacobian = (
                len(means) * (np.log((power or 1) * away ** (power - 1) / means.std())).mean()
            )
            for scales in spaces:
                start = screen_of(scales, known.tobytes()).best(
                    (means - means.mean()) / means.std()
                )
                evidence = start.log_evidence + jacobian
                tried.append(_Choice(power=power, space=scales, start=start, log_evidence=evidence))
        best = max(tried, key=lambda choice: choice.log_evidence)
        gains[m] = best.start.log_evidence  # pure noise of unit variance has 0
        responds = gains[m] > MIN_LOG_EVIDENCE
        choices.append(best if responds else "left out: it shows no response to the parameters")
    for m in np.argsort(-gains)[MAX_USED:]:
        if isinstance(choices[m], _Choice):
            choices[m] = f"left out: {MAX_USED} others respond more clearly"
    return choices


def _response(m: int, choice: _Choice, points: Floats, centres: Centres, runs: Floats) -> Response:
    known = np.isfinite(centres.mean)
    mean, spread, dof, effective = (part[known] for part in centres)
    offset, scale, usual = mean.mean(), mean.std(), np.median(effective)
    measured = float(ratio(dof @ spread, dof.sum()) / usual / scale**2)
    positions = choice.space.positions(points[known])
    is_replicated = (runs[known] - 1).sum() >= 10
    surface = Surface.fit(
        positions,
        (mean - offset) / scale,
        choice.start,
        shares=usual / effective,
        noise=measured if is_replicated and measured else None,
    )
    # Scatter that a run's own rows do not account for is a difference between whole runs.
    unexplained = 1 - measured / surface.noise(positions).mean()
    return Response(
        feature=m,
        space=choice.space,
        surface=surface,
        offset=offset,
        scale=scale,
        known=known,
        effective_rows=usual,
        runs=float(np.median(runs[known])),
        run_share=max(unexplained, 0) if np.median(dof) > 0 else 0.0,
    )


def _cross_validated(emulator: Emulator) -> Emulator:
    """Find the errors' correlation, and how much the likelihood must widen to match them.

    Weights that come from an estimated correlation look better on the errors that gave it than on
    new ones. So each fold's errors in the parameters are judged under the other folds' correlation.
    """
    count, parameters = emulator.points.shape
    errors = np.zeros((count, len(emulator.responses)))
    for m, response in enumerate(emulator.responses):
        errors[response.known, m] = response.surface.left_out_errors
    folds = [np.arange(k, count, FOLDS) for k in range(min(FOLDS, count))]

    def correlation(without: Ints, shrinkage: float) -> Floats:
        kept = np.delete(errors, without, axis=0)
        sizes = np.linalg.norm(kept, axis=0)
        matrix = (1 - shrinkage) * ratio(kept.T @ kept, np.outer(sizes, sizes))
        np.fill_diagonal(matrix, 1)
        return matrix

    def loss(shrinkage: float) -> float:
        total = 0.0
        for fold in folds:
            matrix = correlation(fold, shrinkage)
            total += (errors[fold].T * np.linalg.solve(matrix, errors[fold].T)).sum()
            total += len(fold) * np.linalg.slogdet(matrix)[1]
        return total

    shrinkage = min(SHRINKAGES, key=loss)
    _, variances, noise = emulator.predict(emulator.points)
    slopes = emulator.slopes(emulator.points) / np.sqrt(variances + noise)[..., None]
    seen = expected = 0.0
    for fold in folds:
        weighted = np.linalg.solve(correlation(fold, shrinkage), slopes[fold])
        information = slopes[fold].swapaxes(1, 2) @ weighted
        scores = np.einsum("imp,im->ip", weighted, errors[fold])
        covariance = np.linalg.inv(information + PRIOR_PRECISION * np.eye(parameters))
        seen += np.einsum("ip,ipq,iq->", scores, covariance, scores)
        expected += np.einsum("ipq,iqp->", covariance, information)
    # The hyperparameters were fitted to the very points that are left out.
    optimism = 1 + OPTIMISM * parameters / count
    return replace(
        emulator,
        correlation=correlation(np.arange(0), shrinkage),
        inflation=optimism * max(float(ratio(seen, expected)), 1),
    )
