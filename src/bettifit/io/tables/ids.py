"""A column of ids or labels as codes, whichever way its cells are spelled."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bettifit._utils.arrays import Ints
from bettifit.data.tracks import UNTRACKED
from bettifit.io.tables.table import MISSING_WORDS, Table, as_text, trimmed

_MAX_TYPO_SHARE = 0.15  # of the rows that have the usual spelling
_NO_TRACK = r"un(tracked|linked|assigned)|no[t _-]*(track(ed)?|id)|-?inf"


def id_codes(cells: "pd.Series[Any]") -> tuple[Ints, NDArray[Any]]:
    """Number the ids in their sorted order, and return each row's code and each code's id."""
    if cells.dtype == np.int64 and len(cells):
        values = cells.to_numpy()
        if values.min() >= 0 and (top := values.max()) < len(values):
            used = np.zeros(top + 1, bool)  # a look-up table is much faster than hashing
            used[values] = True
            return (used.cumsum() - 1).take(values), np.flatnonzero(used)
    codes, distinct = pd.factorize(cells)
    ranks, ids = pd.factorize(_as_ids(pd.Series(distinct)), sort=True)
    return np.append(ranks, UNTRACKED)[codes], ids.to_numpy()


def column_ids(table: Table, column: int) -> tuple[Ints, NDArray[Any]]:
    """Return `id_codes` of a column, which are worked out once for a table."""
    if column not in table.id_cache:
        table.id_cache[column] = id_codes(table.rows[column])
    return table.id_cache[column]


def codes_among(cells: "pd.Series[Any]", ids: NDArray[Any]) -> Ints:
    """Return the place in `ids` of the id that each row refers to, or -1."""
    codes, named = id_codes(cells)
    if ids.dtype != np.int64 or named.dtype != np.int64:
        ids, named = ids.astype(str), named.astype(str)
    places = pd.Index(ids).get_indexer(pd.Index(named))
    return np.append(places, -1)[codes]


def label_codes(cells: "pd.Series[Any]") -> tuple[Ints, list[str]]:
    """Number the labels as they first appear, and return each row's code, or -1, and the labels."""
    codes, distinct = pd.factorize(cells)
    text = _normalise_text(pd.Series(distinct).astype("str"))
    if cells.dtype.kind == "f":
        text = text.str.removesuffix(".0")
    # "None" is no blank here: it may well be a treatment.
    merged, labels = pd.factorize(text.mask(text == ""))
    return np.append(merged, -1)[codes], labels.tolist()


def movie_codes(cells: "pd.Series[Any]") -> tuple[Ints, list[str]]:
    """Return `label_codes`, but count a rare slip of case or a full stop as the usual spelling.

    Spellings that are both common stay apart, as the genotypes Aa and aa must.
    """
    codes, labels = label_codes(cells)
    keys = pd.Series(labels, dtype="str").str.normalize("NFKC").str.casefold().str.rstrip(".")
    if keys.is_unique:
        return codes, labels
    counts = pd.Series(np.bincount(codes[codes >= 0]))
    usual = counts.groupby(keys).transform("idxmax")
    is_typo = counts < _MAX_TYPO_SHARE * counts.groupby(keys).transform("max")
    meant = usual.where(is_typo, counts.index.to_numpy())
    merged, kept = pd.factorize(meant)
    return np.append(merged, -1)[codes], [labels[code] for code in kept]


def _normalise_text(text: "pd.Series[str]") -> "pd.Series[str]":
    """Remove the differences that nobody can see, in the spaces and accents of text."""
    return as_text(text.str.normalize("NFC").str.split().str.join(" "))


def _as_ids(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return ids as integers if all are whole numbers, or else as text. Untracked is missing."""
    if cells.dtype.kind == "i":
        return cells.astype("Int64").mask(cells == -1)
    if cells.dtype.kind == "f" and ((cells % 1 == 0) & (cells.abs() < 2**53)).all():
        return _as_ids(cells.astype(np.int64))
    text = trimmed(cells)
    text = text.mask(text.str.fullmatch(f"{MISSING_WORDS}|{_NO_TRACK}", case=False, na=False))
    # One blank cell makes pandas write the other ids as 7.0.
    whole = text.str.extract(r"^([-+]?\d{1,100})(?:[.,]0+)?$", expand=False)
    if whole.count() < text.count():
        return _normalise_text(text).mask(whole == "-1")
    numbers = [None if pd.isna(word) or word == "-1" else int(word) for word in whole]
    fits = all(abs(number or 0) < 2**63 for number in numbers)
    return pd.Series(numbers, dtype="Int64" if fits else object)
