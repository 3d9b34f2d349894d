"""A pyarrow expression as a tree.

pyarrow has no accessors for one. It pickles as an Arrow file, whose schema's metadata lists the nodes in prefix order
and whose columns hold the values. That form is not promised to stay, so whatever is unknown gives no tree.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc


@dataclass(eq=False)
class Column:
    """A column, or with a `path` a field within one."""

    name: str
    path: tuple[str, ...] = ()


@dataclass(eq=False)
class Value:
    scalar: pa.Scalar


@dataclass(eq=False)
class Call:
    function: str
    inputs: list[Node] = field(default_factory=list)
    options: dict[str, pa.Scalar] = field(default_factory=dict)


Node = Column | Value | Call


def tree_of(expression: object) -> Node | None:
    if not isinstance(expression, pc.Expression):
        return None
    try:
        _, (serialized,) = expression.__reduce__()
        return _tree(pa.ipc.open_file(serialized).get_batch(0))
    except (pa.ArrowException, ValueError, LookupError, StopIteration, struct.error):
        return None


def columns_of(tree: Node) -> set[str]:
    names, pending = set(), [tree]
    while pending:
        match pending.pop():
            case Column(name):
                names.add(name)
            case Call(_, inputs):
                pending += inputs
    return names


def _tree(values: pa.RecordBatch) -> Node:
    opened, entries = [Call("")], _metadata(values.schema)
    for key, text in entries:
        inputs = opened[-1].inputs
        match key:
            case "field_ref":
                inputs.append(Column(text))
            case "nested_field_ref":
                name, *path = [next(entries)[1] for _ in range(int(text))]
                inputs.append(Column(name, tuple(path)))
            case "literal":
                inputs.append(Value(values.column(int(text))[0]))
            case "call":
                inputs.append(call := Call(text))
                opened.append(call)
            case "options":
                opened[-1].options = dict(values.column(int(text))[0].items())
            case "end":
                opened.pop()
            case _:
                raise ValueError(key)
    [root] = opened
    [tree] = root.inputs
    return tree


def _metadata(schema: pa.Schema) -> Iterator[tuple[str, str]]:
    """Keys repeat, and `schema.metadata` has only the first of each. So this reads the schema's IPC flatbuffer."""
    data = pa.ipc.read_message(schema.serialize()).metadata.to_pybytes()

    def number(form: str, at: int) -> int:
        return int(struct.unpack_from(form, data, at)[0])

    def target(at: int) -> int:
        return at + number("<I", at)

    def member(table: int, slot: int) -> int:
        offsets = table - number("<i", table)
        if 4 + 2 * slot >= number("<H", offsets) or not (offset := number("<H", offsets + 4 + 2 * slot)):
            raise LookupError(slot)
        return target(table + offset)

    def text(at: int) -> str:
        return str(data[at + 4 : at + 4 + number("<I", at)], "utf-8")

    # Message.header, and then Schema.custom_metadata.
    pairs = member(member(target(0), 2), 2)
    for at in range(number("<I", pairs)):
        pair = target(pairs + 4 + 4 * at)
        yield text(member(pair, 0)), text(member(pair, 1))
