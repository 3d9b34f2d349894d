"""The servers that the tests of the Python package and of the ADBC driver share."""

import contextlib
import uuid

import pytest

import arrowhouse


@pytest.fixture(scope="session")
def server_of():
    """The URL of a release's server, which starts when it is first asked for. `None` is the newest."""
    urls = {}
    with contextlib.ExitStack() as servers:

        def url(release):
            if release not in urls:
                urls[release] = servers.enter_context(arrowhouse.local_server(release))
            return urls[release]

        yield url


@pytest.fixture
def database_on(server_of):
    """The URL of a new database on a release's server, which is dropped after the test."""
    with contextlib.ExitStack() as stack:

        def create(release):
            server, name = server_of(release), f"test_{uuid.uuid4().hex}"
            admin = stack.enter_context(arrowhouse.connect(server))
            admin.execute(f"CREATE DATABASE {name}")
            stack.callback(admin.execute, f"DROP DATABASE {name}")
            return f"{server}/{name}"

        yield create


@pytest.fixture(params=[None, "25.8", "24.8"], ids=lambda release: release or "newest")
def each_url(request, database_on):
    """A database of the test's own, on each release in turn."""
    return database_on(request.param)
