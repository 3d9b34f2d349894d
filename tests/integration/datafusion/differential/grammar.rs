//! The kinds of value, with the columns, literals and expressions that give each.
//!
//! Choices are separated by ` | `. In a form, `$` and a kind's letter stand for an expression of that kind, and with
//! the capital for a column. `$o` is the direction of a sort key, and `$r` keys in which no two rows tie. In an
//! aggregate, `#` is where FILTER goes.

/// A family of types whose members DataFusion can compare.
#[derive(Clone, Copy)]
pub struct Kind {
    pub letter: char,
    pub columns: &'static str,
    pub literals: &'static str,
    pub forms: &'static str,
    pub aggregates: &'static str,
}

/// Beside the edge values: columns that join, group and add up without overflow, and nested ones.
pub const MORE_COLUMNS: &[(&str, &str, &str)] = &[
    ("k", "Nullable(Int32)", "[0, 1, 2, 3, 7, -7, NULL]"),
    ("j", "UInt16", "[0, 1, 2, 7, 300]"),
    ("price", "Nullable(Decimal(15, 2))", "['0', '0.05', '1.10', '-2.55', '3', '999.99', NULL]"),
    ("day", "Date", "['2024-02-29', '2024-03-10', '2023-12-31', '2021-01-03', '1970-01-01']"),
    ("list", "Array(Nullable(Int32))", "[[], [1], [7, NULL, 2], [NULL], [0, 0]]"),
    ("nums", "Array(UInt8)", "[[], [0], [7, 1], [255, 2, 2]]"),
    ("words", "Array(String)", "[[], [''], ['abc', 'é'], ['apple']]"),
    ("dict", "Map(String, Int32)", "[map(), map('abc', 1), map('', 0, 'apple', 7)]"),
    ("pair", "Tuple(x Nullable(Int32), y String)", "[(1, 'abc'), (NULL, ''), (7, 'é')]"),
];

pub const INTEGER: Kind = Kind {
    letter: 'i',
    columns: "k | k | k | j | j | id | i8 | u8 | i32 | i64 | u64 | list[1] | list[-1] | dict['abc'] | pair['x'] \
        | cardinality(list) | array_length(words) | map_extract(dict, 'apple')[1] | cardinality(dict)",
    literals: "0 | 1 | 2 | 7 | -1 | 127 | 256 | 2147483647 | 9223372036854775807 | CAST(-128 AS TINYINT) \
        | CAST(NULL AS INT)",
    forms: "$i + $i | $i - $i | $i * $i | $i / 2 | $i % 3 | $i / nullif($i, 0) | - $i | abs($i) | $i & $i \
        | CAST($i AS BIGINT) | TRY_CAST($i AS SMALLINT) | CAST($b AS INT) | TRY_CAST($f AS INT) | CAST($n AS BIGINT) \
        | length($s) | octet_length($s) | strpos($s, $s) | ascii($s) | levenshtein($s, 'abc') \
        | date_part('year', $d) | date_part('month', $d) | date_part('dow', $d) | date_part('week', $d) \
        | TRY_CAST($s AS INT) | date_part('doy', $t) | date_part('hour', $t) | date_part('day', $t) | date_part('quarter', $t) \
        | $d - $d | to_unixtime($t) | array_max($l) | array_min($l) | $l[$i % 4] | array_length($w) \
        | TRY_CAST(concat('-', $i % 200) AS TINYINT)",
    aggregates: "count(*) | count($i) | count($s) | count(DISTINCT $i) | count(DISTINCT $s) | count(DISTINCT $f) \
        | sum($i) | sum(DISTINCT $i) | min($i) | max($i) | bit_or($i) | bit_and($i) | count(DISTINCT ($I, $S)) \
        | count(DISTINCT ($D, $N))",
};

pub const FLOAT: Kind = Kind {
    letter: 'f',
    columns: "f64 | f64 | f32 | bf",
    literals: "0.0 | -0.0 | 1.5 | 0.1 | 1e308 | CAST(0.1 AS FLOAT) | CAST('NaN' AS DOUBLE) | CAST('-inf' AS DOUBLE) \
        | CAST(NULL AS DOUBLE)",
    forms: "$f + $f | $f - $f | $f * $f | $f / $f | $f * $i | - $f | abs($f) | floor($f) | ceil($f) | round($f) \
        | sqrt(abs($f)) | CAST($i AS DOUBLE) | CAST($n AS DOUBLE) | CAST($f AS FLOAT) \
        | date_part('epoch', CASE WHEN $B THEN $t - $t END)",
    // A sum of arbitrary floats depends on the order of the rows, and so does a grouped minimum with NaN.
    // A variance is rounded, away from the fractions that small integers give.
    aggregates: "avg($i % 1000) | sum(CAST($i % 1000 AS DOUBLE) / 4) | max(CAST($i AS DOUBLE)) \
        | min(CAST($n AS DOUBLE)) | median($i % 1000) | median($f) | percentile_cont(0.3) WITHIN GROUP (ORDER BY $f) \
        | percentile_cont(0.95) WITHIN GROUP (ORDER BY $i DESC) | round(var_samp($i % 100)# + 0.00003, 3) \
        | round(var_pop($i % 100)# + 0.00003, 3) | round(stddev($i % 100)# + 0.00003, 3) \
        | round(stddev_pop($i % 100)# + 0.00003, 3)",
};

pub const DECIMAL: Kind = Kind {
    letter: 'n',
    columns: "price | price | price | d9 | d9 | d18 | d38 | d50 | i128",
    literals: "CAST('1.10' AS DECIMAL(9,2)) | CAST('-0.007' AS DECIMAL(5,3)) | CAST(3 AS DECIMAL(20,0)) \
        | CAST(NULL AS DECIMAL(9,2))",
    forms: "$n + $n | $n - $n | $n * $n | $n / nullif($n, 0) | $n * $i | 1 - $n | $n / 7 | $n % 2 | - $n | abs($n) \
        | round($n, 1) | floor($n) | CAST($n AS DECIMAL(38,1)) | TRY_CAST($n AS DECIMAL(6,3)) \
        | CAST($i AS DECIMAL(25,2))",
    aggregates: "sum($n) | avg($n) | min($n) | max($n) | sum(DISTINCT $n) | median($n)",
};

pub const TEXT: Kind = Kind {
    letter: 's',
    columns: "s | s | s | s | lc | lc | e | e | u | ip4 | ip6 | i256 | words[1] | pair['y']",
    literals: r"'' | 'abc' | 'a' | 'apple' | 'it''s' | 'a\' | '{x:String}' | 'é' | '😀' | CAST(NULL AS VARCHAR)",
    forms: "$s || $s | concat($s, $s) | concat_ws('-', $s, $s) | upper($s) | lower($s) | substr($s, 2) \
        | substr($s, 0, 3) | substr($s, 2, 1) | left($s, 2) | right($s, -1) | trim($s) | ltrim($s, 'a') | reverse($s) \
        | replace($s, 'a', $s) | repeat($s, 2) | lpad($s, 4, 'é') | split_part($s, 'b', 1) | md5($s) \
        | regexp_replace($s, '[a-c]+', '-', 'g') | to_char($d, '%Y-%m') | CAST($t AS VARCHAR) | left($s, $i % 4) \
        | CAST($i AS VARCHAR) | CAST($d AS VARCHAR) | CAST($n AS VARCHAR) | substr($s, $i % 5, 2) | right($s, $i % 4) \
        | regexp_replace($s, '(.)(p+)', '\\2\\1') | regexp_match($s, '(a.)(.*)')[2] | to_char($t, '%d %b %Y %H:%M:%S') \
        | array_to_string($w, ',') | array_to_string($l, '') | array_max($w) | $w[$i % 3]",
    aggregates: "min($s) | max($s)",
};

pub const DATE: Kind = Kind {
    letter: 'd',
    columns: "day | d | d32",
    literals: "DATE '1970-01-01' | DATE '2024-01-07' | DATE '1899-12-31' | DATE '2200-01-01' | CAST(NULL AS DATE)",
    forms: "CAST($t AS DATE) | $d + INTERVAL '1' DAY | $d - INTERVAL '1' MONTH | $d + INTERVAL '1' YEAR \
        | make_date(date_part('year', $d), date_part('month', $t), 1) | make_date(2000 + $i % 1000, 2, 28)",
    aggregates: "min($d) | max($d)",
};

pub const TIMESTAMP: Kind = Kind {
    letter: 't',
    columns: "dt | ny | ny | t1 | t9",
    literals: "TIMESTAMP '1969-12-31 23:59:59.5' | TIMESTAMP '2024-11-03 05:30:00' | TIMESTAMP '2024-01-07 12:00:00'",
    forms: "date_trunc('day', $t) | date_trunc('hour', $t) | date_trunc('month', $t) | date_trunc('week', $t) \
        | $t + INTERVAL '1' HOUR | $t - INTERVAL '1' DAY | CAST($d AS TIMESTAMP) | to_local_time($t) \
        | date_bin(INTERVAL '1 month', $t) | date_bin(INTERVAL '3 months', $t) | date_bin(INTERVAL '15 minutes', $t) \
        | to_timestamp_millis($i % 100000)",
    aggregates: "min($t) | max($t)",
};

pub const BOOLEAN: Kind = Kind {
    letter: 'b',
    columns: "b | nb | array_has(list, 7) | array_has(words, 'abc') | fs IS NULL",
    literals: "true | false | CAST(NULL AS BOOLEAN)",
    // DataFusion's `array_has_any` and `array_has_all` lose a NULL in a batch whose second arrays are all empty.
    forms: "$b AND $b | $b OR $b | NOT $b | $b IS NOT TRUE | $i < $f | $n >= $i | $d <= $t | $i IN (1, 2, 7, 127) \
        | $i NOT IN (0, 1, 3, NULL) | $s IN ('abc', '', 'apple', 'k') | $s LIKE 'a%' | $s NOT LIKE '%_c' \
        | $s ILIKE '%K%' | starts_with($s, $s) | ends_with($s, 'c') | contains($s, $s) | $s ~ '^a.c' | isnan($f) \
        | contains($s, 'bc') | left($s, 2) = 'ab' | $f BETWEEN -2.5 AND 1.5 | $i / 2 = 3 | $i + 1 > 7 | round($n) < 2 \
        | CAST($t AS DATE) = DATE '2024-11-03' | date_trunc('day', $t) >= TIMESTAMP '2024-01-07 00:00:00' \
        | date_part('year', $t) IN (1969, 1970, 2024, 2106) | date_part('year', $d) <= 1970 \
        | date_part('epoch', $t) < 5.5 | $t + INTERVAL '1' HOUR > TIMESTAMP '2024-11-03 06:30:00' \
        | $s ~* 'k|é+' | $s !~ '\\d|^.?b' | regexp_like($s, 'A.P', 'i') | $s SIMILAR TO 'a.*(c|e)' | $s LIKE $s \
        | array_has($l, $i) | array_has($w, $s) | array_has_any($l, $l) IS TRUE \
        | array_has_all($w, $w) IS NOT FALSE | empty($l)",
    aggregates: "bool_and($b) | bool_or($b)",
};

pub const KINDS: [Kind; 10] = [INTEGER, INTEGER, INTEGER, FLOAT, DECIMAL, TEXT, TEXT, DATE, TIMESTAMP, BOOLEAN];

/// Arrays are only ever operands.
pub const ARRAYS: [Kind; 2] = [
    Kind {
        letter: 'l',
        columns: "list | list | nums | map_values(dict)",
        literals: "[1, 7] | [0] | [2, NULL]",
        forms: "make_array($i, $i)",
        aggregates: "",
    },
    Kind {
        letter: 'w',
        columns: "words | words | words | map_keys(dict)",
        literals: "['abc', 'é'] | [''] | ['apple']",
        forms: "make_array($s, $s)",
        aggregates: "",
    },
];

pub const DIRECTIONS: &str = "ASC | DESC | ASC NULLS FIRST | DESC NULLS LAST";

/// Aggregates for any kind.
pub const PICKS: &str = "first_value($x ORDER BY $i $o, $r) | last_value($x ORDER BY $s $o, $r) \
    | first_value($x ORDER BY $t $o, $f $o, $r) | last_value($x ORDER BY $n $o, $b $o, $r) \
    | first_value($x ORDER BY $d $o, $r) IGNORE NULLS";

/// Window functions for any kind, whose values do not depend on the order of rows that tie.
pub const WINDOWS: &str = "lag($x) OVER (ORDER BY $i $o, $r) | lead($x, 2) OVER (PARTITION BY $b ORDER BY $f $o, $r) \
    | first_value($x) OVER (PARTITION BY $d ORDER BY $s $o, $r) | nth_value($x, 2) OVER (ORDER BY $t $o, $r) \
    | last_value($x) OVER (ORDER BY $r ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) \
    | CASE WHEN dense_rank() OVER (ORDER BY $s DESC, $n) % 2 = 0 THEN $x END";
/// The same for any kind but floats, whose least and greatest depend on that order beside a NaN.
pub const EXTREMES: &str = "max($x) OVER (PARTITION BY $i ORDER BY $s) | min($x) OVER (ORDER BY $d DESC) \
    | max($x) OVER (ORDER BY $r ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)";
/// Conditions for QUALIFY.
pub const RANKS: &str = "row_number() OVER (PARTITION BY $i ORDER BY $t $o, $r) = 1 \
    | rank() OVER (PARTITION BY $b ORDER BY $i $o) < 3 | dense_rank() OVER (ORDER BY $f $o) % 2 = 0 \
    | percent_rank() OVER (PARTITION BY $s ORDER BY $n $o) < 0.5 | count($i) OVER (PARTITION BY $s) > 2 \
    | sum($i % 100) OVER (ORDER BY $r ROWS 2 PRECEDING) > 3 | avg($i % 100) OVER (PARTITION BY $d) >= 1.5";

/// Forms for any kind, for which `$x` stands.
pub const CHOICES: &str = "coalesce($x, $x) | nullif($x, $x) | CASE WHEN $b THEN $x ELSE $x END \
    | CASE WHEN $b THEN $x END | CASE $i WHEN 1 THEN $x WHEN 7 THEN $x ELSE $x END | greatest($x, $x) | least($x, $x)";
pub const COMPARISONS: &str = "$x = $x | $x <> $x | $x < $x | $x >= $x | $x > $x | $x IS DISTINCT FROM $x \
    | $x IS NOT DISTINCT FROM $x | $x BETWEEN $x AND $x | $x IS NULL | $x IS NOT NULL";
