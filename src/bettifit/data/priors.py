"""A model's parameters, and their priors: any SciPy distribution, as in `loguniform(0.1, 3)`."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.data.setup import PUBLISHED_SCALES, Scales

_BY_BOUNDS = ("uniform", "loguniform")
_FORMS = (
    "a number, [low, high], 'loguniform(low, high)', 'integers(low, high)', 'choice(this, that)' "
    "or, from SciPy, 'gamma(2, scale=1)'"
)
MAX_LEVELS = 1000  # beyond which whole numbers are learned as if they were continuous


@dataclass(frozen=True)
class Prior:
    """A prior is a distribution of `scipy.stats` for a parameter, before the data are seen.

    Parameters
    ----------
    family : str
        The distribution's name in SciPy, such as "gamma".
    arguments : tuple of float
        Its positional arguments. `uniform` alone differs from SciPy's: it takes its two bounds.
    keywords : tuple of (str, float)
        Its keyword arguments, such as `(("scale", 3),)`.
    labels : tuple of str
        The categories of the family "choice". Such a prior is over their places, from 0.

    Examples
    --------
    >>> print(Prior.uniform(0, 1))
    uniform(0.0, 1.0)
    >>> float(Prior("gamma", (2,), (("scale", 3),)).distribution.mean())
    6.0
    """

    family: str
    arguments: tuple[float, ...] = ()
    keywords: tuple[tuple[str, float], ...] = ()
    labels: tuple[str, ...] = ()

    @classmethod
    def uniform(cls, low: float, high: float) -> "Prior":
        """Make a prior under which all values between two bounds are equally likely.

        Parameters
        ----------
        low, high : float
            The bounds, which must be finite and in this order.

        Returns
        -------
        Prior

        Examples
        --------
        >>> Prior.uniform(2, 5).support
        (2.0, 5.0)
        """
        return cls("uniform", (float(low), float(high)))

    @classmethod
    def loguniform(cls, low: float, high: float) -> "Prior":
        """Make a prior under which all orders of magnitude between two bounds are equally likely.

        Parameters
        ----------
        low, high : float
            The bounds, which must be above 0 and in this order. They are values, not logarithms.

        Returns
        -------
        Prior

        Examples
        --------
        >>> float(Prior.loguniform(0.01, 100).quantile(0.5).round(9))
        1.0
        """
        return cls("loguniform", (float(low), float(high)))

    @classmethod
    def around(cls, centre: float, *, fold: float) -> "Prior":
        """Make a log-uniform prior from `centre / fold` to `centre * fold`.

        Parameters
        ----------
        centre : float
            The median, which must be positive.
        fold : float
            The factor by which each end differs from the centre.

        Returns
        -------
        Prior
            The log-uniform prior.

        Examples
        --------
        >>> Prior.around(6, fold=3).support
        (2.0, 18.0)
        """
        return cls.loguniform(centre / fold, centre * fold)

    def __post_init__(self) -> None:
        if self.family == "choice":
            if len(set(self.labels)) < max(len(self.labels), 2):
                raise InputError(f"{self} needs two or more names, and each only once.")
        elif self.family in (*_BY_BOUNDS, "integers"):
            self._check_bounds()
        elif math.isnan(self.distribution.median()):
            raise InputError(f"{self} is not a valid distribution. See scipy.stats.{self.family}.")

    def _check_bounds(self) -> None:
        if len(self.arguments) != 2 or self.keywords or not np.isfinite(self.arguments).all():
            raise InputError(f"{self} needs two finite bounds: {self.family}(low, high).")
        low, high = self.arguments
        if low > high:
            raise InputError(f"{self} is reversed. Put the lower bound first.")
        if low == high:
            raise InputError(f"{self} has no width. To fix a constant, give the number alone.")
        if self.family == "integers" and (low % 1 or high % 1):
            raise InputError(f"{self} needs whole numbers for its bounds.")
        if self.family == "loguniform" and low <= 0:
            raise InputError(f"{self} needs bounds above 0. Raise the lower one, or use uniform.")

    @cached_property
    def distribution(self) -> Any:
        """Return the frozen SciPy distribution."""
        from scipy import stats  # slow to import, and workers never need it

        if self.family == "uniform":
            low, high = self.arguments
            return stats.uniform(low, high - low)
        if self.family == "integers":
            return stats.randint(self.arguments[0], self.arguments[1] + 1)
        if self.family == "choice":
            return stats.randint(0, len(self.labels))
        family = getattr(stats, self.family, None)
        if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
            raise InputError(f"SciPy has no distribution {self.family!r}. Write {_FORMS}.")
        try:
            return family(*self.arguments, **dict(self.keywords))
        except TypeError:
            takes = ", ".join(filter(None, [family.shapes, "loc", "scale"]))
            raise InputError(f"{self} has the wrong arguments. It takes {takes}.") from None

    @property
    def support(self) -> tuple[float, float]:
        """Return the lowest and the highest value that the prior allows."""
        low, high = self.distribution.support()
        return float(low), float(high)

    @property
    def is_discrete(self) -> bool:
        """Tell whether its values are whole numbers or categories."""
        return hasattr(self.distribution, "pmf")

    @cached_property
    def levels(self) -> Floats:
        """Return the values of a discrete prior that has few, and otherwise none."""
        low, high = self.quantile([1e-9, 1 - 1e-9])
        is_few = self.is_discrete and high - low < MAX_LEVELS
        return np.arange(low, high + 1) if is_few else np.empty(0)

    def quantile(self, share: ArrayLike) -> Floats:
        """Return the values below which these shares of the prior lie.

        Parameters
        ----------
        share : array
            Probabilities, from 0 to 1.

        Returns
        -------
        array
            A value of the parameter for each share.

        Examples
        --------
        >>> Prior.uniform(0, 8).quantile([0.25, 0.5]).tolist()
        [2.0, 4.0]
        """
        return np.asarray(self.distribution.ppf(share), np.float64)

    def cdf(self, value: ArrayLike) -> Floats:
        """Return the share of the prior that lies at or below each value.

        Parameters
        ----------
        value : array
            Values of the parameter.

        Returns
        -------
        array
            A share from 0 to 1 for each value.

        Examples
        --------
        >>> Prior.uniform(0, 8).cdf([2, 4]).tolist()
        [0.25, 0.5]
        """
        return np.asarray(self.distribution.cdf(value), np.float64)

    def log_density(self, value: ArrayLike) -> Floats:
        """Return the logarithm of the density at each value or, if discrete, of its probability.

        Parameters
        ----------
        value : array
            Values of the parameter.

        Returns
        -------
        array
            A natural logarithm for each value, which is -inf outside the support.

        Examples
        --------
        >>> Prior.uniform(0, 1).log_density([0.5, 2]).tolist()
        [0.0, -inf]
        """
        density = getattr(self.distribution, "logpdf", None) or self.distribution.logpmf
        return np.asarray(density(value), np.float64)

    def __format__(self, digits: str) -> str:
        values = [format(value, digits or self._digits) for value in self.arguments]
        values += [label if label.isidentifier() else repr(label) for label in self.labels]
        values += [f"{name}={value:{digits}}" for name, value in self.keywords]
        return f"{self.family}({', '.join(values)})"

    @property
    def _digits(self) -> str:
        return ".15g" if self.family == "integers" else ""

    def __str__(self) -> str:
        return format(self)


def as_prior(given: object) -> Prior | float:
    """Make a prior or a fixed value from text, a number, bounds, names or a distribution."""
    match given:
        case Prior():
            return given
        case Real() if not isinstance(given, bool) and math.isfinite(given):
            return float(given)
        case [Real() as low, Real() as high]:
            return Prior.uniform(float(low), float(high))
        case range(step=1):
            return Prior("integers", (float(given.start), float(given.stop - 1)))
        case [*labels] if labels and all(_is_label(label) for label in labels):
            return Prior("choice", labels=tuple(map(str, labels)))
        case str():
            return _parse(given)
        case _ if hasattr(given, "dist"):
            return _from_scipy(given)
    raise InputError(f"{given!r} is not a prior. Write {_FORMS}.")


def _is_label(given: object) -> bool:
    """Numbers in quotation marks were probably meant as bounds."""
    return isinstance(given, str) and any(letter.isalpha() for letter in given)


def _parse(text: str) -> Prior | float:
    try:
        node = ast.parse(" ".join(text.split()), mode="eval").body
        if isinstance(node, ast.List):
            return as_prior(ast.literal_eval(node))
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            return as_prior(float(text))
        if node.func.id.lower() == "choice":
            words = (a.value if isinstance(a, ast.Constant) else ast.unparse(a) for a in node.args)
            return Prior("choice", labels=tuple(map(str, words)))
        arguments = tuple(float(ast.unparse(argument)) for argument in node.args)
        keywords = tuple((str(word.arg), float(ast.unparse(word.value))) for word in node.keywords)
    except InputError:
        raise
    except (SyntaxError, ValueError):
        raise InputError(f"{text!r} is not a prior. Write {_FORMS}.") from None
    return Prior(node.func.id.lower(), arguments, keywords)


def _from_scipy(frozen: Any) -> Prior:
    if frozen.dist.name == "uniform":
        return Prior.uniform(*frozen.support())
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    values = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    shapes = tuple(float(values.pop(name)) for name in names[:-2])
    return Prior(frozen.dist.name, shapes, tuple((name, float(values[name])) for name in values))


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """A parameter that a model declares, with its meaning and its default prior."""

    name: str
    meaning: str  # for display only
    # Parameters of two models are the same if they have one name and one quantity. So a model
    # declares a quantity where it uses a name in another sense. A user's parameter has None.
    quantity: str | None = ""
    # With both, `published` serves the published set-up and `scaled` all other data.
    published: Prior | float | None = None
    scaled: Callable[[Scales], Prior] | None = None
    unit: str = ""  # in terms of {length} and {time}
    may_be_zero: bool = False
    maximum: float = field(default=math.inf, compare=False)
    signed: bool = False  # a user's own, which may be any number
    is_speed: bool = (
        False  # whether it is how fast a cell goes, which a plate tests with most power
    )
    essential: bool = False  # at 0 the model's story is void, and no other model covers that case

    def default(self, scales: Scales | None) -> Prior | float:
        """Return the value or prior for data of these scales, or else for the published set-up."""
        if self.scaled and (scales or self.published is None):
            return self.scaled(scales or PUBLISHED_SCALES)
        if self.published is None:
            raise InputError(
                f"{self.name} has no prior. Give it one, or a value, as in {self.name} = [0, 1]."
            )
        return self.published

    def check(self, value: Prior | float) -> None:
        """Refuse a value, or a prior with any weight, outside what the constant can be."""
        if (value.support[1] if isinstance(value, Prior) else value) > self.maximum:
            raise InputError(
                f"{self.name} ({self.meaning}) must be at most {self.maximum}, unlike {value:g}. "
                "Lower it."
            )
        if isinstance(value, Prior):
            allowed = value.support[0] >= 0
        else:
            allowed = value > 0 or (value == 0 and self.may_be_zero)
        if not (allowed or self.signed):
            bound = "0 or more" if self.may_be_zero else "above 0"
            fix = "Give such a value."
            if isinstance(value, Prior):
                fix = "Use a prior that cannot be negative, such as loguniform or lognorm."
            raise InputError(
                f"{self.name} ({self.meaning}) must be {bound}, unlike {value:g}. {fix}"
            )


SPEED = Parameter(
    name="speed",
    meaning="speed of a cell on its own",
    unit="{length}/{time}",
    is_speed=True,
    scaled=lambda scales: Prior.around(scales.speed, fold=3),
)
