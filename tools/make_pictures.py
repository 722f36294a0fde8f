"""Draw every picture of the guide, the tutorials and the README.

    python tools/make_pictures.py RESULTS DATA [--work FOLDER] [--only NAME ...]

RESULTS is the folder that `benchmarks/real_movies.py` filled, and is only read. DATA holds the
folders `movies` and `fibroblasts` of public movies. The script follows each tutorial as it is
written, in a folder of its own under `--work`, and does not repeat one that it finds finished
there. The screenshots of the report need Chromium or Chrome.
"""

import argparse
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from pictures.ideas import (
    crocker,
    discs,
    look_alikes,
    mechanisms,
    posterior,
    table,
    test_of_fit,
    tracks,
)
from pictures.movies import gallery, readme
from pictures.screenshots import report
from pictures.sources import Folders
from pictures.tutorials import (
    tutorial_calibrate,
    tutorial_conditions,
    tutorial_fit,
    tutorial_fixed_images,
    tutorial_measure,
    tutorial_necrosis,
    tutorial_own_model,
    tutorial_paper,
    tutorial_phases,
    tutorial_wound,
)

from bettifit.report.style import (
    PAGE_STYLE,
)

DRAWINGS = [
    tracks,
    table,
    look_alikes,
    discs,
    crocker,
    posterior,
    test_of_fit,
    mechanisms,
    gallery,
    readme,
    tutorial_measure,
    tutorial_fit,
    tutorial_conditions,
    tutorial_wound,
    tutorial_fixed_images,
    tutorial_phases,
    tutorial_own_model,
    tutorial_necrosis,
    tutorial_calibrate,
    tutorial_paper,
    report,
]


def main():
    drawings = {drawing.__name__: drawing for drawing in DRAWINGS}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="by default a temporary folder")
    parser.add_argument("--only", nargs="+", choices=drawings, default=drawings, metavar="NAME")
    arguments = parser.parse_args()
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as temporary, plt.rc_context(PAGE_STYLE):
        paths = arguments.results, arguments.data, arguments.work or Path(temporary)
        folders = Folders(*(path.resolve() for path in paths))
        for name in arguments.only:
            print(name, flush=True)
            drawings[name](folders)


if __name__ == "__main__":
    main()
