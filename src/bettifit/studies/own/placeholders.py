"""Text with `{name}` or `{name:.3f}` in it. Other braces stay; `{{name}}` is the text `{name}`."""

import re
from collections.abc import Iterable, Mapping

_PLACEHOLDER = re.compile(r"\{(\{[^\W\d]\w*\})\}|\{([^\W\d]\w*)(?::(\.\d+[efg]))?\}")


def names_in(texts: Iterable[str]) -> list[str]:
    found = (match[2] for text in texts for match in _PLACEHOLDER.finditer(text))
    return list(dict.fromkeys(filter(None, found)))


def filled(text: str, values: Mapping[str, object]) -> str:
    return _PLACEHOLDER.sub(lambda match: match[1] or _written(values[match[2]], match[3]), text)


def _written(value: object, digits: str | None) -> str:
    if digits and isinstance(value, float | int):
        return format(value, digits)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")  # a program may insist on a whole number
    return str(value)
