"""Runs each line of JSON on stdin in DuckDB, and answers it with a line."""

import json
import sys

import duckdb

connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def answer(request):
    connection.execute(request["before"])
    result = connection.sql(request["query"])
    types = [str(kind) for kind in result.types]
    cells = [f"epoch_us(#{at})" if "TIMESTAMP" in kind else f"#{at}" for at, kind in enumerate(types, 1)]
    rows = result.project(", ".join(f"CAST({cell} AS VARCHAR)" for cell in cells)).fetchall()
    return {"types": types, "rows": rows}


for line in sys.stdin:
    try:
        reply = answer(json.loads(line))
    except duckdb.Error as error:
        reply = {"error": str(error)}
    print(json.dumps(reply), flush=True)
