"""The standard library's values, to and from the plain forms that the native module handles."""

from __future__ import annotations

import dataclasses
import datetime as dt
import enum
import ipaddress
import json
import os
import re
import sys
import zoneinfo
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from decimal import Decimal
from typing import Any
from uuid import UUID, SafeUUID

_EPOCH = dt.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=dt.timezone.utc)
_MICROSECOND = dt.timedelta(microseconds=1)
_MONTHS_IN = {"IntervalMonth": 1, "IntervalQuarter": 3, "IntervalYear": 12}


class NanoDatetime(dt.datetime):
    """A datetime with three more digits in `nanosecond`. Comparisons and arithmetic ignore them."""

    nanosecond = 0

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, nanosecond={self.nanosecond})"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return (*super().__reduce_ex__(protocol), self.__dict__)


class NanoTimedelta(dt.timedelta):
    """A timedelta with three more digits in `nanoseconds`. Comparisons and arithmetic ignore them."""

    nanoseconds = 0

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, nanoseconds={self.nanoseconds})"

    def __reduce__(self) -> tuple[Any, ...]:
        return (*super().__reduce__(), self.__dict__)


class TimeText(str):
    """The text of a date or a time in JSON. It is one again when it is inserted there, and any other text is not."""

    __slots__ = ()


decimal = Decimal
integer = int
ipv4 = ipaddress.IPv4Address
ipv6 = ipaddress.IPv6Address
UUID_PARTS = (UUID, object.__new__, object.__setattr__, SafeUUID.unknown)

_NON_FINITE = {r'"na\u006e"': "NaN", r'"in\u0066"': "Infinity", r'"-in\u0066"': "-Infinity"}
"""The library's JSON text for the floats that JSON lacks, and Python's."""
_MARKED = re.compile(f"(?:{'|'.join(map(re.escape, _NON_FINITE))})(?!:)")
_TIME = re.compile(r'"(?<=[\[:,]")\d{4}-\d\d-\d\d(?: [\d:.]{8,18})?"(?!:)')
"""A String that looks like this has an escape."""
_TIME_KEY = "\ud800"
"""No UTF-8 spells it, so it is no other key."""
_LONG_NUMBER = re.compile(r"[\d.]{17}")


def documents(texts: list[str | None], decimal_paths: list[str]) -> list[Any]:
    """Parses JSON texts. A number is a Decimal where its path is declared as one, or a float would change it."""
    whole = f"[{','.join(text or 'null' for text in texts)}]"
    if "\\u006" in whole:
        whole = _MARKED.sub(lambda found: _NON_FINITE[found[0]], whole)
    whole, times = _TIME.subn(lambda found: f'{{"{_TIME_KEY}":{found[0]}}}', whole)
    number = _number if _LONG_NUMBER.search(whole) else float
    # A key is repeated only beside a nested object.
    is_nested = times or '":{' in whole
    values: list[Any] = json.loads(whole, parse_float=number, object_pairs_hook=_object if is_nested else None)
    for path in decimal_paths:
        for value in values:
            _make_decimal(value, path)
    return values


def _object(pairs: list[tuple[str, Any]]) -> object:
    """The paths `a` and `a.b` are written as the key `a` twice, which a dict holds as `a` and `a.b`."""
    entries = dict(pairs)
    if len(entries) == len(pairs):
        return TimeText(entries[_TIME_KEY]) if _TIME_KEY in entries else entries
    entries = {}
    for key, value in pairs:
        own = {f"{key}.{part}": it for part, it in value.items()} if key in entries and type(value) is dict else {}
        if key in entries and (not own or not entries.keys().isdisjoint(own)):
            return pairs
        entries |= own or {key: value}
    return entries


def _make_decimal(document: object, path: str) -> None:
    if isinstance(document, dict):
        if path in document:
            document[path] = _decimals(document[path])
        for dot in re.finditer(r"\.", path):
            _make_decimal(document.get(path[: dot.start()]), path[dot.end() :])


def _number(text: str) -> float | Decimal:
    number = float(text)
    return number if repr(number) == text or Decimal(repr(number)) == Decimal(text) else Decimal(text)


def _decimals(value: Any) -> object:
    if isinstance(value, dict):
        return {key: _decimals(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_decimals, value))
    return None if value is None else Decimal(str(value))


def signed(value: bytes) -> int:
    return int.from_bytes(value, "little", signed=True)


def unsigned(value: bytes) -> int:
    return int.from_bytes(value, "little")


def date(days: int) -> dt.date:
    return dt.date.fromordinal(_EPOCH.toordinal() + days)


def datetimes(tick: int, zone_name: str | None = None) -> Callable[[int], dt.datetime]:
    """The function from a count of ticks since 1970, each of `tick` nanoseconds, to a datetime."""
    zone = _zone(zone_name) if zone_name else None

    def make(ticks: int) -> dt.datetime:
        microseconds, rest = divmod(ticks * tick, 1000)
        span = dt.timedelta(0, 0, microseconds)
        value = (_UTC_EPOCH + span).astimezone(zone) if zone else _EPOCH + span
        if not rest:
            return value
        finer = NanoDatetime.combine(value.date(), value.timetz())
        finer.nanosecond = rest
        return finer

    return make


def _zone(name: str) -> dt.tzinfo | None:
    if name == "UTC":
        return dt.timezone.utc
    return dt.datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else zoneinfo.ZoneInfo(name)


def timedeltas(tick: int) -> Callable[[int], dt.timedelta]:
    def make(ticks: int) -> dt.timedelta:
        microseconds, rest = divmod(ticks * tick, 1000)
        if not rest:
            return dt.timedelta(0, 0, microseconds)
        finer = NanoTimedelta(0, 0, microseconds)
        finer.nanoseconds = rest
        return finer

    return make


def times(tick: int) -> Callable[[int], dt.time]:
    def make(ticks: int) -> dt.time:
        if ticks * tick % 1000:
            raise ValueError("a time of day has no nanoseconds; cast it to text")
        return datetimes(tick)(ticks).time()

    return make


def interval(type_name: str, months: int, days: int, nanoseconds: int) -> object:
    """A timedelta. Months have no fixed length, so they are a count of their unit, or stand beside the rest."""
    if type_name in _MONTHS_IN:
        return months // _MONTHS_IN[type_name]
    rest = timedeltas(1)(days * 86_400 * 10**9 + nanoseconds)
    return (months, rest) if months else rest


def is_instance(value: object, library: str, name: str) -> bool:
    """Nothing is of a class that has not been imported."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def classes() -> tuple[object, ...]:
    """What the native module needs to read the usual values by itself."""
    ndarray = getattr(sys.modules.get("numpy"), "ndarray", None)
    times = dt.date, dt.datetime, dt.timedelta, dt.time
    return *times, Decimal, UUID, ipv4, ipv6, TimeText, (_EPOCH, _UTC_EPOCH), ndarray


def has_names(value: object) -> bool:
    return isinstance(row(value), dict)


def row(value: Any) -> tuple[Any, ...] | dict[str, Any] | None:
    """A row of an insert as a plain tuple or dict, if it is one."""
    if hasattr(value, "keys"):
        return {name: value[name] for name in value.keys()}
    if hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    is_row = isinstance(value, Sequence) or is_instance(value, "numpy", "ndarray") and value.ndim == 1
    return tuple(value) if is_row and not isinstance(value, str | bytes) else None


def usual(value: Any) -> tuple[str, object, int]:
    """For an insert: a kind as in `describe`, a value of one of the usual classes, and its further nanoseconds."""
    if is_instance(value, "numpy", "float32"):
        return "float32", float(value), 0
    if is_instance(value, "numpy", "ndarray") and value.ndim == 1 and value.dtype.kind in "biu":
        return "plain", value.tolist(), 0
    match value:
        case float():
            return "plain", float(value), 0
        case UUID():
            return "plain", UUID(int=value.int), 0
        case dt.time():
            return "plain", dt.time(value.hour, value.minute, value.second, value.microsecond, value.tzinfo), 0
    kind, plain = describe(value)
    match kind, plain:
        case "digits", str(digits):
            return "plain", Decimal(digits), 0
        case "date", int(days):
            return "plain", date(days), 0
        case "span", (int(nanoseconds), _):
            return "timedelta", dt.timedelta(0, 0, nanoseconds // 1000), nanoseconds % 1000
        case "instant" | "wall clock", int(nanoseconds):
            time = _EPOCH + dt.timedelta(0, 0, nanoseconds // 1000)
            if kind == "instant":
                time = (time + value.utcoffset()).replace(tzinfo=dt.timezone(value.utcoffset()))
            return "datetime", time, nanoseconds % 1000
    return kind, plain, 0


def describe(value: Any) -> tuple[str, object]:
    """A parameter's kind and its plain form. The kind is empty if it cannot be a parameter."""
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return "plain", None
    if value is getattr(sys.modules.get("numpy.ma"), "masked", None):
        return "plain", None
    match value:
        case enum.Enum():
            return "plain", value.value
        case int():
            return "plain", int(value)
        case Decimal():
            return "digits", format(value, "f")
        case dt.datetime():
            is_instant = value.utcoffset() is not None
            # pandas has years that its base class lacks.
            if not dt.MINYEAR <= value.year <= dt.MAXYEAR:
                raise ValueError(f"the year {value.year} is no year of a datetime")
            span = dt.datetime.__sub__(value, _UTC_EPOCH if is_instant else _EPOCH)
            nanoseconds = span // _MICROSECOND * 1000 + getattr(value, "nanosecond", 0)
            return "instant" if is_instant else "wall clock", nanoseconds
        case dt.date():
            return "date", value.toordinal() - _EPOCH.toordinal()
        case dt.timedelta():
            return "span", (_nanoseconds(value), _clock_text(value))
        case dt.time() | UUID() | ipaddress.IPv4Address() | ipaddress.IPv6Address() | os.PathLike():
            return "plain", str(value)
        case bytearray() | memoryview():
            return "plain", bytes(value)
        case Mapping():
            return "plain", dict(value)
        case Sequence() | Set() | Iterator():
            return "plain", list(value)
    return _describe_foreign(value)


def _describe_foreign(value: Any) -> tuple[str, object]:
    """The scalars, arrays and series of NumPy, pandas, Polars and pyarrow."""
    if hasattr(value, "as_py"):
        return "plain", value.as_py()
    if getattr(value, "ndim", None) == 0:
        if value.dtype.kind == "m" and value.dtype.name.endswith(("M]", "Y]")):
            raise ValueError("months and years have no fixed length")
        # NumPy would give nanoseconds as a bare number.
        if value.dtype.kind in "Mm" and isinstance(value.item(), int):
            fine = value.astype(f"{value.dtype.kind}8[ns]")
            if fine.astype(value.dtype) != value:
                raise ValueError(f"{value} is no whole number of nanoseconds in 64 bits")
            ticks = int(fine.item())
            return ("wall clock", ticks) if value.dtype.kind == "M" else ("plain", timedeltas(1)(ticks))
        return "plain", value.item()
    is_column = hasattr(value, "dtype") or hasattr(value, "null_count") and not hasattr(value, "columns")
    return ("plain", list(value)) if is_column else ("", None)


def _nanoseconds(span: dt.timedelta) -> int:
    microseconds = (span.days * 86_400 + span.seconds) * 10**6 + span.microseconds
    return microseconds * 1000 + int(getattr(span, "nanoseconds", 0))


def _clock_text(span: dt.timedelta) -> str:
    """`-25:00:01.5`, as Time and Time64 are written."""
    nanoseconds = _nanoseconds(span)
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:09}"
    return "-" * (nanoseconds < 0) + text.rstrip("0").rstrip(".")
