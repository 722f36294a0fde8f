"""The notebooks run from top to bottom in a real kernel."""

import shutil
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[2] / "examples"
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
# Other tests try the simpler models and draw the figures, which would take most of the time.
CHEAPER = """
import functools
import matplotlib.figure
import bettifit

bettifit.fit = functools.partial(bettifit.fit, models="migration", workers=1)
matplotlib.figure.Figure.savefig = lambda *_, **__: None
"""


@pytest.mark.slow
def test_the_notebook_goes_from_a_model_to_a_pair_plot_and_a_prediction(tmp_path):
    notebook = nbformat.read(EXAMPLES / "own_model.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2


@pytest.mark.slow
def test_the_notebook_for_colab_goes_from_a_file_to_its_reports(tmp_path):
    shutil.copy(EXAMPLES / "spots.csv", tmp_path)
    notebook = nbformat.read(EXAMPLES / "colab.ipynb", as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(CHEAPER))
    check = "assert fit.mechanisms['taxis'].verdict == 'needed'"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    with zipfile.ZipFile(tmp_path / "results-1.zip") as archive:
        names = set(archive.namelist())
    assert {"measures/report.html", "fit/report.html", "fit/export/methods.md"} <= names
