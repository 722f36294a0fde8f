"""From the words of a command to the arguments of a Python function."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from bettifit._utils.errors import InputError
from bettifit._utils.files import check_closed
from bettifit.cli.options import PAIRS, SIZES

OUTPUT = Parameter(name=["--output", "-o"])
NO_NEGATIVES = Parameter(negative=())  # or every switch would also have a --no-... form
DEFAULT_OUTPUTS = {
    "phases": "bettifit-phases",
    "necrosis": "bettifit-necrosis",
    "calibrate": "bettifit-calibration",
}
_NUMBER = re.compile(r"[-+.,\d]+([eE][-+]?\d+)?")


def as_keywords(options: Mapping[str, object]) -> dict[str, Any]:
    """Return a command's options as the keywords of its function."""
    keywords: dict[str, Any] = dict(options)
    for name, value in keywords.items():
        if name in PAIRS:
            keywords[name] = assignments(value, like=PAIRS[name])
        elif name in SIZES:
            keywords[name] = _sizes_of(value, name.replace("_", " "))
    return keywords


def take_words_after_field(keywords: dict[str, Any]) -> list[str]:
    """Remove and return the command's own arguments that `--field` took after its numbers."""
    if not (words := keywords.pop("field", None)):
        return []
    keywords["field"] = sides = [*words[:2], *takewhile(_NUMBER.fullmatch, words[2:])]
    return words[len(sides) :]


def expanded(paths: Sequence[Path]) -> list[Path]:
    """Replace each pattern such as `*.csv` by its files, which no shell of Windows does."""
    return [file for path in paths for file in _matches_of(path)]


def _matches_of(path: Path) -> list[Path]:
    if not {"*", "?"} & set(str(path)) or os.path.lexists(path):
        return [path]
    from bettifit.bank.inputs import is_clutter  # such as the ~$ file of an open workbook

    pattern = str(path.expanduser()).replace("[", "[[]")  # brackets are common in names
    found = map(Path, sorted(glob.glob(pattern)))  # noqa: PTH207 (the pattern may be absolute)
    if not (files := [file for file in found if not is_clutter(Path(file.name))]):
        raise InputError(f"{path}: no file matches this pattern. Check the folder and the ending.")
    return files


def study_arguments(
    study: str, files: Sequence[Path], options: Mapping[str, object]
) -> tuple[list[Path], dict[str, Any]]:
    """Return the data and the keywords of a study, with the folder that it is to write."""
    keywords = as_keywords(options)
    data = expanded([*files, *map(Path, take_words_after_field(keywords))])
    # A study file names its own folder.
    if "output" not in keywords and not any(file.suffix.lower() == ".toml" for file in data):
        if study not in DEFAULT_OUTPUTS:
            raise InputError("No output folder is named. Add one, as in: -o out")
        keywords["output"] = Path(DEFAULT_OUTPUTS[study])
    return data, keywords


def _sizes_of(text: str, name: str) -> float | list[float]:
    """Read one number, or one for each axis."""
    words = text.split(",")
    if len(words) == 2 and all(map(str.isdigit, words)):
        raise InputError(
            f"The {name} {text} could be one number or two. Write "
            f"{'.'.join(words)} or {'.0,'.join(words)}.0."
        )
    try:
        sizes = [float(word) for word in words]
    except ValueError:
        raise InputError(
            f"The {name} cannot be {text!r}. Give numbers alone, as in 0.65."
        ) from None
    return sizes if len(sizes) > 1 else sizes[0]


def assignments(words: list[str], *, like: str = "C=1.8") -> dict[str, str]:
    """Read words of the form NAME=VALUE. `like` is the example that an error shows."""
    values: dict[str, str] = {}
    for word in words:
        name, equals, value = (part.strip() for part in word.partition("="))
        if not equals or name in values:
            raise InputError(f"Cannot use {word!r}. Give each name once, as in {like}.")
        values[name] = value
    return values


def check_output(path: Path, *, overwrite: bool) -> None:
    """Refuse a file that cannot be written, or that exists and is not to be replaced."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Name a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: this file exists. Name another, or add --overwrite.")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: there is no such folder. Create it first.")
    check_closed(path)
