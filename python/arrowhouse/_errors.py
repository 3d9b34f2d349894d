"""The exceptions."""

import builtins


class Error(Exception):
    """Any failure of arrowhouse. Its message names the cause, and never holds a password."""

    code: int | None = None
    """ClickHouse's error code, if the server raised the error."""

    row: int | None = None
    """For a value that an insert refused, its row in the whole input, counted from 0."""

    may_have_taken_effect: bool = False
    """Whether a failed insert may have stored rows, or a failed statement may have run."""


class UsageError(Error, ValueError):
    """A URL, an option or a statement for `sql` is wrong, or a client or a result can no longer be used."""


class ConnectionError(Error, builtins.ConnectionError):
    """The connection could not be made, or broke."""


class TimeoutError(Error, builtins.TimeoutError):
    """The `timeout` of a call passed, or one of the URL's."""


class ServerError(Error):
    """The server answered with an exception, whose number is in `code`."""


class DataError(Error):
    """A value or a type does not fit, a reply or a file is malformed or past a limit, or a source of rows failed."""


class StorageError(Error):
    """A file or an object store failed."""


class CancelledError(Error):
    """A result was closed while it was being read."""


_CLASSES: dict[str, type[Error]] = {
    "Usage": UsageError,
    "Connection": ConnectionError,
    "Timeout": TimeoutError,
    "Server": ServerError,
    "Storage": StorageError,
    "Cancelled": CancelledError,
}

for _class in (Error, DataError, *_CLASSES.values()):
    _class.__module__ = "arrowhouse"


def of_kind(kind: str, message: str, code: int | None, row: int | None, may_have_taken_effect: bool) -> Error:
    """The exception for one of the Rust library's `ErrorKind`s."""
    error = _CLASSES.get(kind, DataError)(message)
    error.code, error.row, error.may_have_taken_effect = code, row, may_have_taken_effect
    return error
