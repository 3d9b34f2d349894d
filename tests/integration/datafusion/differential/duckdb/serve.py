"""Runs each line of JSON on stdin in DuckDB, and answers it with a line."""

import faulthandler
import json
import sys

import duckdb

connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def cell(column, kind):
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"epoch_us({column}) || ' ' || epoch_us(CAST({column} AS TIMESTAMP))"
    return f"epoch_us({column})" if kind.startswith("TIMESTAMP") else column


def answer(request):
    connection.execute(request["before"])
    result = connection.sql(request["query"])
    types = [str(kind) for kind in result.types]
    cells = [cell(f"#{at}", kind) for at, kind in enumerate(types, 1)]
    rows = result.project(", ".join(f"CAST({sql} AS VARCHAR)" for sql in cells)).fetchall()
    return {"types": types, "rows": rows}


for line in sys.stdin:
    faulthandler.dump_traceback_later(60, exit=True)
    try:
        reply = answer(json.loads(line))
    except duckdb.Error as error:
        reply = {"error": str(error)}
    faulthandler.cancel_dump_traceback_later()
    print(json.dumps(reply), flush=True)
