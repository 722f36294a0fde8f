"""Numbers, names and options as a sentence, a table or a notebook shows them."""

import json
import math
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

Option = str | float | Mapping[str, str]

MAX_NAMES = 12  # in a message
MAX_ROWS = 20  # of a table in a notebook
_ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


def number(value: float) -> str:
    """Format a number to three digits, or whole from 1,000 up. NaN and infinity give a dash."""
    if not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence with the known name that a mistyped one is most like, or else with all.

    >>> suggestion("Runz", ["seed", "runs"]), suggestion("colour", ["seed", "runs"])
    ("Did you mean 'runs'?", 'Choose among seed, runs.')
    """
    by_letters = {each.lower(): each for each in known}
    if close := get_close_matches(name.lower(), by_letters, n=1, cutoff=0.65):
        return f"Did you mean {by_letters[close[0]]!r}?"
    return f"Choose among {', '.join(by_letters.values())}."


def first_sentence(text: str) -> str:
    """Return the text up to its first full stop, with a sign if there is more.

    >>> first_sentence("It is 0.5 long. So it fits.")
    'It is 0.5 long. …'
    """
    first, stop, _ = text.partition(". ")
    return f"{first}. …" if stop else text


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "well"), counted(2, "batch"), counted(4, "mouse")
    ('1 well', '2 batches', '4 mice')
    """
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    """Return the plural of an English noun."""
    if noun == "mouse":
        return "mice"
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def quoted_names(names: Collection[str]) -> str:
    """List the first few of some names, in quotation marks."""
    shown = ", ".join(repr(name[:60]) for name in list(names)[:MAX_NAMES])
    return shown + (", ..." if len(names) > MAX_NAMES else "")


@contextmanager
def command_line_spelling() -> Iterator[None]:
    """Within this block, messages spell options as the command line takes them."""
    token = _ON_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _ON_COMMAND_LINE.reset(token)


def as_options(**options: Option) -> str:
    """Spell keywords so that they can be pasted into the interface in use.

    >>> as_options(columns={"x": "left edge"}, pixel_size=0.5)
    'columns={"x": "left edge"}, pixel_size=0.5'

    On the command line, that is `--column "x=left edge" --pixel-size 0.5`.
    """
    return _as_flags(options) if _ON_COMMAND_LINE.get() else _as_keywords(options)


def as_options_anywhere(**options: Option) -> str:
    """Spell keywords for a stored result, which must not depend on the interface that made it.

    >>> as_options_anywhere(pixel_size=0.5)
    '--pixel-size 0.5 (in Python, pixel_size=0.5)'
    """
    return f"{_as_flags(options)} (in Python, {_as_keywords(options)})"


def _as_keywords(options: Mapping[str, Option]) -> str:
    return ", ".join(f"{name}={_as_python(value)}" for name, value in options.items())


def _as_flags(options: Mapping[str, Option]) -> str:
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, Mapping):  # the option is repeated, so its name is singular
            for key, item in value.items():
                words += [flag.removesuffix("s"), _quoted(f"{key}={item}")]
        else:
            words += [flag] if value is True else [flag, _quoted(str(value))]
    return " ".join(words)


def _as_python(value: Option) -> str:
    if isinstance(value, str | Mapping):
        return json.dumps(value, ensure_ascii=False, default=dict)
    return str(value)


def _quoted(word: str) -> str:
    """Quote a word for a shell, with the double quotes that Windows needs wherever they will do."""
    if shlex.quote(word) == word or re.search(r'["$`\\!]', word):
        return shlex.quote(word)
    return f'"{word}"'


def as_html(text: str, table: "pd.DataFrame", rows: int | None = None) -> str:
    """Return a sentence over a table's first rows. `rows` is its length, if it is already cut."""
    shown, rows = table.head(MAX_ROWS), len(table) if rows is None else rows
    cells = shown.astype(object).where(shown.notna(), "–")
    cells = cells.map(lambda cell: number(cell) if isinstance(cell, float) else str(cell))
    parts = [f"<p><b>{escape(text)}</b></p>"]
    if rows:
        parts.append(cells.to_html(index=False, border=0))
    if rows > len(shown):
        parts.append(f"<p>The first {len(shown)} of {rows:,} rows.</p>")
    # Without these classes, MathJax 2 and 3 would typeset whatever lies between two $ signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
