"""The tutorial notebook runs from top to bottom in a real kernel."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "own_model.ipynb"
CHECKS = """
ridge, faster = (
    {each.formula: each for each in r.models["hopping"].combinations}["stride·rate"]
    for r in (result, other)
)
assert np.allclose([ridge.median, faster.median], [1.2, 2.4], rtol=0.1)
assert ridge.high < 1.3 * ridge.low
assert (draws.rest < draws.stride * draws.rate).all()
assert other.verdict == "hopping"
"""


@pytest.mark.slow
def test_the_notebook_goes_from_a_model_to_a_pair_plot_and_a_prediction(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
