"""Random values of every type go out in each form and back in, and the server compares the two tables.

ARROWHOUSE_SEED chooses other values.
"""

import os

import pytest

import arrowhouse

SEED = int(os.environ.get("ARROWHOUSE_SEED", 1))
ROWS = 200
SETTINGS = {
    "allow_suspicious_low_cardinality_types": 1,
    "allow_suspicious_variant_types": 1,
    "allow_experimental_dynamic_type": 1,
    "allow_experimental_variant_type": 1,
}
FORMS = {
    "rows": arrowhouse.Result.rows,
    "dicts": arrowhouse.Result.dicts,
    "a generator": lambda result: iter(result.dicts()),
    "numpy": arrowhouse.Result.to_numpy,
    "pandas": arrowhouse.Result.to_pandas,
    "masked pandas": lambda result: result.to_pandas("numpy_nullable"),
    "pandas on Arrow": lambda result: result.to_pandas("pyarrow"),
    "polars": arrowhouse.Result.to_polars,
}
# The others have JSON text for a Variant or Dynamic.
WITH_OBJECTS = ["rows", "dicts", "a generator", "numpy", "pandas"]

SCALARS = [
    *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64, 128, 256)),
    *("Bool", "Float32", "Float64", "Decimal(9, 2)", "Decimal(18, 18)", "Decimal(38, 10)", "Decimal(76, 30)"),
    *("String", "FixedString(3)", "UUID", "IPv4", "IPv6", "Enum8('b' = -1, 'a' = 2)", "Enum16('x' = 1000, '' = 0)"),
    *("Date", "Date32", "DateTime", "DateTime('Europe/Berlin')", "DateTime64(1, 'Asia/Kathmandu')"),
    *("DateTime64(6, 'America/New_York')", "DateTime64(9, 'UTC')"),
]
GENERATED = [
    *SCALARS,
    *(f"Nullable({name})" for name in SCALARS),
    *(f"Array({name})" for name in SCALARS),
    *(f"Array(Nullable({name}))" for name in SCALARS),
    *("LowCardinality(String)", "LowCardinality(Nullable(String))", "LowCardinality(Date)"),
    *("Array(LowCardinality(Nullable(String)))", "Array(Array(Int16))", "Tuple(Int8, Nullable(String), Array(UUID))"),
    *("Tuple(a Date, b Tuple(c Float32, d Decimal(9, 1)))", "Array(Tuple(a UInt64, b Nullable(IPv4)))"),
    *("Map(String, Nullable(Int64))", "Map(UUID, Array(DateTime))", "Map(Date, Map(String, Float64))"),
]

# These are made of the random columns of SOURCES.
SOURCES = "n UInt32, i Int64, u UInt64, w Int128, f Float64, s String, d Date, id UUID, ip IPv6, a Array(Int64)"
FINITE = "ifNotFinite(f, 0.5)"


def one_of(kind, *values):
    cases = "".join(f"n % {len(values) + 1} = {at}, CAST({it} AS {kind}), " for at, it in enumerate(values))
    return kind, f"multiIf({cases}NULL)"


def document(kind):
    text = """{{"id":{0},"user":{{"name":{1},"big":{2} }},"k{3}":[1,2],"""
    text += '"half":{4}.5,"on":true,"day":"2026-01-0{5}","price":"{4}.25"}}'
    values = f"i, toJSONString('_' || s), bitOr(u, {2**63}), n % 3, n, 1 + n % 9"
    return kind, f"CAST(format('{text}', {values}) AS {kind})"


PLAIN_MEMBERS = ["i", "s", FINITE, "toBool(n % 2)", "toFloat64('nan')", "toFloat64('-inf')", "'7'", "'2026-01-01'"]
MADE = [
    ("Point", f"({FINITE}, n)"),
    ("Polygon", "[arrayMap(x -> (toFloat64(x % 1000), 0.5), a)]"),
    ("SimpleAggregateFunction(max, UInt64)", "u"),
    one_of("Variant(Bool, Float64, Int64, String)", *PLAIN_MEMBERS),
    one_of("Variant(Array(Int64), Date, IPv6, UUID, UInt64)", "a", "d", "ip", "id", "u"),
    one_of("Dynamic", *PLAIN_MEMBERS),
    ("Array(Dynamic)", f"[{one_of('Dynamic', *PLAIN_MEMBERS)[1]}]"),
]
MADE_SINCE_25_8 = [
    ("BFloat16", "toBFloat16(n)"),
    ("Time", "CAST(toInt32(i % 3600000) AS Time)"),
    ("Time64(6)", "CAST(toDecimal64(i % 3000000000000, 6) / 1000000 AS Time64(6))"),
    document("JSON"),
    document("JSON(id Int64, price Decimal(38, 10), user.name String)"),
]
MADE_SINCE_26_11 = [
    ("QBit(Float32, 2)", "[toFloat32(n), 0.5]"),
    ("Nullable(Tuple(a Int64, b String))", "if(n % 3 = 0, NULL, (i, s))"),
    ("Map(Array(UInt32), String)", "map([n], s, [n], 'again')"),
]
# JSON text cannot say that a value has one of these types.
MADE_FOR_OBJECTS = [
    one_of(
        "Dynamic", "d", "id", "ip", "w", "arrayPushBack(a, i)", "(i + 0, s || 'x')", "map(i, d)", "toDecimal128(i, 3)"
    ),
    one_of(
        "Variant(Array(Date), Array(Int64), Decimal(38, 3), Float64, String, UUID)",
        "[d]",
        "[i]",
        "f",
        "toDecimal128(i, 3)",
        "toString(id)",
        "id",
    ),
]


def fill(db, form):
    """The table `t`, and for each of its columns what shows its values and the types in them."""
    made = MADE + MADE_FOR_OBJECTS * (form in WITH_OBJECTS)
    made += MADE_SINCE_25_8 * (db.server_version >= (25, 8)) + MADE_SINCE_26_11 * (db.server_version >= (26, 11))
    kinds = GENERATED + [kind for kind, _ in made]
    random = [f"g{at} {kind}" for at, kind in enumerate(GENERATED)]
    values = [f"g{at}" for at in range(len(GENERATED))] + [value for _, value in made]
    columns = ", ".join(f"c{at} {kind}" for at, kind in enumerate(kinds))
    db.execute(f"CREATE TABLE t (row UInt64, {columns}) ENGINE = Memory")
    db.execute(
        f"INSERT INTO t SELECT rowNumberInAllBlocks(), {', '.join(values)} "
        f"FROM (SELECT * FROM generateRandom({{structure:String}}, {SEED}, 12, 4) LIMIT {ROWS})",
        {"structure": ", ".join([SOURCES, *random])},
    )
    return {kind + f" as c{at}": shown(f"c{at}", kind) for at, kind in enumerate(kinds)}


def shown(column, kind):
    if kind == "Array(Dynamic)":
        return f"toString(arrayMap(x -> (dynamicType(x), toString(x)), {column}))"
    types = {"Variant": "variantType", "Dynamic": "dynamicType", "JSON": "JSONAllPathsWithTypes"}
    function = types.get(kind.split("(")[0])
    return f"formatRow('TSV', {column}{f', {function}({column})' if function else ''})"


@pytest.mark.parametrize("form", FORMS)
def test_random_values_come_back_equal(each_url, form):
    with arrowhouse.connect(each_url, settings=SETTINGS) as pool, pool.session() as db:
        if db.server_version[:2] == (25, 8):
            db.execute("SET enable_time_time64_type = 1")
        texts = fill(db, form)
        db.execute("CREATE TABLE back AS t")
        assert db.insert("back", FORMS[form](db.query("SELECT * FROM t"))).rows == ROWS
        cells = f"arrayJoin(arrayZip({{names:Array(String)}}, [{', '.join(texts.values())}])) AS cell"
        both = " UNION ALL ".join(f"SELECT '{name}' AS name, row, {cells} FROM {name}" for name in ("t", "back"))
        sql = f"""SELECT cell.1, row, name, toValidUTF8(cell.2) FROM ({both})
                  QUALIFY count() OVER (PARTITION BY row, cell) != 2 ORDER BY 1, 2, 3 LIMIT 2 BY 1"""
        assert db.query(sql, {"names": list(texts)}).rows() == []
