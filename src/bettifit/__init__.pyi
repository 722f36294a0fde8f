from ._utils.errors import InputError
from .api.banks import bank_status, fill_bank, plan_bank, verify_bank
from .api.data import crocker, inspect, simulate
from .api.fitting import demo, draft_study, dry_run, fit
from .api.studies import calibrate, export, load, measure, necrosis, phases, wound
from .custom.base import Scene
from .data.masks import Masks
from .data.network import Network
from .data.priors import Prior
from .data.series import Series
from .data.tracks import Tracks
from .io import read_movies, read_tracks
from .io.masks import read_masks
from .io.networks import read_network
from .report.shape_plots import plot_barcode, plot_crocker, plot_diagram
from .summaries.necrosis import Lacunarity, lacunarity
from .summaries.network import network_features
from .topology import Loop, betti_curve, loops, pairwise_wasserstein, rips, wasserstein
from .topology.interior import interior_function

__version__: str

__all__ = [
    "InputError",
    "Lacunarity",
    "Loop",
    "Masks",
    "Network",
    "Prior",
    "Scene",
    "Series",
    "Tracks",
    "bank_status",
    "betti_curve",
    "calibrate",
    "crocker",
    "demo",
    "draft_study",
    "dry_run",
    "export",
    "fill_bank",
    "fit",
    "inspect",
    "interior_function",
    "lacunarity",
    "load",
    "loops",
    "measure",
    "necrosis",
    "network_features",
    "pairwise_wasserstein",
    "phases",
    "plan_bank",
    "plot_barcode",
    "plot_crocker",
    "plot_diagram",
    "read_masks",
    "read_movies",
    "read_network",
    "read_tracks",
    "rips",
    "simulate",
    "verify_bank",
    "wasserstein",
    "wound",
]
