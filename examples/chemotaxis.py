"""Cells that wander at random and drift up a gradient along x."""

import numpy as np


class Chemotaxis:
    story = "drift up a gradient"
    priors = {"drift": (-1, 1), "diffusion": "loguniform(0.2, 20)"}  # µm/min and µm²/min

    def simulate(self, parameters, rng, scene):
        spread = np.sqrt(2 * parameters["diffusion"] * scene.interval)
        steps = rng.normal(0, spread, (scene.frames, *scene.start.shape))
        steps[..., 0] += parameters["drift"] * scene.interval
        steps[0] = scene.start
        return scene.wrap(steps.cumsum(axis=0))
