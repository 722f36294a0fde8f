"""The methods section of a fit, from the steps that its movies recorded."""

from collections.abc import Iterable
from typing import get_args

from bettifit._utils.wording import counted
from bettifit.inference.checks import SURE
from bettifit.report.methods import Methods, methods_of
from bettifit.studies.fit.mechanism_selection import asking_model
from bettifit.studies.fit.result import FitResult
from bettifit.studies.fit.steps import Section, Step, merged

# The sections of steps that make up each paragraph.
PARAGRAPHS: list[list[Section]] = [
    ["simulation"],
    ["summaries", "inference", "refinement", "intervals"],
    ["migration"],
    ["tests", "diagnostics"],
]


def fit_methods(result: FitResult) -> Methods:
    """Return the methods section of a fit of one movie or of replicates."""
    movies = list(result.fits.values())
    return methods_of(
        "fit",
        result.settings.to_toml(),
        result=result,
        movies=movies,
        images=counted(sum(movie.reading["frames"] for movie in movies), "fixed image"),
        cells=counted(sum(movie.reading["detections"] for movie in movies), "cell"),
        descriptions=_descriptions(result),
        paragraphs=PARAGRAPHS,
        steps=steps_by_section(result, _steps_of_the_verdict(result)),
        priors={key: prior for movie in movies for key, prior in movie.priors.items()},
    )


def _descriptions(result: FitResult) -> dict[str, str]:
    """Return the words that follow each model's name."""
    first = next(iter(result.fits.values()))
    asking = asking_model(first.asked)
    descriptions = {}
    for name, fit in result.models.items():
        # The mechanisms that were asked about have sentences of their own.
        story = "crawl" if name == asking else fit.story
        story = "move step by step" if name not in first.candidates else story
        descriptions[name] = "a custom model" if fit.is_custom else f"whose cells {story}"
    return descriptions


def steps_by_section(result: FitResult, further: Iterable[Step] = ()) -> dict[str, list[Step]]:
    """Return the steps of all the result's movies, followed by any `further` ones."""
    steps = [*merged([fit.steps for fit in result.fits.values()]), *further]
    return {name: [step for step in steps if step.section == name] for name in get_args(Section)}


def _steps_of_the_verdict(result: FitResult) -> Iterable[Step]:
    fits = result.fits.values()
    if any(model.goodness for fit in fits for model in fit.models.values()):
        by_bic = any(fit.chooses_by_bic for fit in fits)
        yield Step(
            "tests",
            "A model was named only if it passed and had {ground}{across}.",
            {
                "ground": "the lowest BIC" if by_bic else f"a probability of {SURE} or more",
                "across": ", and across movies only if none contradicted it"
                if result.has_several
                else "",
            },
        )
    if trials := result.sensitivity.trials:
        yield Step(
            "diagnostics",
            "The verdict was tried under {count} changes of the priors by reweighting the "
            "posterior draws, with the tests of fit kept as they were.",
            {"count": len(trials)},
        )
