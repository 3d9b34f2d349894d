"""Finding the driver, and calling it from C."""

import os
import shutil
import subprocess
from pathlib import Path

import adbc_driver_manager
import pytest
from adbc_driver_manager import dbapi

HERE = Path(__file__).parent
# The Python package has the headers and the source of the C driver manager.
MANAGER = Path(adbc_driver_manager.__file__).parent


@pytest.fixture
def installer(library):
    path = Path(library).with_name("arrowhouse-adbc")
    assert path.exists(), "build the driver with `--bin arrowhouse-adbc` too"
    return path


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    sources = MANAGER.glob("adbc_driver_manager*.cc")
    manager = ["c++", "-std=c++20", "-shared", "-fPIC", "-DADBC_DEFINE_COMMON_ENTRYPOINTS", "-I", MANAGER, *sources]
    subprocess.run([*manager, "-o", folder / "libadbc_driver_manager.so"], check=True)
    example = ["cc", HERE.parent / "examples/query.c", "-Wall", "-Werror", "-I", MANAGER, "-o", folder / "query"]
    subprocess.run([*example, "-L", folder, "-ladbc_driver_manager", f"-Wl,-rpath,{folder}"], check=True)
    return folder / "query"


def test_by_its_manifest_and_by_the_scheme(url, installer, library, tmp_path, monkeypatch):
    odd = tmp_path / 'a "b\\' / Path(library).name
    odd.parent.mkdir()
    shutil.copy(library, odd)
    subprocess.run([installer, "install", "--library", odd.name, "--to", tmp_path], cwd=odd.parent, check=True)
    monkeypatch.setenv("ADBC_DRIVER_PATH", str(tmp_path))
    for arguments in [{"driver": "arrowhouse", "uri": url}, {"uri": url.replace("clickhouse://", "arrowhouse://")}]:
        with dbapi.connect(**arguments, autocommit=True) as connection:
            assert connection.adbc_get_info()["driver_name"] == "arrowhouse"
            assert url.endswith(connection.adbc_current_db_schema)


def test_the_installer_says_what_is_wrong(installer, tmp_path):
    missing = subprocess.run([installer, "install", "--library", tmp_path / "none"], capture_output=True, text=True)
    assert missing.returncode == 1 and "none" in missing.stderr
    assert subprocess.run([installer, "install", "--to"], capture_output=True).returncode == 2


def test_a_c_program_that_links_only_the_driver_manager(url, program, installer, tmp_path):
    home = {**os.environ, "HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path / "config")}
    subprocess.run([installer, "install"], env=home, check=True)

    def run(sql):
        return subprocess.run([program, "arrowhouse", url, sql], env=home, capture_output=True, text=True)

    assert run("SELECT number * 7 FROM numbers(3)").stdout == "0\n7\n14\n"
    assert run("SELECT * FROM missing").stderr.startswith("status 3, code 60:")


def test_the_letter_of_the_header(url, library, tmp_path):
    subprocess.run(["cc", HERE / "contract.c", "-I", MANAGER, "-ldl", "-o", tmp_path / "contract"], check=True)
    subprocess.run([tmp_path / "contract", library, url], check=True)
