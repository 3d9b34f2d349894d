//! Expressions over awkward values. Each list is in DataFusion's SQL, separated by semicolons.

pub struct Cases {
    /// The name, the ClickHouse type, and an array of its values in ClickHouse's SQL.
    pub columns: &'static [(&'static str, &'static str, &'static str)],
    pub pushed: &'static str,
    pub local: &'static str,
    /// An error with and without pushdown.
    pub failing: &'static str,
}

pub const INTEGERS: Cases = Cases {
    columns: &[
        ("i64", "Int64", "['-9223372036854775808', '-7', '0', '9007199254740993', '9223372036854775807']"),
        ("i8", "Int8", "[-128, -1, 0, 1, 7, 127]"),
        ("u8", "LowCardinality(Nullable(UInt8))", "[0, 1, 7, 255, NULL]"),
        ("i32", "Nullable(Int32)", "[-2147483648, -7, 0, 7, 16777217, 2147483647, NULL]"),
        ("u64", "UInt64", "[1, 7, 9223372036854775808, 18446744073709551615]"),
        ("i128", "Int128", "['-170141183460469231731687303715884105728', '-1', '7']"),
        ("b", "Nullable(Bool)", "[true, false, NULL]"),
    ],
    pushed: "i64 + 1; 5 - i64; i64 * 3; -i64; -i8; i8 * i8; i32 + i32; u8 - u8 - u8; u64 + 1; u64 * u64; i128 + i8; i64 / 7;
        i64 / -2; i64 % 4; i64 % -3; u64 / (u64 - u64 + u64); i64 % nullif(i8, 0); nullif(i8, 0) / nullif(i32, 0);
        nullif(i32, 0) / i32; CASE WHEN u8 <> 0 THEN i32 / u8 ELSE -1 END; i32 & u8; i64 | 5; i32 ^ i8; i64 << 3; i64 >> 62;
        abs(nullif(i8, CAST(-128 AS TINYINT))); CAST(i64 AS DOUBLE); CAST(u64 AS FLOAT); CAST(i64 AS VARCHAR); CAST(i32 AS BOOLEAN);
        TRY_CAST(i64 AS INT); TRY_CAST(i8 AS INT UNSIGNED); TRY_CAST(u64 AS BIGINT); TRY_CAST(i128 AS INT);
        TRY_CAST(i32 AS DECIMAL(9, 2)); CAST(b AS INT); CAST(b AS VARCHAR); CAST(id > 3 AS VARCHAR);
        CASE WHEN i64 BETWEEN -9 AND 9 THEN CAST(i64 AS TINYINT) END; CASE i32 WHEN 0 THEN 'a' WHEN 7 THEN NULL ELSE 'c' END;
        CASE WHEN b THEN i8 WHEN NOT b THEN i64 END; CASE WHEN i8 > 0 THEN b ELSE i32 > 0 END; coalesce(u8, i32, -1);
        greatest(i32, u8); least(i32, i8, 3); greatest(u64, i64); i8 > 0; i32 > u8; i32 IN (0, 7, 8, 9, NULL);
        u8 NOT IN (1, 7, 8, 9); b IS NOT TRUE; b AND i8 > 0; (i32 > 0) = b; i32 IS DISTINCT FROM u8; i8 + i8 IN (0, 2, 14, -2);
        greatest(b, i8 > 0); least(b, true); 7 IN (i8, i32, 1, 2); 42; true; CAST(NULL AS INT)",
    local: "i64 << i8; i32 / -1",
    failing: "i64 / i8; i32 % u8; abs(i64); CAST(i64 AS INT); CAST(i32 AS TINYINT); CAST(i8 AS INT UNSIGNED)",
};

pub const FLOATS: Cases = Cases {
    columns: &[
        (
            "f",
            "Float64",
            "[nan, -nan, 0., -0., inf, -inf, 0.5, -2.5, 0.1, reinterpretAsFloat64(1), 0.49999999999999994, 4503599627370497., 1.005, -0.3,
              9223372036854775808., -9223372036854775808., 1e22, 1e300]",
        ),
        ("g", "Nullable(Float32)", "[0., -0., 0.1, 1.5, 2.5, -0.7, 16777216, 3e38, NULL]"),
        ("n", "Int64", "[0, 7, 16777217, -9007199254740993]"),
    ],
    pushed: "f + 0.1; f - g; f * -1.0; 1.0 / f; f / n; g * g; g / g; g + CAST(1 AS FLOAT); -f; -g; abs(f); abs(g); floor(f); ceil(g);
        round(f); round(f, 2); round(g); round(g, 1); round(f, -1); trunc(f); trunc(g, 1); signum(f); signum(g); sqrt(abs(f));
        sqrt(abs(g)); isnan(f); iszero(f); CAST(f AS FLOAT); CAST(g AS DOUBLE); TRY_CAST(f AS BIGINT); TRY_CAST(g AS INT);
        TRY_CAST(f AS BIGINT UNSIGNED); TRY_CAST(f AS DECIMAL(9, 2)); TRY_CAST(f AS DECIMAL(38, 15));
        TRY_CAST(g AS DECIMAL(18, 0)); f > g; f * 2.0 = f; coalesce(g, f); CASE WHEN n = 0 THEN -0.0 ELSE 0.0 END;
        trunc(g); nullif(f, 0.0); 0.1; CAST(0.1 AS FLOAT); greatest(f, 1.0); least(f, -f, g); greatest(g, -g); nullif(f, -f);
        nullif(g, f); CASE WHEN n = 0 THEN CAST('NaN' AS DOUBLE) ELSE -CAST('NaN' AS DOUBLE) END > f;
        CASE f WHEN g THEN 1 END",
    local: "g % 0.7; tanh(f); CAST(f AS VARCHAR)",
    failing: "CAST(f AS INT); CAST(g AS DECIMAL(9, 2)); sqrt(g)",
};

pub const DECIMALS: Cases = Cases {
    columns: &[
        ("a", "Decimal(9, 2)", "['1.10', '9999999.99', '-9999999.99', '-2.55', '0.29', '2.50', '-0.5', '3']"),
        ("b", "Nullable(Decimal(18, 4))", "['1.1', '99999999999999.9999', '-0.0007', '0', '3', NULL]"),
        (
            "c",
            "Decimal(38, 10)",
            "['12345678901234567890.0123456789', '0.0000000001', '-2.55', '1844674407.3709553665',
              '-123456789012345678901234.5']",
        ),
        ("w", "Decimal(50, 20)", "['1.1', '-0.00000000000000000001', '12345678901234567890123456789']"),
        ("n", "Int32", "[1, 3, -2147483648]"),
    ],
    pushed: "a + b; a - c; c + c; w + a; a * a; b * b; a * (1 - a) * (1 + a); CAST(b AS DECIMAL(40, 4)) * a; a * n; b / a; a / 3; c / n; w / a;
        a / c; a / nullif(b, 0); nullif(b, 0) / b; b % a; c % 7; -a; -c; abs(b); round(a); round(a, 1); round(c, 3); round(b, -2);
        trunc(a, 1); floor(c); ceil(c); CAST(a AS INT); TRY_CAST(b AS SMALLINT); TRY_CAST(a AS INT UNSIGNED);
        CAST(a AS DECIMAL(9, 1)); TRY_CAST(a AS DECIMAL(8, 1)); TRY_CAST(c AS DECIMAL(12, 3)); CAST(b AS DECIMAL(60, 30));
        TRY_CAST(w AS DECIMAL(9, 0)); CAST(n AS DECIMAL(20, 2)); CAST(b AS DOUBLE); CAST(c AS DOUBLE); CAST(a * b AS DOUBLE);
        CAST(a AS FLOAT); 0.2 * a; CAST(a AS VARCHAR); CAST(c AS VARCHAR); CASE WHEN n > 1 THEN a * b ELSE 0 END;
        coalesce(b, a); greatest(a, b); a * a > b; CAST(a AS DOUBLE) < CAST(b AS DOUBLE); CAST('-0.05' AS DECIMAL(50, 3))",
    local: "CAST(w AS DOUBLE); w * a",
    failing: "c * c; a / b; CAST(b AS DECIMAL(9, 2)); CAST(c AS BIGINT)",
};

pub const TEXTS: Cases = Cases {
    columns: &[
        (
            "s",
            "String",
            r"['', 'abc', 'ABC', 'héllo', 'straße', 'İstanbul', 'ΟΔΟΣ ΟΔΟΣ', ' pad  ', '\tpad\t', 'a\0b', 'it\'s', 'a\\',
               '😀', 'é', 'a,b,,c', 'aaa', '日本語']",
        ),
        ("lc", "LowCardinality(Nullable(String))", "['', 'a', 'l', 'é', NULL]"),
        ("e", "Enum8('zebra' = 1, 'apple' = 2)", "['zebra', 'apple']"),
        ("fs", "Nullable(FixedString(3))", r"['abc', 'ab', '', NULL]"),
        ("u", "UUID", "['00000000-0000-0000-ffff-ffffffffffff', 'aaaaaaaa-0000-0000-8000-000000000000']"),
    ],
    pushed: r"length(s); length(lc); length(CAST(fs AS VARCHAR)); octet_length(s); bit_length(s); upper(s); lower(s); upper(e);
        ascii(s); ascii(lc); reverse(s); md5(s); substr(s, 2); substr(s, -3); substr(s, 2, 2); substr(s, 0, 2); substr(s, -5, 2); substr(s, 9, 3);
        substr(u, 1, 8); left(s, 2); left(s, -1); left(s, 0); right(s, 2); right(s, -2); right(s, 0); right(s, 9); trim(s);
        ltrim(s); rtrim(s); btrim(s, 'ac '); rtrim(s, '\'); lpad(s, 6, '*é'); rpad(s, 4); lpad(s, 0); repeat(s, 2);
        replace(s, 'a', 'é'); replace(s, lc, '-'); strpos(s, 'l'); strpos(s, lc); starts_with(s, lc); ends_with(s, 'c');
        contains(s, lc); split_part(s, ',', 2); split_part(s, 'aa', 2); split_part(s, ',', -1); split_part(lc, 'a', 1);
        s || lc; e || '''?{x:String}'; concat(s, lc, e); concat(lc); concat_ws('-', lc, s, lc); nullif(s, 'abc');
        coalesce(lc, e); greatest(s, lc); CASE WHEN s > 'b' THEN e ELSE u END; CASE WHEN s = '' THEN fs ELSE X'FF' END;
        upper(s) LIKE 'A%'; substr(s, 1, 1) IN ('a', 'h', 'x', '😀'); CAST(fs AS VARCHAR); TRY_CAST(s AS INT);
        TRY_CAST(concat('-', id) AS TINYINT); TRY_CAST(concat('+0', id, lc) AS INT UNSIGNED); substr(s, CAST(id AS BIGINT) % 7 - 2);
        left(s, CAST(id AS BIGINT) % 7 - 3); right(s, CAST(id AS BIGINT) % 7 - 3); s LIKE lc; s LIKE concat('%', lc, '_%');
        s ~ '^.$'; s ~ '^a.b'; s !~ 'c$|\t'; s ~* 'straße|ΟΔΟσ'; lc ~ '[^a-k]'; s ~ '^\s'; regexp_like(s, 'B', 'i');
        regexp_replace(s, 'l+', 'L'); regexp_replace(s, '(a)(.)', '\2-\1', 'g'); 'a\';
        substring_index(s, 'a', 1); substring_index(s, 'a', -2); substring_index(s, 'é', -1); substring_index(s, 'aa', 2);
        substring_index(s, ' ', 0)",
    local: "btrim(s, '日é'); initcap(s)",
    failing: "substr(s, 1, -1)",
};

pub const TIMES: Cases = Cases {
    columns: &[
        ("d", "Date", "['1970-01-01', '2149-06-06', '2024-01-07', '2024-01-31', '2024-12-30', '2021-01-03']"),
        ("d32", "Nullable(Date32)", "['1900-01-01', '1969-12-31', '2024-02-29', '2299-12-31', NULL]"),
        ("dt", "DateTime('UTC')", "[0, 5, 4294967295, 1704628800, 1706745599]"),
        ("t1", "DateTime64(1, 'UTC')", "['1969-12-31 23:59:59.5', '2024-08-07 12:34:56.1', '1900-01-01 00:00:00']"),
        ("t9", "Nullable(DateTime64(9, 'UTC'))", "['1969-12-31 23:59:59.999999999', '2262-01-07 12:00:00.123456789', NULL]"),
    ],
    pushed: "date_part('year', d); date_part('year', d32); date_part('isoyear', d32); date_part('quarter', dt); date_part('month', t1);
        date_part('week', d); date_part('week', d32); date_part('day', t9); date_part('doy', d32); date_part('day', d32);
        date_part('dow', d);
        date_part('isodow', t1); date_part('hour', t1); date_part('hour', d); date_part('minute', dt); date_part('second', t9);
        date_part('millisecond', t1); date_part('microsecond', t9); date_part('nanosecond', t9); date_part('epoch', t1);
        date_part('epoch', d32); EXTRACT(YEAR FROM d32 + INTERVAL '200000 days'); date_trunc('year', dt);
        date_trunc('quarter', t1); date_trunc('month', t9); date_trunc('week', dt); date_trunc('day', t1); date_trunc('hour', t9);
        date_trunc('minute', dt); date_trunc('second', t1); date_trunc('millisecond', t9); date_trunc('microsecond', dt);
        date_trunc('month', d); date_bin(INTERVAL '15 minutes', dt); date_bin(INTERVAL '7 days', t1, TIMESTAMP '2001-01-01 03:00:00');
        d + INTERVAL '1 month'; d - INTERVAL '2 years 3 days'; d32 - INTERVAL '1 day'; dt + INTERVAL '1 month 2 hours';
        t1 - INTERVAL '1 day 0.25 seconds'; t9 + INTERVAL '1 hour'; d32 - d; CAST(t1 AS DATE); CAST(dt AS DATE);
        CAST(d AS TIMESTAMP); TRY_CAST(d32 AS TIMESTAMP); CAST(t1 AS TIMESTAMP); CAST(t1 AS BIGINT); CAST(d32 AS INT);
        CAST(d AS VARCHAR); arrow_cast(t9, 'Timestamp(Second, None)'); to_unixtime(t1); to_unixtime(d); from_unixtime(id - 9);
        coalesce(d32, d); greatest(dt, t1); CASE WHEN id > 80 THEN d ELSE DATE '9999-12-31' END; DATE '0001-01-01';
        TIMESTAMP '1800-01-01 00:00:00.5'; to_char(d, '%Y'); to_char(t1, '%Y-%m-%d %H:%M:%S'); to_char(d32, '%d/%m/%y %j %a %b');
        CAST(dt AS VARCHAR); CAST(t9 AS VARCHAR); CAST(t1 AS VARCHAR); dt - dt; date_bin(INTERVAL '2 months', dt);
        make_date(2000 + id, id % 12 + 1, id % 28 + 1); d32 + INTERVAL '1 month'; d32 - INTERVAL '1 year 1 day';
        d + INTERVAL '500 years 1 month'; t1 - INTERVAL '13 months'; t9 - INTERVAL '11 months 1 hour';
        date_part('epoch', t9 - CAST(dt AS TIMESTAMP)); date_part('epoch', CASE WHEN id > 3 THEN t1 - dt END); to_date(dt); to_date(t9); to_timestamp(id)",
    local: "dt + INTERVAL '4000 years'",
    failing: "CAST(d32 AS TIMESTAMP); t9 + INTERVAL '365 days'; t9 + INTERVAL '1 year'",
};

pub const ZONES: Cases = Cases {
    columns: &[
        ("ny", "DateTime('America/New_York')", "[0, 1730611800, 1730615400, 1710053999, 1710054000, 4120000000, 4294967295]"),
        // Its clocks skip and repeat midnight.
        ("hav", "Nullable(DateTime('America/Havana'))", "[1730608200, 1730611800, 1730660000, 1710046800, 1710090000, NULL]"),
        // Its clocks change by half an hour.
        ("howe", "DateTime64(3, 'Australia/Lord_Howe')", "[1712414700.5, 1712416500., 1728142500., -2000000000.5]"),
        ("fixed", "DateTime('Fixed/UTC+05:45:00')", "[0, 1704651300, 1704651299]"),
    ],
    pushed: "date_part('hour', ny); date_part('day', hav); date_part('year', ny); date_part('minute', howe); date_part('dow', fixed);
        date_trunc('hour', ny); date_trunc('day', ny); date_trunc('month', ny); date_trunc('year', ny); date_trunc('hour', hav);
        date_trunc('day', hav); date_trunc('week', hav); date_trunc('minute', howe); date_trunc('hour', howe);
        date_trunc('quarter', howe); date_trunc('hour', fixed); date_trunc('day', fixed); CAST(ny AS DATE); CAST(howe AS DATE);
        CAST(ny AS TIMESTAMP); ny + INTERVAL '24 hours'; fixed + INTERVAL '1 month'; date_bin(INTERVAL '1 day', ny);
        date_part('hour', ny AT TIME ZONE 'Asia/Kathmandu'); to_local_time(ny); to_char(hav, '%F %H:%M'); to_date(howe)",
    local: "howe + INTERVAL '2 days'; CAST(howe AS VARCHAR)",
    failing: "",
};

pub const NESTED: Cases = Cases {
    columns: &[
        ("n", "Nullable(Int64)", "[-2147483648, -3, -1, 0, 1, 2, 7, NULL]"),
        ("a", "Array(Nullable(Int64))", "[[], [0], [7, NULL, 1], [NULL]]"),
        ("s", "Array(LowCardinality(String))", "[[], [''], ['x', 'é']]"),
        ("aa", "Array(Array(UInt8))", "[[], [[]], [[1, 2], [3]]]"),
        ("m", "Map(String, Int32)", "[map(), map('k', 0), map('j', 1, 'k', 2, 'k', 3)]"),
        ("lm", "Map(LowCardinality(String), UUID)", "[map(), map('k', 'aaaaaaaa-0000-0000-8000-000000000000')]"),
        ("p", "Tuple(x Int32, `y z` Nullable(String), q Tuple(d Date, l Array(Int8)))", "[(5, 'p', (1, [1])), (6, NULL, (2, []))]"),
    ],
    pushed: "a[1]; a[0]; a[-1]; a[4]; a[n]; s[2]; upper(s[1]); array_length(a); array_length(aa); cardinality(s); cardinality(m); empty(a);
        array_has(a, 7); array_has(a, n); array_has(s, 'é'); m['k']; m['none']; lm['k']; map_keys(m); map_values(m); map_keys(lm);
        p['x']; p['y z']; p['q']; p['q']['d']; p['q']['l'][1]; p['x'] + m['k']; m['k'] IS NULL;
        array_has_any(a, [0, 5]); array_has_all(a, [0]); array_has_any(map_values(m), [1, NULL]); array_has(map_values(m), 0);
        array_has(map_values(m), 4294967296); array_has_all(map_values(m), a); array_has_any(s, ['', NULL])",
    local: "aa[1]; cardinality(aa); array_sort(a)",
    failing: "",
};
