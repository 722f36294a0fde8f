"""The joint density of the parameters, given a few numbers that describe a data set.

Parameters are shares of the prior, from 0 to 1. Each in turn has a mixture of logistic
distributions, cut off at 0 and 1, which a small network sets from the description and from the
parameters before it (after Uria et al. 2013). So the density can follow a curved ridge, have
several modes, and end where the prior does. Each fold of the runs gives a member, which takes the
parameters in an order of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit, logsumexp, ndtri

from bettifit._utils.arrays import Floats, Ints, Singles
from bettifit._utils.records import Record
from bettifit.inference.folds import FOLDS
from bettifit.inference.networks import Networks, trained

COMPONENTS = 4
POINT = 1e-6  # the width that a continuous value is given, so that all values are intervals
MIN_SPREAD = 1e-4
MAX_INPUT = 5.0  # standard deviations; beyond the runs, a network knows nothing
MAX_LOG_SCALE = 7.0
RIDGES = np.geomspace(0.03, 300, 5)

# For each parameter, the shares between its values if they are discrete, and otherwise nothing.
Edges = Sequence[Floats]


@dataclass(frozen=True, kw_only=True, eq=False)
class JointDensity:
    """The leading axes of the arrays are the member and the parameter."""

    centre: Floats  # of each number of the description
    scale: Floats
    orders: Ints
    # A linear regression gives each parameter a location and a spread, for a network to correct.
    slopes: Floats
    spreads: Floats
    networks: Networks
    edges: Edges

    @classmethod
    def learn(
        cls,
        descriptions: Floats,
        shares: Floats,
        fold: Ints,
        edges: Edges,
        *,
        is_rough: bool = False,
    ) -> Self:
        """Learn from runs, whose descriptions were made without their own parameters.

        A rough density keeps to the linear regression, and trains no network.
        """
        rng, (runs, count) = np.random.default_rng(0), shares.shape
        centre, scale = descriptions.mean(axis=0), descriptions.std(axis=0) + 1e-9
        orders = np.array([np.roll(np.arange(count), k // 2 * (count // 2)) for k in range(FOLDS)])
        orders[1::2] = orders[1::2, ::-1]
        width = descriptions.shape[1] + 2 * count
        inputs = np.zeros((FOLDS, count, runs, width), np.float32)
        slopes, spreads = np.zeros((FOLDS, count, width + 1)), np.zeros((FOLDS, count))
        bounds = np.zeros((4, FOLDS * count, runs), np.float32)
        for member, order in enumerate(orders):
            known, seen = _Known((descriptions - centre) / scale, count), fold != member
            for k in order:
                inputs[member, k] = known.inputs
                slopes[member, k], left_out = _regression(known.linear[seen], shares[seen, k])
                location = known.linear @ slopes[member, k]
                location[seen] = left_out  # or a network would learn errors that are too small
                spreads[member, k] = np.abs(shares[:, k] - location).mean() + MIN_SPREAD
                low, size = _intervals(shares[:, k], edges[k])
                bounds[:, member * count + k] = _bounds(low, size, location, spreads[member, k])
                known.add(k, shares[:, k], location, spreads[member, k])

        def loss(networks: Ints, rows: Ints, outputs: Singles) -> tuple[Singles, Singles]:
            return _loss(outputs, *bounds[:, networks[:, None, None], rows[:, None]])

        sides = (np.not_equal, np.equal)
        training, held_out = (_rows(side(fold, np.c_[:FOLDS]), count) for side in sides)
        networks = Networks.untrained(np.tile(_FIRST_OUTPUTS, (FOLDS * count, 1)), width, rng)
        if count and not is_rough:
            networks = trained(networks, np.concatenate(inputs), loss, (training, held_out), rng)
        return cls(
            centre=centre,
            scale=scale,
            orders=orders,
            slopes=slopes,
            spreads=spreads,
            networks=networks,
            edges=edges,
        )

    def draw(self, descriptions: Floats, members: Ints, rng: Generator) -> Floats:
        """Return a draw for each row from its member."""
        shares = np.empty((len(members), len(self.edges)))
        for rows, k, outputs, location, spread in self._in_turn(descriptions, members, shares):
            drawn = location + spread * _drawn(outputs, -location / spread, 1 / spread, rng)
            low, width = _intervals(drawn.clip(POINT, 1 - POINT), self.edges[k])
            shares[rows, k] = low + width / 2
        return shares

    def log_density(self, descriptions: Floats, members: Ints, shares: Floats) -> Floats:
        """Return the log density of each row's shares, according to its member."""
        total = np.zeros(len(members))
        for rows, k, outputs, location, spread in self._in_turn(descriptions, members, shares):
            low, width = _intervals(shares[rows, k], self.edges[k])
            mixture = _Mixture(outputs, *_bounds(low, width, location, spread))
            # A discrete value counts by its probability.
            total[rows] += mixture.log_probability[0, 0] - np.log(POINT)
        return total

    def mixed_log_density(self, descriptions: Floats, shares: Floats) -> Floats:
        """Return the log density of each row's shares, according to all members together."""
        each = [
            self.log_density(descriptions, np.full(len(shares), k), shares) for k in range(FOLDS)
        ]
        return np.asarray(logsumexp(each, axis=0, b=1 / FOLDS))

    def _in_turn(
        self, descriptions: Floats, members: Ints, shares: Floats
    ) -> Iterator[tuple[Ints, int, Singles, Floats, float]]:
        """Yield each member's rows and parameters in turn, with what sets their distribution.

        A parameter's `shares` are read only after it has been yielded.
        """
        count = len(self.edges)
        for member in np.unique(members):
            rows = np.flatnonzero(members == member)
            known = _Known((descriptions[rows] - self.centre) / self.scale, count)
            for k in self.orders[member]:
                location, spread = known.linear @ self.slopes[member, k], self.spreads[member, k]
                network = self.networks.take(np.array([member * count + k]))
                yield rows, k, network(known.inputs.T[None]), location, spread
                known.add(k, shares[rows, k], location, spread)

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "centre": self.centre,
            "scale": self.scale,
            "orders": self.orders,
            "slopes": self.slopes,
            "spreads": self.spreads,
            "networks": self.networks.layers,
            "edges": list(self.edges),
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the density that `to_record` stored."""
        arrays = {key: value for key, value in record.items() if key != "networks"}
        return cls(**arrays, networks=Networks(record["networks"]))


class _Known:
    """The description, and the parameters so far with their departures from the regression."""

    def __init__(self, descriptions: Floats, parameters: int) -> None:
        self._first, self._count = descriptions.shape[1], parameters
        self.linear = np.pad(descriptions, [(0, 0), (0, 2 * parameters + 1)])
        self.linear[:, -1] = 1

    @property
    def inputs(self) -> Singles:
        return self.linear[:, :-1].astype(np.float32).clip(-MAX_INPUT, MAX_INPUT)

    def add(self, k: int, shares: Floats, location: Floats, spread: float) -> None:
        self.linear[:, self._first + k] = (shares - 0.5) * 12**0.5
        self.linear[:, self._first + self._count + k] = (shares - location) / spread / 2


def _regression(inputs: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Return the slopes at the best ridge, and each run's prediction without that run."""
    squares, axes = np.linalg.eigh(inputs.T @ inputs)
    turned, centred, fits = inputs @ axes, target - 0.5, []
    for ridge in RIDGES:
        slopes = turned.T @ centred / (squares + ridge)
        errors = (centred - turned @ slopes) / (1 - turned**2 @ (1 / (squares + ridge)))
        fits.append((errors @ errors, axes @ slopes, errors))
    _, slopes, errors = min(fits, key=lambda fit: fit[0])
    slopes[-1] += 0.5
    return slopes, target - errors


def _rows(is_in: np.ndarray, repeats: int) -> Ints:
    """Return the rows that each member marks, cut to one length and repeated for each network."""
    size = is_in.sum(axis=1).min()
    return np.repeat([np.flatnonzero(marks)[:size] for marks in is_in], repeats, axis=0)


def _intervals(shares: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """Return the low end and the width of the interval that each share stands for."""
    if not len(edges):
        return shares - POINT / 2, np.full(len(shares), POINT)
    ends, value = np.r_[0, edges, 1], np.searchsorted(edges, shares)
    return ends[value], np.diff(ends)[value].clip(1e-12)


def _bounds(low: Floats, width: Floats, location: Floats, spread: float) -> Floats:
    """Return the start and the width of an interval and of the prior, as `_Mixture` takes them."""
    return np.array([low - location, width, -location, np.ones_like(low)]) / spread


# Even weights, and then locations and log scales that make up a nearly normal curve.
_FIRST_OUTPUTS = np.concatenate(
    [
        np.zeros(COMPONENTS),
        0.95 * ndtri((np.arange(COMPONENTS) + 0.5) / COMPONENTS),
        np.full(COMPONENTS, -0.6),
    ]
).astype(np.float32)


class _Mixture:
    """The probability of an interval, in units of the spread and from the regression's location.

    `outputs` is (networks, 3 × components, rows). The prior begins at `start` and is `span` wide.
    """

    def __init__(self, outputs: Any, low: Any, width: Any, start: Any, span: Any) -> None:
        logits, locations, inverse = _parts(outputs)
        self.weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        self.weights /= self.weights.sum(axis=1, keepdims=True)
        inside = _log_mass((low - locations) * inverse, width * inverse)
        whole = _log_mass((start - locations) * inverse, span * inverse)
        each, by_location, self.by_log_scale = (a - b for a, b in zip(inside, whole, strict=True))
        self.by_location = by_location * inverse
        top = each.max(axis=1, keepdims=True)
        self.parts = self.weights * np.exp(each - top) + 1e-30
        total = self.parts.sum(axis=1, keepdims=True)
        self.parts /= total
        self.log_probability = np.log(total) + top


def _parts(outputs: Any) -> tuple[Any, Any, Any]:
    """Return the components' logits, locations and inverse scales."""
    logits, locations, log_scales = (outputs[:, k * COMPONENTS :][:, :COMPONENTS] for k in range(3))
    return logits, locations, np.exp(-log_scales.clip(-MAX_LOG_SCALE, MAX_LOG_SCALE))


def _log_mass(low: Any, width: Any) -> tuple[Any, Any, Any]:
    """Return a standard logistic's log mass in an interval, and its slopes.

    They are in the distribution's location and its log scale. The mass is written as a product,
    since a difference would vanish in the tails.
    """
    high = low + width
    size_low, size_high = np.abs(low), np.abs(high)
    tail_low, tail_high = np.exp(-size_low.clip(max=30)), np.exp(-size_high.clip(max=30))
    fraction = -np.expm1(-width.clip(max=30))
    log_mass = np.log(fraction / ((1 + tail_low) * (1 + tail_high)))
    log_mass += (width - size_low - size_high) / 2
    below, above = (1 + np.tanh(low / 2)) / 2, (1 - np.tanh(high / 2)) / 2
    return log_mass, below - above, low * below - high * above - width * (1 / fraction - 1)


def _loss(outputs: Singles, *bounds: Singles) -> tuple[Singles, Singles]:
    mixture = _Mixture(outputs, *bounds)
    slopes = [
        mixture.weights - mixture.parts,
        -mixture.parts * mixture.by_location,
        -mixture.parts * mixture.by_log_scale,
    ]
    # One wild run must not throw a network off.
    return -mixture.log_probability[:, 0], np.concatenate(slopes, axis=1).clip(-10, 10)


def _drawn(outputs: Singles, start: Floats, span: float, rng: Generator) -> Floats:
    """Draw once from the mixture of each row, for one network."""
    logits, locations, inverse = (part[0] for part in _parts(outputs))
    chosen = (logits + rng.gumbel(size=logits.shape)).argmax(axis=0), np.arange(len(start))
    location, inverse = locations[chosen], inverse[chosen]
    low, high = (start - location) * inverse, (start + span - location) * inverse
    # Only the lower tail keeps its digits. Far out in it, its shape is always the same.
    side = np.where(low + high > 0, -1, 1)
    low, high = np.minimum(side * low, side * high), np.maximum(side * low, side * high)
    shift = np.minimum(high + 30, 0)
    ends = expit(low - shift), expit(high - shift)
    standard = logit(ends[0] + rng.random(len(start)) * (ends[1] - ends[0])) + shift
    return np.asarray(location + side * standard / inverse)
