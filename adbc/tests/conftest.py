import contextlib
import os

import pytest
from adbc_driver_manager import dbapi


@pytest.fixture(scope="session")
def library():
    return os.environ["ARROWHOUSE_ADBC_LIBRARY"]


@pytest.fixture
def url(each_url):
    return each_url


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
