import gudhi
import numpy as np
import pytest


@pytest.fixture(scope="session")
def gudhi_bars():
    """GUDHI's float64 bars of a distance matrix, as a sorted list for each dimension."""

    def bars(distances, threshold=np.inf):
        longest = min(threshold, np.finfo(float).max)
        graph = gudhi.RipsComplex(distance_matrix=distances, max_edge_length=longest)
        tree = graph.create_simplex_tree(max_dimension=2)
        tree.compute_persistence(2, persistence_dim_max=tree.dimension() < 2)
        return [sorted(tree.persistence_intervals_in_dimension(dim).tolist()) for dim in (0, 1)]

    return bars
