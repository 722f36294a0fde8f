"""Arrays in, persistence diagrams and Betti curves out."""

from bettifit.topology.curves import betti_curve, betti_curves
from bettifit.topology.diagrams import rips
from bettifit.topology.inputs import MAX_POINTS

__all__ = ["MAX_POINTS", "betti_curve", "betti_curves", "rips"]
