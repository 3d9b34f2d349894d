"""The keyword arguments that the blocking and the asyncio client share. Only type checkers import this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

from ._progress import Progress


class Frame(Protocol):
    """A DataFrame of pandas or Polars, a pyarrow Table or reader, a DuckDB relation, a result, or the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None, /) -> object: ...


class Array(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None, /) -> tuple[object, object]: ...


Path: TypeAlias = str | PathLike[str]
Data: TypeAlias = Frame | Array | Mapping[str, Iterable[Any]] | Iterable[Any] | Path
"""The items of an iterable are rows, frames or paths."""
Replace: TypeAlias = Literal["partitions", "table"]


class Watched(TypedDict, total=False):
    progress: bool | Callable[[Progress], object]
    """True draws a bar on stderr. A function is called about ten times a second, and at the end."""
    timeout: float | None
    """Seconds from the call until its work, and the reading of its result, is stopped with a `TimeoutError`."""


class StatementOptions(Watched, total=False):
    settings: Mapping[str, object]
    """ClickHouse's settings for this call."""


class QueryOptions(StatementOptions, total=False):
    tables: Mapping[str, Frame]
    """Frames that travel along, as temporary tables that only this query sees."""
    query_id: str
    quota_key: str
    connections: int
    """Read a plain scan of one large table over up to this many connections, in no fixed order."""
    profile_events: bool
    """Collect the server's counters in the summary."""
    strings: Literal["utf8", "view", "large", "binary"]
    """The Arrow type of String. Only `binary` holds bytes that are not UTF-8."""
    plain_dictionaries: bool
    """Give LowCardinality and Enum as plain values instead of categories."""
    widen_decimals: bool
    json: Literal["text", "struct"]
    """With `struct`, JSON has a typed field for each declared path, and a map of the others."""
    json_paths: str
    """More paths for that struct, such as `user.id Int64, name String`."""
    portable: bool


class TextOptions(TypedDict, total=False):
    input_format: str
    """For files whose names do not give it: csv, tsv, jsonl, native or arrow."""
    delimiter: str
    header: bool
    skip_rows: int
    encoding: str
    date_format: str
    """As `%d/%m/%Y` or `DD/MM/YYYY`."""
    decimal_comma: bool
    literal_backslashes: bool
    """Whether a backslash in TSV is text, as in a Windows path, or begins an escape."""
    column_types: Mapping[str, str]
    """ClickHouse's types, instead of inferred ones."""


class SqlOptions(StatementOptions, TextOptions, total=False):
    tables: Mapping[str, Frame | Path]
    """Frames, tables from `table`, files, folders, patterns, or URLs such as `clickhouse://host/database/table`."""
    pushdown: bool
    """False fetches whole columns, and leaves all the work to DataFusion."""
    send_local_rows: bool | None
    """False keeps the rows and keys of local tables from travelling to a server for a join."""
    memory_limit: int
    """Bytes for local work, beyond which it spills or fails. The default is half of what the process can get."""


class InsertOptions(StatementOptions, TextOptions, total=False):
    create: bool
    """Create the table from the data's columns, unless it exists."""
    engine: str
    order_by: str
    """The new table's sorting key, in ClickHouse's SQL."""
    partition_by: str
    column_types: Mapping[str, str]
    """ClickHouse's types for columns of the new table, instead of inferred ones."""
    on_cluster: str
    atomic: bool
    """Show no row until all have arrived."""
    replace: Replace
    """As `atomic`, and replace the partitions that the data has rows for, or the whole table."""
    replace_where: str
    """As `atomic`, and replace just the rows that meet this condition, in ClickHouse's SQL. The data has to meet it."""
    deduplication_token: str
    truncate_time: bool
    """Drop the fractions of a second that a column cannot hold."""
    null_as_default: bool
    """Store a column's default for a NULL that it cannot hold."""
    skip_unknown_columns: bool
    add_columns: bool
    """Add the data's columns that the table lacks."""
    rejects: Path
    """Add the rows that do not fit to this file of JSON Lines, and load the rest."""
    max_rejects: int
    """Fail once more rows than this are rejected."""
    cast: bool | Sequence[str]
    """Allow conversions that can lose something, such as Float64 to Float32: in all columns, or in these."""
    query_id: str
    jobs: int
    """How many files are loaded at once."""


class ExportOptions(TypedDict, total=False):
    format: str
    """Instead of the extension's: parquet, arrow, feather, native, csv, tsv or jsonl."""
    file_size: int
    """Split into numbered files of about this many bytes."""
    partition_by: Sequence[str]
    """Write a Hive-style folder by these columns. Partitions that hold files are refused."""
    replace: Literal["partitions"]
    """Remove the earlier files of the partitions that there are rows for."""
    append: bool
    """Add files to partitions, and keep those that are there."""
    header: bool
    spreadsheet_safe: bool
    """Put an apostrophe before text in a CSV that a spreadsheet would run as a formula."""


class CopyOptions(Watched, total=False):
    to_table: str
    create: bool
    """Create the target with the source's definition, unless it exists."""
    engine: str
    """The new table's engine, in the place of the source's."""
    on_cluster: str
    where: str
    """Copy only the rows that meet this condition, in ClickHouse's SQL."""
    replace: Replace
    replace_where: str
    """Replace just the rows that meet this condition. Without `where`, it chooses the source's rows too."""
    skip_existing: bool
    """Skip the partitions that have as many rows in the target, without comparing them."""
    append: bool
    """Add the rows whatever the target has."""
    jobs: int
