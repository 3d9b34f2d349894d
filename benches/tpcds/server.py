"""A ClickHouse on loopback, started as the `local-server` feature starts it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

START_SECONDS = 120

CONFIG = """<clickhouse>
    <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port><users_config>users.xml</users_config>
</clickhouse>"""

USERS = """<clickhouse>
    <profiles><default/></profiles>
    <users><default><password/><profile>default</profile><networks><ip>127.0.0.1</ip></networks></default></users>
</clickhouse>"""

# The engine serves only while a statement runs, so the last one never ends. It exits when its stdin closes.
ENGINE = """
import os, sys, threading, chdb
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
statements = '''SYSTEM START LISTEN TCP; INSERT INTO FUNCTION file('ready', TSV) SELECT 1;
    SELECT sleepEachRow(1) FROM system.zeros SETTINGS max_block_size = 1 FORMAT Null'''
sys.exit(chdb._chdb.query(statements, 'TabSeparated', path=os.path.abspath('data')).error_message())
"""


@contextmanager
def local_server(folder: Path) -> Iterator[str]:
    """Gives the URL of a server that keeps its data in `folder`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (folder / "config.xml").write_text(CONFIG.format(port=port))
    (folder / "users.xml").write_text(USERS)
    environment = os.environ | {"TZ": "UTC", "AWS_EC2_METADATA_DISABLED": "true"}
    with subprocess.Popen([sys.executable, "-c", ENGINE], cwd=folder, env=environment, stdin=subprocess.PIPE) as engine:
        deadline = time.monotonic() + START_SECONDS
        while not (folder / "ready").exists():
            if engine.poll() is not None or time.monotonic() > deadline:
                sys.exit("the local server did not start")
            time.sleep(0.05)
        yield f"clickhouse://127.0.0.1:{port}"
