"""This module drafts a `study.toml` for some files, with every usual choice written out."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from bettifit.data.priors import Prior
from bettifit.data.settings import usage_of, without_links
from bettifit.data.tracks import Tracks
from bettifit.models.crawling import switch_of
from bettifit.studies.fit.movie_set import MovieSet
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.settings import FitSettings

_MECHANISMS = '# mechanisms = "ask"  # or a table: { repulsion = true, polar = "ask" }'
_PROGRAM = """
# [programs.my-simulator]  # add its name to the models, and its parameters to the priors
# command = ["./simulate", "--rate", "{rate}", "--seed", "{seed}", "--start", "{cells}"]
# output = "tracks.csv"
"""
# These are written out with their values. The others show an example, as a comment.
_VALUES_SHOWN = ("seed", "method", "detected")
_EXAMPLES = {"runs": 2000, "walls": "reflect", "summaries": "my_summary.py:spread"}
_EXAMPLES_IF_UNSTATED = {"interval": 1.0, "time_unit": "min", "length_unit": "µm"}


def initial_config(movie_set: MovieSet, folder: Path) -> str:
    """Return the text of a study of these movies, which is to be saved in `folder`."""
    movies, settings, control = movie_set.movies, movie_set.settings, movie_set.control
    problem = movie_set.problems(folder)[0]
    files = [_seen_from(folder, file).as_posix() for file in settings.data]
    lines = [
        "# Try this study with `bettifit fit FILE --dry-run`; run it with `bettifit fit FILE`.",
        "",
        *map(_found, movies),
        _line("data", files if len(files) > 1 else files[0]),
        *([_line("control", control)] if control else []),
        *(_line(name, value) for name, value in settings.options.items()),
        "",
        *(
            _explained(name, "# " + _line(name, example))
            for name, example in _EXAMPLES_IF_UNSTATED.items()
            if getattr(movies[0], name) is None
        ),
        _explained("models", _line("models", list(settings.models or ()))),
        _explained("mechanisms", _of_types(settings)),
        *(_explained(name, _line(name, getattr(settings, name))) for name in _VALUES_SHOWN),
        _explained("start", _line("start", "data")),
        *(_explained(name, "# " + _line(name, example)) for name, example in _EXAMPLES.items()),
        "# The default priors, scaled to these data. Remove the # from any that you change.",
        "[priors]",
        *_priors(problem),
        _PROGRAM,
    ]
    return "\n".join(lines)


def _explained(name: str, line: str) -> str:
    """Return a setting's line beneath its description, with a blank line to follow."""
    field = FitSettings.model_fields[name]
    default = usage_of(field).by_default
    description = without_links(
        f"{field.description}" + (f" By default {default}." if default else "")
    )
    return "\n".join([*map(_comment, textwrap.wrap(description, 88)), line, ""])


def _of_types(settings: FitSettings) -> str:
    if not settings.cell_types:
        return _MECHANISMS
    types = _comment(f"cell_types = false  # to treat {', '.join(settings.cell_types)} alike")
    mechanisms = _line("mechanisms", settings.mechanisms) if settings.mechanisms else _MECHANISMS
    return f"{mechanisms}\n{types}"


def _found(movie: Tracks) -> str:
    facts = movie.describe()
    return _comment(
        "{source} ({format}): {detections:,} detections, {tracks:,} tracks, {frames:,} frames, "
        "{dimensions}D".format_map(facts)
    )


def _seen_from(folder: Path, file: Path) -> Path:
    try:
        return Path(os.path.relpath(file, folder))
    except ValueError:  # on Windows, no relative path leads to another drive
        return file.absolute()


def _priors(problem: FitProblem) -> Iterator[str]:
    length, time = problem.prepared.units
    for model, candidate in problem.candidates.items():
        for name, parameter in candidate.parameters.items():
            if name in map(switch_of, candidate.optional_mechanisms):
                continue
            value = candidate.priors.get(name, candidate.simulator.fixed.get(name))
            written = f'"{value:.3g}"' if isinstance(value, Prior) else f"{value:.3g}"
            unit = parameter.unit and ", in " + parameter.unit.format(length=length, time=time)
            key = _line(name, 0).removesuffix(" = 0")  # quoted, if a type's name needs that
            yield _comment(f"{model}.{key} = {written}  # {parameter.meaning}{unit}")


def _comment(text: str) -> str:
    """Whatever a file or unit is called, it cannot end the comment."""
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)


def _line(name: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{name} = {{ {', '.join(_line(*item) for item in value.items())} }}"
    return tomli_w.dumps({name: value}).strip()
