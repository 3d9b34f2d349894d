"""A real ClickHouse for a first try and for tests."""

import contextlib
from collections.abc import Iterator

from . import _native
from ._waiting import wait


@contextlib.contextmanager
def local_server(release: str | None = None, *, config: str = "") -> Iterator[str]:
    """Runs a ClickHouse on loopback and gives its URL. The server and its data go when the block or the process ends.

    It needs Linux or macOS, and `python3` with pip on the PATH. The first start of a release installs ClickHouse's
    own package under `~/.cache/arrowhouse`.

    Args:
        release: `"24.8"`, `"25.8"` or a version of `chdb-core`. The default is the newest that is tested.
        config: XML elements for the server's `config.xml`.
    """
    server = wait(_native.start_server(release, config))
    try:
        yield server.url
    finally:
        server.stop()
