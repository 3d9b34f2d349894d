//! Columns of awkward values, in groups that can be compared, with awkward literals for each group.

pub struct Group {
    /// The name, the ClickHouse type, and an array of its values in ClickHouse's SQL.
    pub columns: &'static [(&'static str, &'static str, &'static str)],
    /// In DataFusion's SQL, separated by ` | `.
    pub literals: &'static str,
    pub patterns: &'static str,
}

pub const INTEGERS: Group = Group {
    columns: &[
        ("i8", "Int8", "[-128, -1, 0, 1, 7, 127]"),
        ("u8", "LowCardinality(Nullable(UInt8))", "[0, 1, 7, 255, NULL]"),
        ("i32", "Nullable(Int32)", "[-2147483648, -7, 0, 7, 16777217, 2147483647, NULL]"),
        ("i64", "Int64", "['-9223372036854775808', '-1', '0', '9007199254740993', '9223372036854775807']"),
        ("u64", "SimpleAggregateFunction(max, UInt64)", "[0, 7, 9223372036854775808, 18446744073709551615]"),
        ("i128", "Int128", "['-170141183460469231731687303715884105728', '-1', '7', '18446744073709551615']"),
        ("u128", "Nullable(UInt128)", "['0', '7', '340282366920938463463374607431768211455', NULL]"),
    ],
    literals: "0 | 1 | -1 | 7 | 127 | 128 | -129 | 255 | 256 | 6.5 | 7.0 | -0.0 | 9007199254740992.0 | 1e30 \
        | 9223372036854775807 | 18446744073709551615 | CAST(16777216 AS FLOAT) | CAST('NaN' AS DOUBLE) \
        | CAST('6.99' AS DECIMAL(9,2)) | CAST('340282366920938463463374607431768211455' AS DECIMAL(39,0)) | NULL",
    patterns: "",
};

pub const FLOATS: Group = Group {
    columns: &[
        ("f64", "Float64", "[nan, -nan, 0., -0., inf, -inf, 1.5, -2.5, 0.1, reinterpretAsFloat64(1), 7]"),
        ("f32", "Nullable(Float32)", "[nan, -nan, 0., -0., inf, 0.1, 1.5, 16777216, NULL]"),
        ("bf", "BFloat16", "[nan, -0., 1.5, -2.5, 7]"),
        ("n", "Int64", "[0, 7, 16777217]"),
    ],
    literals: "0.0 | -0.0 | 1.5 | -2.5 | 0.1 | 7 | 16777217 | 5e-324 | CAST(0.1 AS FLOAT) | CAST('NaN' AS DOUBLE) \
        | -CAST('NaN' AS DOUBLE) | CAST('NaN' AS FLOAT) | CAST('inf' AS DOUBLE) | CAST('-inf' AS DOUBLE) | NULL",
    patterns: "",
};

pub const DECIMALS: Group = Group {
    columns: &[
        ("d9", "Decimal(9, 2)", "['1.10', '9999999.99', '-9999999.99', '-2.55', '0.29', '0', '3']"),
        ("d18", "Nullable(Decimal(18, 4))", "['1.1', '99999999999999.9999', '-0.0007', '3', NULL]"),
        ("d38", "Decimal(38, 10)", "['12345678901234567890.0123456789', '0.0000000001', '-2.55']"),
        ("d50", "Decimal(50, 20)", "['1.1', '-0.00000000000000000001', '123456789012345678901234567890']"),
        ("n", "Int32", "[0, 3, -2147483648]"),
    ],
    literals: "0 | 3 | 0.29 | 1.1 | 1.101 | -2.55 | -0.0007 | 9999999.99 | 10000000 | CAST('1.101' AS DECIMAL(9,3)) \
        | CAST('2.000000001' AS DECIMAL(18,9)) | CAST('12345678901234567890.0123456789' AS DECIMAL(38,10)) | NULL",
    patterns: "",
};

pub const TIMES: Group = Group {
    columns: &[
        ("d", "Date", "['1970-01-01', '2149-06-06', '2024-01-07', '2024-11-03']"),
        ("d32", "Nullable(Date32)", "['1900-01-01', '1969-12-31', '2024-01-07', '2200-01-01', NULL]"),
        ("dt", "DateTime('UTC')", "[0, 5, 4294967295, 1704628800, 1704585600]"),
        ("ny", "Nullable(DateTime('America/New_York'))", "[0, 1730611800, 1730615400, 1704628800, NULL]"),
        ("t1", "DateTime64(1, 'UTC')", "['1969-12-31 23:59:59.5', '2024-01-07 12:00:00.1', '1900-01-01 00:00:00']"),
        ("t9", "DateTime64(9, 'UTC')", "['1969-12-31 23:59:59.999999999', '2024-01-07 12:00:00.123456789']"),
    ],
    literals: "DATE '1960-01-01' | DATE '1970-01-01' | DATE '2024-01-07' | DATE '2200-01-01' | DATE '9999-12-31' \
        | DATE '0001-01-01' | TIMESTAMP '1900-01-01 00:00:00' | TIMESTAMP '1969-12-31 23:59:59.5' \
        | TIMESTAMP '1970-01-01 00:00:05' | TIMESTAMP '2024-01-07 00:00:01' | TIMESTAMP '2024-01-07 12:00:00.15' \
        | TIMESTAMP '2024-01-07 12:00:00.123456789' | '2024-11-03T05:30:00Z' | '2024-11-03T01:30:00-05:00' | NULL",
    patterns: "",
};

pub const TEXTS: Group = Group {
    columns: &[
        (
            "s",
            "String",
            r"['', 'abc', 'ABC', 'héllo', 'a%c', 'a_c', 'a\\c', 'a\nc', 'it\'s', 'a\0b', 'K', 'ſ', 'ΟΔΟΣ', 'a\\', '😀',
               '{x:String}', 'abc\n', 'a.c', 'apple']",
        ),
        ("lc", "LowCardinality(Nullable(String))", "['', 'abc', 'k', 'apple', NULL]"),
        ("e", "Enum8('zebra' = 1, 'apple' = 2, 'it\\'s' = 3, '2' = 4)", r"['zebra', 'apple', 'it\'s', '2']"),
        ("fs", "Nullable(FixedString(3))", r"['abc', 'ab', '', 'a\0b', NULL]"),
    ],
    literals: r"'' | 'abc' | 'ab' | 'apple' | 'mango' | '1' | '2' | 'it''s' | 'a\c' | 'a\' | '{x:String}' | 'é' | '😀'
        | ('a' || chr(0) || 'b') | ('ab' || chr(0)) | NULL",
    patterns: r"'_' | 'a_c' | '%b_' | 'a\%c' | 'a\_%' | 'a\\%' | 'a\c' | 'a\' | '%\' | 'a.%' | 'a%' | '%' | 'ab%' | ''
        | '%k%' | '%s%' | '%ς' | 'HÉLLO' | '%{x%' | 'a%c' | ('a' || chr(0) || '_') | ('%' || chr(0) || '%') | 'abc%c'",
};

pub const ADDRESSES: Group = Group {
    columns: &[
        ("u", "UUID", "['00000000-0000-0000-ffff-ffffffffffff', 'aaaaaaaa-0000-0000-8000-000000000000']"),
        ("ip4", "Nullable(IPv4)", "['9.0.0.1', '10.0.0.1', '0.0.0.0', NULL]"),
        ("ip6", "IPv6", "['::1', '2001:db8::1', '::ffff:1.2.3.4', '::1.2.3.4', '::']"),
        ("i256", "Int256", "['-1', '9', '10', '0']"),
        ("u256", "UInt256", "['9', '115792089237316195423570985008687907853269984665640564039457584007913129639935']"),
    ],
    literals: "'aaaaaaaa-0000-0000-8000-000000000000' | 'AAAAAAAA-0000-0000-8000-000000000000' | 'nope' | '9.0.0.1' \
        | '10.0.0.1' | '::1' | '0:0:0:0:0:0:0:1' | '::ffff:1.2.3.4' | '::1.2.3.4' | '::102:304' | '-1' | '9' | '09' \
        | '115792089237316195423570985008687907853269984665640564039457584007913129639935' | '' | NULL",
    patterns: "'%1' | 'aaaa%' | 'AAAA%' | '_.%' | '-%'",
};

pub const BOOLEANS: Group = Group {
    columns: &[("b", "Bool", "[true, false]"), ("nb", "Nullable(Bool)", "[true, false, NULL]")],
    literals: "true | false | NULL",
    patterns: "",
};
