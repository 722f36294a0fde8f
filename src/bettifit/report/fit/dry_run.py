"""The page of a dry run."""

from pathlib import Path

from bettifit.report.facts import cost_of, facts_of
from bettifit.report.page import write_page
from bettifit.report.player import side_by_side
from bettifit.report.style import (
    colours_of,
)
from bettifit.studies.fit.dry_run import DryRun

PAGE = "dry-run.html"


def holds_page(folder: Path) -> bool:
    """Tell whether the folder holds a dry run's page, going by its footer."""
    return (folder / PAGE).is_file() and b"<footer>Made by bettifit" in (folder / PAGE).read_bytes()


def write_dry_run(trial: DryRun, folder: Path) -> None:
    """Write the page of a dry run to the folder."""
    problem, colours = trial.problem, colours_of(trial.models)
    simulated = {name: sample.movie for name, sample in trial.models.items() if sample.movie}
    write_page(
        "dry_run.html",
        folder / PAGE,
        trial=trial,
        cost=cost_of(trial),
        first_failures={
            name: sample.failures[0].partition("\n")
            for name, sample in trial.models.items()
            if sample.failures
        },
        colours=colours,
        facts=facts_of(problem.tracks.describe(), is_movie=problem.prepared.is_movie),
        **side_by_side(
            problem.prepared, problem.shown(problem.prepared.tracks), simulated, colours
        ),
    )
