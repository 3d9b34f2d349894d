"""JSON that nests deeper than Python's own parser can recurse."""

from __future__ import annotations

import json
from typing import Any


def loads(text: str) -> Any:
    """As `json.loads`, for text that is known to be valid."""
    try:
        return json.loads(text)
    except RecursionError:
        return _without_recursion(text)


def _without_recursion(text: str) -> Any:
    scalar = json.JSONDecoder().raw_decode
    # The items so far of each open bracket. An object's keys and values alternate.
    opened: list[list[Any]] = [[]]
    at = 0
    while at < len(text):
        mark, at = text[at], at + 1
        if mark in "[{":
            opened.append([])
        elif mark in "]}":
            items = opened.pop()
            opened[-1].append(items if mark == "]" else dict(zip(items[::2], items[1::2], strict=True)))
        elif mark not in ",: \t\r\n":
            value, at = scalar(text, at - 1)
            opened[-1].append(value)
    return opened[0][0]
