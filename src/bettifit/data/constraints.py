"""Constraints between parameters, written as inequalities such as `a < b` or `a + b <= 1`."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from bettifit._utils.errors import InputError

MAX_LENGTH = 300  # characters
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS = {"abs": np.abs, "exp": np.exp, "log": np.log, "sqrt": np.sqrt}


@dataclass(frozen=True)
class Constraint:
    """An inequality that every draw must meet. Its text is read, and never run."""

    text: str

    def __post_init__(self) -> None:
        try:
            if len(self.text) > MAX_LENGTH or not self.names:
                raise ValueError
            self.holds(dict.fromkeys(self.names, np.ones(1)))
        except (SyntaxError, ValueError, KeyError, OverflowError):
            raise InputError(
                f"{self.text[:MAX_LENGTH]!r} is not a constraint. Compare parameters by <, <=, > "
                "or >=, as in 'a < b' or 'a + b <= 1'. They may be joined by + - * / ** and "
                f"{', '.join(_FUNCTIONS)}."
            ) from None

    @cached_property
    def _comparison(self) -> ast.Compare:
        node = ast.parse(self.text.strip(), mode="eval").body
        if not isinstance(node, ast.Compare):
            raise ValueError
        return node

    @property
    def names(self) -> set[str]:
        """Return the parameters that it speaks of."""
        nodes = list(ast.walk(self._comparison))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        return {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}

    def holds(self, values: Mapping[str, Any]) -> Any:
        """Tell for each draw whether it is met, which it is not if a side is undefined."""
        node = self._comparison
        with np.errstate(all="ignore"):
            sides = pairwise(_value_of(side, values) for side in (node.left, *node.comparators))
            met = [_OPERATORS[type(op)](*pair) for op, pair in zip(node.ops, sides, strict=True)]
        return np.all(np.broadcast_arrays(*met), axis=0)


def _value_of(node: ast.expr, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.Name(id=name):
            return np.asarray(values[name], np.float64)
        case ast.UnaryOp(op=op, operand=operand):
            return _OPERATORS[type(op)](_value_of(operand, values))
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_value_of(left, values), _value_of(right, values))
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            return _FUNCTIONS[name](_value_of(argument, values))
    raise ValueError
