"""Many small neural networks, which are trained side by side in the same arrays.

Each has two hidden layers. They are too small for a deep-learning framework to pay its way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.random import Generator

from bettifit._utils.arrays import Ints, Singles

HIDDEN = 32
BATCH = 128
RATE, DECAY = 0.015, 0.05  # of AdamW (Loshchilov and Hutter 2019)
COOLING = 0.3  # of the rate, whenever a network stalls
LASSO = 0.025  # for each input, over the root of the number of runs
MOMENTUM, SMOOTHING = 0.9, 0.99
STEPS_PER_CHECK, PATIENCE, MAX_CHECKS = 20, 10, 80
MIN_GAIN = 0.002  # in the loss of a held-out run
RUNS_PER_PACE = 1500  # beyond so many runs, batches are larger and training is longer

# For some networks, their rows and their outputs: each row's loss, and its slope in the outputs.
Loss = Callable[[Ints, Ints, Singles], tuple[Singles, Singles]]


@dataclass(frozen=True, eq=False)
class Networks:
    """The weights of each layer are (networks, outputs, inputs + 1), with the biases last."""

    layers: list[Singles]

    @classmethod
    def untrained(cls, biases: Singles, inputs: int, rng: Generator) -> Self:
        """Return networks whose outputs are their row of `biases`, whatever the inputs."""
        layers = [
            rng.standard_normal((len(biases), after, before + 1), np.float32) / before**0.5
            for before, after in pairwise([inputs, HIDDEN, HIDDEN, biases.shape[1]])
        ]
        layers[-1][...] = 0
        layers[-1][..., -1] = biases
        return cls(layers)

    def take(self, networks: Ints | slice) -> Self:
        """Return some of the networks."""
        return type(self)([layer[networks] for layer in self.layers])

    def __call__(self, inputs: Singles) -> Singles:
        """Map (networks, inputs, rows) to (networks, outputs, rows)."""
        return self._activities(inputs)[-1]

    def _activities(self, inputs: Singles) -> list[Singles]:
        activities = [inputs]
        for layer in self.layers:
            sums = layer[..., :-1] @ activities[-1]
            sums += layer[..., -1:]
            activities.append(sums if layer is self.layers[-1] else np.tanh(sums, out=sums))
        return activities

    def gradients(self, inputs: Singles, slopes_at: Callable[[Singles], Singles]) -> list[Singles]:
        """Return the gradient of a loss in each layer, given its slopes in the outputs."""
        *activities, outputs = self._activities(inputs)
        slopes, gradients = slopes_at(outputs), []
        for layer, below in zip(self.layers[::-1], activities[::-1], strict=True):
            parts = [slopes @ below.transpose(0, 2, 1), slopes.sum(axis=2, keepdims=True)]
            gradients.append(np.concatenate(parts, axis=2))
            if below is not inputs:
                slopes = layer[..., :-1].transpose(0, 2, 1) @ slopes
                slopes *= 1 - below * below
        return gradients[::-1]


def trained(
    start: Networks, inputs: Singles, loss: Loss, rows: tuple[Ints, Ints], rng: Generator
) -> Networks:
    """Train each network until it no longer gains on its held-out rows, and return its best.

    `inputs` is (networks, rows, inputs), and `rows` holds each network's training rows and its
    held-out ones. What is judged and kept is the mean of the weights since the last check.
    """
    training, held_out = rows
    active = np.arange(len(inputs))

    def inputs_at(rows: Ints) -> Singles:
        return inputs[active[:, None], rows].transpose(0, 2, 1)

    def slopes_at(rows: Ints, outputs: Singles) -> Singles:
        return loss(active, rows, outputs)[1]

    def held_out_loss(networks: Networks) -> Singles:
        rows = held_out[active]
        return loss(active, rows, networks(inputs_at(rows)))[0].mean(axis=1)

    pace = max(training.shape[1] / RUNS_PER_PACE, 1) ** 0.5
    lasso = LASSO * inputs.shape[2] * BATCH * pace / training.shape[1] ** 0.5
    best, optimiser = start.take(active), _Adam(start.take(active), lasso, DECAY / pace**2)
    least, waited = held_out_loss(start), np.zeros(len(active), np.int64)
    steps, size = round(STEPS_PER_CHECK * pace), round(BATCH * pace)
    for _ in range(MAX_CHECKS):
        mean = Networks([np.zeros_like(layer) for layer in optimiser.networks.layers])
        for picks in rng.integers(training.shape[1], size=(steps, size)):
            batch = training[active[:, None], picks]
            optimiser.step(inputs_at(batch), partial(slopes_at, batch))
            for total, layer in zip(mean.layers, optimiser.networks.layers, strict=True):
                total += layer / steps
        losses = held_out_loss(mean)
        better = losses < least[active] - MIN_GAIN
        for kept, layer in zip(best.layers, mean.layers, strict=True):
            kept[active[better]] = layer[better]
        least[active[better]] = losses[better]
        waited = np.where(better, 0, waited + 1)
        going = np.flatnonzero(waited < PATIENCE)
        if not len(going):
            break
        optimiser.rates[waited == PATIENCE // 2] *= COOLING
        optimiser.keep(going)
        active, waited = active[going], waited[going]
    return best


class _Adam:
    def __init__(self, networks: Networks, lasso: float, decay: float) -> None:
        self.networks, self._steps, self._lasso, self._decay = networks, 0, lasso, decay
        self.rates = np.full((len(networks.layers[0]), 1, 1), RATE, np.float32)
        self._means = [np.zeros_like(layer) for layer in networks.layers]
        self._squares = [np.zeros_like(layer) for layer in networks.layers]

    def step(self, inputs: Singles, slopes_at: Callable[..., Singles]) -> None:
        self._steps += 1
        unbiased = (1 - SMOOTHING**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        gradients = self.networks.gradients(inputs, slopes_at)
        # A group lasso, so that an input which a network does not need adds no noise to it.
        first = self.networks.layers[0][..., :-1]
        sizes = np.sqrt((first * first).sum(axis=1, keepdims=True)) + 0.01
        gradients[0][..., :-1] += self._lasso * first / sizes
        for layer, gradient, mean, square in zip(
            self.networks.layers, gradients, self._means, self._squares, strict=True
        ):
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - SMOOTHING) * (gradient * gradient - square)
            layer -= self.rates * (unbiased * mean / (np.sqrt(square) + 0.01) + self._decay * layer)

    def keep(self, networks: Ints) -> None:
        self.networks, self.rates = self.networks.take(networks), self.rates[networks]
        self._means = [each[networks] for each in self._means]
        self._squares = [each[networks] for each in self._squares]
