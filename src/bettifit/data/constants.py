"""A named constant of a model, which a study either fixes or gives a prior."""

from collections.abc import Callable
from dataclasses import dataclass

from bettifit.data.errors import InputError
from bettifit.data.priors import Prior
from bettifit.data.setup import Scales


@dataclass(frozen=True, kw_only=True)
class Constant:
    name: str
    meaning: str
    published: Prior | float  # under the published set-up
    scaled: Callable[[Scales], Prior] | None = None  # on other data, where it differs
    unit: str = ""  # in terms of {length} and {time}
    may_be_zero: bool = False

    def default(self, scales: Scales | None) -> Prior | float:
        return self.scaled(scales) if scales and self.scaled else self.published

    def check(self, value: Prior | float) -> None:
        """Refuse a value, or a prior with any weight, outside what the constant can be."""
        if isinstance(value, Prior):
            allowed = value.support[0] >= 0
        else:
            allowed = value > 0 or (value == 0 and self.may_be_zero)
        if not allowed:
            bound = "0 or more" if self.may_be_zero else "above 0"
            raise InputError(
                f"{self.name} ({self.meaning}) must be {bound}, unlike {value:g}. "
                "Give a value or a prior within that range."
            )
