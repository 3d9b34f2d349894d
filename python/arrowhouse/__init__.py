"""ClickHouse over its native protocol, straight into Arrow, pandas and Polars.

>>> import arrowhouse
>>> with arrowhouse.local_server() as url, arrowhouse.connect(url) as db:
...     db.query("SELECT {n:UInt8} + 1", params={"n": 1}).rows()
[(2,)]
"""

from ._async import AsyncClient, AsyncResult, AsyncTable, connect_async
from ._client import Client, connect
from ._errors import (
    CancelledError,
    ConnectionError,
    DataError,
    Error,
    ServerError,
    StorageError,
    TimeoutError,
    UsageError,
)
from ._local_server import local_server
from ._native import VERSION as __version__
from ._progress import Progress
from ._result import Result
from ._summaries import CopySummary, ExportSummary, InsertSummary, Summary
from ._table import Table

__all__ = [
    "AsyncClient",
    "AsyncResult",
    "AsyncTable",
    "CancelledError",
    "Client",
    "ConnectionError",
    "CopySummary",
    "DataError",
    "Error",
    "ExportSummary",
    "InsertSummary",
    "Progress",
    "Result",
    "ServerError",
    "StorageError",
    "Summary",
    "Table",
    "TimeoutError",
    "UsageError",
    "__version__",
    "connect",
    "connect_async",
    "local_server",
]
