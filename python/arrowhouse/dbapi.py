"""A DB-API 2.0 connection, through the ADBC driver that this package carries.

It needs the extra `dbapi`. `python -m arrowhouse.dbapi install` lets any ADBC driver manager find the driver by its
name, `arrowhouse`.
"""

import argparse
import ctypes
import os
from collections.abc import Mapping
from pathlib import Path

from . import _native

try:
    from adbc_driver_manager import dbapi as _manager
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        "arrowhouse.dbapi needs adbc-driver-manager; install `arrowhouse[dbapi]`", name=missing.name
    ) from missing

apilevel = _manager.apilevel
threadsafety = _manager.threadsafety
paramstyle = "qmark"

Connection = _manager.Connection
Cursor = _manager.Cursor

Warning = _manager.Warning
Error = _manager.Error
InterfaceError = _manager.InterfaceError
DatabaseError = _manager.DatabaseError
DataError = _manager.DataError
OperationalError = _manager.OperationalError
IntegrityError = _manager.IntegrityError
InternalError = _manager.InternalError
ProgrammingError = _manager.ProgrammingError
NotSupportedError = _manager.NotSupportedError

Date = _manager.Date
Time = _manager.Time
Timestamp = _manager.Timestamp
DateFromTicks = _manager.DateFromTicks
TimeFromTicks = _manager.TimeFromTicks
TimestampFromTicks = _manager.TimestampFromTicks
Binary = bytes

STRING = _manager.STRING
BINARY = _manager.BINARY
NUMBER = _manager.NUMBER
DATETIME = _manager.DATETIME
ROWID = _manager.ROWID


def connect(
    url: str,
    *,
    user: str | None = None,
    password: str | None = None,
    db_kwargs: Mapping[str, str] | None = None,
    conn_kwargs: Mapping[str, str] | None = None,
) -> Connection:
    """Opens one session. ClickHouse has no transactions, so `commit` and `rollback` do nothing.

    Args:
        url: As for `arrowhouse.connect`. `CLICKHOUSE_USER` and `CLICKHOUSE_PASSWORD` fill in what it leaves out.
        user: Outranks the URL's.
        password: Outranks the URL's.
        db_kwargs: Further options of the ADBC database.
        conn_kwargs: Options of the ADBC connection.
    """
    login = {name: value for name, value in [("username", user), ("password", password)] if value is not None}
    return _manager.connect(
        driver=_native.__file__,
        entrypoint="AdbcDriverArrowhouseInit",
        db_kwargs={"uri": url, **login, **(db_kwargs or {})},
        conn_kwargs=dict(conn_kwargs or {}),
        autocommit=True,
    )


def install(folder: str | os.PathLike[str] | None = None) -> Path:
    """Writes the manifest by which ADBC driver managers find this driver, and returns its path.

    Only a Python process can load this copy of the driver. Other languages need the shared library.

    Args:
        folder: Where it goes. The default is the user's folder of ADBC drivers.
    """
    write = ctypes.CDLL(_native.__file__).AdbcDriverArrowhouseInstall
    write.argtypes = [ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_size_t]
    write.restype = ctypes.c_uint8
    report = ctypes.create_string_buffer(1 << 16)
    failed = write(os.fsencode(_native.__file__), None if folder is None else os.fsencode(folder), report, len(report))
    if failed:
        raise OSError(report.value.decode(errors="replace"))
    return Path(report.value.decode())


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m arrowhouse.dbapi", description="Installs the ADBC manifest.")
    parser.add_argument("verb", choices=["install"])
    parser.add_argument("--to", metavar="FOLDER", help="by default, the user's folder of ADBC drivers")
    try:
        print(install(parser.parse_args().to))
    except OSError as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    _main()
