import contextlib
import time
import uuid

import pytest

import arrowhouse

RELEASES = {"newest": None, "25.8": "25.8", "24.8": "24.8"}


@pytest.fixture(scope="session")
def server_of():
    """The URL of a release's server, which starts when it is first asked for."""
    urls = {}
    with contextlib.ExitStack() as servers:

        def url(name):
            if name not in urls:
                urls[name] = servers.enter_context(arrowhouse.local_server(RELEASES[name]))
            return urls[name]

        yield url


@contextlib.contextmanager
def own_database(server):
    name = f"test_{uuid.uuid4().hex}"
    with arrowhouse.connect(server) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield f"{server}/{name}"
        admin.execute(f"DROP DATABASE {name}")


@pytest.fixture
def url(server_of):
    with own_database(server_of("newest")) as url:
        yield url


@pytest.fixture
def db(url):
    with arrowhouse.connect(url) as db:
        yield db


@pytest.fixture(params=RELEASES)
def each_db(request, server_of):
    """A client for each release in turn."""
    with own_database(server_of(request.param)) as url, arrowhouse.connect(url) as db:
        yield db


@pytest.fixture
def running(db):
    """Waits until a query does or does not run on the server."""

    def wait(query_id, expected):
        deadline = time.monotonic() + 30
        sql = "SELECT count() > 0 FROM system.processes WHERE query_id = {id:String}"
        while db.query(sql, {"id": query_id}).rows() != [(expected,)]:
            assert time.monotonic() < deadline, f"{query_id} running: {not expected}"
            time.sleep(0.02)

    return wait
