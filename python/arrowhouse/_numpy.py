"""NumPy's arrays, in both directions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._errors import DataError
from ._values import is_instance

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"


def is_table(data: Any) -> bool:
    """Whether it is an array of many rows. A plain vector is one row."""
    return is_instance(data, "numpy", "ndarray") and (data.ndim > 1 or bool(data.dtype.names))


def columns_in(array: Array, is_one: bool) -> list[Array]:
    """The columns of a matrix. With `is_one`, each row of a wider one is a single value."""
    if array.ndim < 2 or is_one and array.shape[1] != 1:
        return [array]
    return [array[:, at] for at in range(array.shape[1])]


def packed(array: Array) -> tuple[str, bytes, bytes | None, Sequence[int]] | None:
    """A copy of a vector or matrix for the native module, if that knows its dtype."""
    import numpy as np

    dtype, missing = array.dtype, np.ma.getmask(array)
    if array.ndim > 2 or dtype.kind not in "biufMm" or dtype.itemsize > 8 or not dtype.isnative:
        return None
    array = np.asarray(array)
    if dtype.kind in "Mm":
        if np.datetime_data(dtype) not in [(unit, 1) for unit in ["s", "ms", "us", "ns"] + ["D"] * (dtype.kind == "M")]:
            return None
        missing = missing | np.isnat(array)
    return dtype.name, array.tobytes(), missing.tobytes() if missing.any() else None, array.shape


def objects(values: list[Any]) -> Array:
    import numpy as np

    return np.fromiter(values, object, len(values))


def of_batches(batches: _native.Batches) -> Array:
    import numpy as np

    def column(at: int) -> Array:
        if (numbers := batches.numbers(at)) is None:
            return objects(batches.values(at))
        dtype, memory, shape = numbers
        return np.frombuffer(memory, dtype).reshape(shape)

    names = batches.names
    columns = list(map(column, range(len(names))))
    if len(columns) < 2:
        return columns[0] if columns else np.empty(0)
    if all(it.ndim == 1 and it.dtype == columns[0].dtype for it in columns):
        return np.stack(columns, axis=1)
    refuse_repeats(names, "NumPy")
    records = np.empty(
        len(columns[0]), [(name, it.dtype, it.shape[1:]) for name, it in zip(names, columns, strict=True)]
    )
    for name, values in zip(names, columns, strict=True):
        records[name] = values
    return records


def refuse_repeats(names: list[str], holder: str) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DataError(f"{holder} cannot hold two columns called `{repeated[0]}`; give one an alias")
