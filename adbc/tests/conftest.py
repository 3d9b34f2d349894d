import contextlib
import os
import uuid

import pytest
from adbc_driver_manager import dbapi

import arrowhouse


@pytest.fixture(scope="session")
def library():
    return os.environ["ARROWHOUSE_ADBC_LIBRARY"]


@pytest.fixture(scope="session")
def servers():
    """The URL of a release's server, which starts when it is first asked for."""
    urls = {}
    with contextlib.ExitStack() as stack:

        def url(release):
            if release not in urls:
                urls[release] = stack.enter_context(arrowhouse.local_server(release))
            return urls[release]

        yield url


@pytest.fixture(params=[None, "25.8", "24.8"], ids=lambda release: release or "newest")
def url(request, servers, library):
    """A database of the test's own, on each release in turn."""
    server, name = servers(request.param), f"test_{uuid.uuid4().hex}"
    with dbapi.connect(library, server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}").close()
        yield f"{server}/{name}"
        admin.execute(f"DROP DATABASE {name}").close()


@pytest.fixture
def connect(library, url):
    """Opens a connection, which is closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda url=url, **options: stack.enter_context(dbapi.connect(library, url, autocommit=True, **options))


@pytest.fixture
def connection(connect):
    return connect()


@pytest.fixture
def cursor(connection):
    with connection.cursor() as cursor:
        yield cursor


@pytest.fixture
def rows(connection):
    def fetch(sql, parameters=None):
        with connection.cursor() as cursor:
            return cursor.execute(sql, parameters).fetchall()

    return fetch


@pytest.fixture
def fails():
    """Expects an error with this status, and with the server's code or none."""

    @contextlib.contextmanager
    def expect(status, code=None, match=None):
        with pytest.raises(dbapi.Error, match=match) as raised:
            yield
        assert (raised.value.status_code.name, raised.value.vendor_code) == (status, code), raised.value

    return expect
