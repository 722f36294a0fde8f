"""Digests that change whenever a user's code or files do, so that no old run is reused."""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from importlib.resources import files
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from bettifit._utils.errors import InputError
from bettifit._utils.records import is_ours
from bettifit.bank.inputs import is_clutter
from bettifit.kernels.jit import is_jitted

PACKAGE_FOLDER = Path(str(files("bettifit")))
_LIBRARIES = (
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")),
    PACKAGE_FOLDER,
)
_LATE_IMPORTS: dict[Path, str] = {}
# Priors have their own place in the plan, and the rest is wording or Python's bookkeeping.
_IGNORED = {
    *("priors", "story", "__doc__", "__annotations__", "__annotate__", "__annotate_func__"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"),
    *("__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "__warningregistry__"),
    *("__dataclass_fields__", "__dataclass_params__", "_abc_impl"),
}
# Where a user's code may find our functions and classes, their module's name enters its digest.
# These are the names that stored digests hold, so they stay as they are when a module is moved.
_NAMES_IN_STORED_MODULES = {
    "api.banks": ["bank_status", "fill_bank", "plan_bank", "verify_bank"],
    "api.data": ["crocker", "inspect", "simulate"],
    "api.fitting": ["demo", "draft_study", "dry_run", "fit"],
    "api.studies": ["calibrate", "export", "load", "measure", "necrosis", "phases", "wound"],
    "data.constants": ["Constant"],
    "data.errors": ["InputError"],
    "data.masks": ["Masks", "MaskLabels"],
    "data.network": ["Network"],
    "data.priors": ["Prior"],
    "data.series": ["Series"],
    "data.tracks": ["Tracks", "Reading"],
    "data.tumour": ["Tumour"],
    "io": ["read_movies", "read_tracks"],
    "io.formulas": ["write_csv"],
    "io.masks": ["read_masks", "find_masks"],
    "io.networks": ["read_network"],
    "io.vtk": ["write_fields", "write_network"],
    "models.pair_force": ["PairForce"],
    "report.shape_plots": ["plot_barcode", "plot_crocker", "plot_diagram"],
    "studies.own.scene": ["Scene"],
    "summaries.necrosis": ["Lacunarity", "lacunarity"],
    "summaries.network": ["network_features"],
    "summaries.tumour": ["TumourFeatures"],
    "topology.curves": ["betti_curve"],
    "topology.cycles": ["Loop", "loops"],
    "topology.diagrams": ["rips"],
    "topology.distances": ["pairwise_wasserstein", "wasserstein"],
    "topology.interior": ["interior_function"],
}
_STORED_MODULES = {
    name: f"bettifit.{module}"
    for module, names in _NAMES_IN_STORED_MODULES.items()
    for name in names
}


def digest_of_files(paths: Iterable[Path], output: Path | None = None) -> str:
    """Return a digest of the content of files, and of the files below folders.

    Clutter below a folder does not count, nor does a program's `output`. Banks of the first
    revision counted both, so where there are any, a second digest follows that includes them.
    """
    digest, cluttered = hashlib.sha256(), hashlib.sha256()
    for path in paths:
        for file in files_below(path):
            with file.open("rb") as content:
                hashed = hashlib.file_digest(content, "sha256").digest()
            cluttered.update(hashed)
            is_output = output in (file, *file.parents)
            if not (is_output or is_clutter(file.relative_to(path))):
                digest.update(hashed)
    return " ".join(dict.fromkeys(each.hexdigest()[:16] for each in (digest, cluttered)))


def files_below(path: Path) -> list[Path]:
    """List a file, or the files below a folder but for bytecode and our own output folders."""
    paths = sorted(path.rglob("*")) if path.is_dir() else [path]
    ours = {plan.parents[1] for plan in paths if plan.match("bank/plan.json")} - {path}
    return [
        file
        for file in paths
        if file.is_file() and "__pycache__" not in file.parts and ours.isdisjoint(file.parents)
    ]


class CodeDigest:
    """A digest of an object's compiled code, and of every value, function and module it refers to.

    Libraries count by name alone. Comments, line numbers and the rest of a file do not count.
    """

    def __init__(self, root: object) -> None:
        self.modules: list[ModuleType] = []  # the user's own, as far as they were reached
        self.late_imports: list[tuple[str, list[str]]] = []  # names, each with its search path
        self.texts = set[str]()  # its strings and paths, any of which may name a file
        self.folders = set[Path]()  # that hold its source
        self._package = str(getattr(root, "__module__", "")).partition(".")[0]
        self._seen: dict[int, tuple[int, object]] = {}  # holding one keeps its id from reuse
        self._digest = hashlib.sha256()
        pending: list[object] = [root]
        while pending:
            pending += self._take(pending.pop())

    def __str__(self) -> str:
        return self._digest.hexdigest()[:16]

    def _take(self, value: object) -> list[object]:
        """Add a value to the digest, and give its parts."""
        if isinstance(value, str | Path):
            self.texts.add(str(value))
        if value is None or isinstance(value, str | bytes | int | float | complex):
            self._digest.update(repr(value).encode(errors="replace") + b",")
            return []
        if not isinstance(value, tuple):  # equal tuples are shared, or not, as Python sees fit
            if id(value) in self._seen:
                return ["seen", self._seen[id(value)][0]]
            self._seen[id(value)] = len(self._seen), value
        parts = list(self._parts(value))
        return [type(value).__name__, len(parts), *parts]

    def _parts(self, value: Any) -> Iterable[object]:
        match value:
            case list() | tuple():
                return value
            case set() | frozenset():
                return sorted(value, key=repr)
            case dict():
                return value.items()
            case _ if value is np.ma.masked:  # an array whose bytes cannot be asked for
                return ()
            case np.ndarray() if value.dtype != object:
                return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).digest()
            case np.random.Generator() | np.random.RandomState():
                return ()
            case CodeType():
                return value.co_code, value.co_consts, value.co_names, value.co_varnames
            case ModuleType():
                return _members(value) if self._is_users(value.__name__) else [value.__name__]
            case FunctionType() | type() if not self._is_users(value.__module__):
                return _stored_module(value), value.__qualname__
            case FunctionType():
                return self._parts_of_function(value)
            case type():
                return value.__bases__, *_members(value)
            case property():
                return [value.fget]
            case _ if is_jitted(value):
                return [value.py_func]
            case _ if hasattr(value, "__wrapped__"):
                return [value.__wrapped__]
        try:
            reduced = value.__reduce_ex__(4)
        except (TypeError, ValueError):  # such as a lock or an open file, which hold no code
            return ()
        return [reduced] if isinstance(reduced, str) else map(_exhausted, reduced)

    def _parts_of_function(self, function: FunctionType) -> Iterator[object]:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield from _members(function)
        yield from (cell.cell_contents for cell in function.__closure__ or ())
        codes = list(codes_in(function.__code__))
        names = (name for code in codes for name in code.co_names)
        yield from (function.__globals__[name] for name in names if name in function.__globals__)
        self.folders.add(folder := Path(function.__code__.co_filename).parent)
        search = [str(folder), *sys.path]
        for step in (step for code in codes for step in dis.get_instructions(code)):
            if step.opname == "IMPORT_NAME":
                self.late_imports.append((step.argval.partition(".")[0], search))
                yield _digest_of_late_import(*self.late_imports[-1])

    def _is_users(self, name: str | None) -> bool:
        if name == "__main__" or name not in sys.modules:
            return True
        module = sys.modules[name]
        file = Path(getattr(module, "__file__", None) or "")
        package = name.partition(".")[0]
        chosen = package == self._package and package not in sys.stdlib_module_names
        is_users = file.suffix == ".py" and (chosen or not is_installed(file))
        if is_users and module not in self.modules:
            self.modules.append(module)
        return is_users


def _stored_module(value: FunctionType | type) -> str:
    if is_ours(value.__module__):
        return _STORED_MODULES.get(value.__qualname__, value.__module__)
    return value.__module__


def is_installed(file: Path) -> bool:
    """Tell whether a file belongs to Python or to an installed library."""
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return in_packages or any(map(file.is_relative_to, _LIBRARIES))


def place_of(name: str, search: list[str]) -> Path | None:
    """Find the file of a module, or the folder of a package."""
    if not name or not (spec := PathFinder.find_spec(name, search)):
        return None
    return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).resolve()


def _digest_of_late_import(name: str, search: list[str]) -> str:
    """Digest the source of a user's module or package that is imported inside a function."""
    if not (place := place_of(name, search)) or is_installed(place):
        return name
    sources = sorted(place.rglob("*.py")) if place.is_dir() else [place]
    digest = digest_of_files(file for file in sources if not is_clutter(file.relative_to(place)))
    # Python, here and in the workers, goes on using a module as it first imported it.
    if _LATE_IMPORTS.setdefault(place, digest) != digest:
        raise InputError(
            f"{name} has been edited since your code imported it inside a function. Restart "
            "Python, or import it at the top of the file."
        )
    return digest


def _members(owner: object) -> list[tuple[str, object]]:
    return [(name, item) for name, item in vars(owner).items() if name not in _IGNORED]


def _exhausted(part: object) -> object:
    return list(part) if isinstance(part, Iterator) else part


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object, and those of all the functions defined within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)
