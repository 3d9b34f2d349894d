//! The kinds of value, with the columns, literals and expressions that give each.
//!
//! Choices are separated by ` | `. In a form, `$` and a kind's letter stand for an expression of that kind, and with
//! the capital for a column. `$o` is the direction of a sort key, and `$r` keys in which no two rows tie. In an
//! aggregate, `#` is where FILTER goes. `$=` repeats the operand before it.
//!
//! A choice that begins with `!` needs a type or a value that DuckDB lacks. One that begins with `U:` or `N:` needs
//! DuckDB's session in UTC or in New York. Only DuckDB sees «this», and only we see ‹this›: `dialect.sql` says why.

/// A family of types whose members can be compared.
#[derive(Clone, Copy)]
pub struct Kind {
    pub letter: char,
    pub columns: &'static str,
    pub literals: &'static str,
    pub forms: &'static str,
    pub aggregates: &'static str,
}

pub const INTEGER: Kind = Kind {
    letter: 'i',
    columns: "k | k | k | k | j | j | id | i8 | u8 | i32 | wide | !i64 | !u64 | list[1] | list[-1] | dict['abc'] \
        | pair['x'] | ‹cardinality›«length»(list) | array_length(words) | map_extract(dict, 'apple')[1] \
        | «signed(»cardinality(dict)«)»",
    literals: "0 | 1 | 2 | 7 | -1 | 127 | 256 | 2147483647 | !9223372036854775807 | CAST(-128 AS TINYINT) \
        | CAST(NULL AS INT)",
    forms: "$i + $i | $i - $i | $i * $i | $i / 2 | $i % 3 | $i / nullif($i, 0) | - $i | abs($i) | $i & $i \
        | CAST($i AS BIGINT) | TRY_CAST($i AS SMALLINT) | CAST($b AS INT) | TRY_CAST(«trunc»($f) AS INT) \
        | CAST(«trunc»($n) AS BIGINT) | length($s) | ‹octet_length›«strlen»($s) | strpos($s, $s) | ascii($s) \
        | !levenshtein($s, 'abc') | date_part('year', $d) | date_part('month', $d) | date_part('dow', $d) \
        | date_part('week', $d) | TRY_CAST(«digits»($s) AS INT) | date_part('doy', $t) | date_part('hour', $t) \
        | date_part('day', $t) | date_part('quarter', $t) | $d - $d | to_unixtime($t) | array_max($l) | array_min($l) \
        | $l[$i % 4] | array_length($w) | TRY_CAST(«digits»(concat('-', $i % 200)) AS TINYINT)",
    aggregates: "count(*) | count($i) | count($s) | count(DISTINCT $i) | count(DISTINCT $s) | count(DISTINCT $f) \
        | «signed(»sum($i)#«)» | «signed(»sum(DISTINCT $i)#«)» | min($i) | max($i) | bit_or($i) | bit_and($i) \
        | count(DISTINCT ($I, $S)) | count(DISTINCT ($D, $N))",
};

pub const FLOAT: Kind = Kind {
    letter: 'f',
    columns: "ratio | ratio | score | !f64 | !f64 | !f32 | !bf",
    literals: "0.0«e0» | !-0.0 | 1.5«e0» | 0.1«e0» | 1e308 | !CAST(0.1 AS FLOAT) | CAST('NaN' AS DOUBLE) \
        | CAST('-inf' AS DOUBLE) | CAST(NULL AS DOUBLE)",
    forms: "«unsigned»($f + $f) | «unsigned»($f - $f) | «unsigned»($f * $f) | «unsigned»($f / $f) | «unsigned»($f * $i) \
        | «unsigned»(- $f) | abs($f) | floor($f) | «unsigned»(ceil($f)) | «unsigned»(round($f)) | sqrt(abs($f)) \
        | CAST($i AS DOUBLE) | CAST($n AS DOUBLE) | !CAST($f AS FLOAT) | ‹date_part('epoch', ›«seconds_between(»$t‹ -›«,» $t) \
        | «unsigned»($i / 4.0«e0») | «unsigned»($n * $F) | $N / 0.05 | 100.0 * $N / 7",
    // A sum of arbitrary floats depends on the order of the rows. A variance is rounded, away from the fractions that
    // small integers give.
    aggregates: "avg($i % 1000) | sum(CAST($i % 1000 AS DOUBLE) / 4) | max($f) | min($f) | median($i % 1000) \
        | !median($f) | !percentile_cont(0.3) WITHIN GROUP (ORDER BY $f) \
        | !percentile_cont(0.95) WITHIN GROUP (ORDER BY $i DESC) | percentile_cont(0.25) WITHIN GROUP (ORDER BY $i % 1000) \
        | round(var_samp($i % 100)# + 0.00003, 3) | round(var_pop($i % 100)# + 0.00003, 3) \
        | round(stddev($i % 100)# + 0.00003, 3) | round(stddev_pop($i % 100)# + 0.00003, 3)",
};

pub const DECIMAL: Kind = Kind {
    letter: 'n',
    columns: "price | price | price | d9 | d9 | rate | rate | d18 | !d38 | !d50 | !i128",
    literals: "8.21 | 1.1 | -2.55 | 0.05 | 0.29 | 1.101 | 999.99 | CAST('1.10' AS DECIMAL(9,2)) \
        | CAST(-0.007 AS DECIMAL(5,3)) | CAST(3 AS DECIMAL(20,0)) | CAST(NULL AS DECIMAL(9,2))",
    forms: "$n + $n | $n - $n | $n * $n | !$n / nullif($n, 0) | ‹trunc›«cut»($N / nullif($N, 0), 3) | $n * $i | 1 - $n \
        | !$n / 7 | ‹trunc›«cut»($N / 7, 3) | $n % 2 | - $n | abs($n) | round($n, 1) | floor($n) \
        | CAST($n AS DECIMAL(25,1)) | TRY_CAST($n AS DECIMAL(6,3)) | CAST($i AS DECIMAL(25,2))",
    aggregates: "«narrowed(»sum($n)#«)» | !avg($n) | ‹trunc›«cut»(avg(CAST($N AS DECIMAL(28,10)))#, 3) | min($n) | max($n) | «narrowed(»sum(DISTINCT $n)#«)» | !median($n)",
};

pub const TEXT: Kind = Kind {
    letter: 's',
    columns: "name | name | name | !s | !s | !s | lc | lc | e | e | u | ip4 | ip6 | i256 | words[1] | pair['y']",
    literals: r"'' | 'abc' | 'a' | 'apple' | 'it''s' | 'a\' | '{x:String}' | 'é' | '😀' | CAST(NULL AS VARCHAR)",
    forms: "$s || $s | concat($s, $s) | concat_ws('-', $s, $s) | upper($s) | lower($s) | substr($s, 2) \
        | substr($s, 0, 3) | substr($s, 2, 1) | left($s, 2) | right($s, -1) | trim($s) | ltrim($s, 'a') | reverse($s) \
        | replace($s, 'a', $s) | repeat($s, 2) | lpad($s, 4, 'é') | split_part($s, 'b', 1) | md5($s) \
        | regexp_replace($s, '[a-c]+', '-', 'g') | to_char($d, '%Y-%m') | !CAST($t AS VARCHAR) | left($s, $i % 4) \
        | CAST($i AS VARCHAR) | CAST($d AS VARCHAR) | !CAST($n AS VARCHAR) | ‹substr›«from_place»($s, $i % 5, 2) \
        | right($s, $i % 4) | regexp_replace($s, '(.)(p+)', '\\2\\1') | regexp_match($s, '(a.)(.*)')[2] \
        | to_char($t, '%d %b %Y %H:%M:%S') | ‹array_to_string›«joined»($w, ',') | ‹array_to_string›«joined»($l, '') \
        | array_max($w) | $w[$i % 3] | !substring_index($s, 'b', -1)",
    aggregates: "min($s) | max($s) | min($s) | max($s) | string_agg(CAST($S AS VARCHAR), ',' ORDER BY $i $o, $r)",
};

pub const DATE: Kind = Kind {
    letter: 'd',
    columns: "day | d | d32",
    literals: "DATE '1970-01-01' | DATE '2024-01-07' | DATE '1899-12-31' | DATE '2200-01-01' | CAST(NULL AS DATE)",
    forms: "CAST($t AS DATE) | «date»($d + INTERVAL '1' DAY) | «date»($d - INTERVAL '1' MONTH) \
        | «date»($d + INTERVAL '1' YEAR) | make_date(«signed»(date_part('year', $d)), «signed»(date_part('month', $t)), 1) \
        | make_date(2000 + $i % 1000, 2, 28)",
    aggregates: "min($d) | max($d)",
};

pub const TIMESTAMP: Kind = Kind {
    letter: 't',
    columns: "U:dt | U:t1 | N:ny | N:ny3 | !t9",
    literals: "TIMESTAMP '1969-12-31 23:59:59.5' | TIMESTAMP '2024-11-03 05:30:00' | TIMESTAMP '2024-01-07 12:00:00' \
        | TIMESTAMP '2024-01-07 12:00:00.15'",
    forms: "date_trunc('day', $t) | ‹date_trunc('hour'›«date_bin(INTERVAL 1 HOUR», $t) | date_trunc('month', $t) | date_trunc('week', $t) \
        | $t + INTERVAL '1' HOUR | $t - INTERVAL '1' DAY | U:CAST($d AS TIMESTAMP) | N:CAST(«known_clocks»($d) AS TIMESTAMP) | to_local_time($t) \
        | U:date_bin(INTERVAL '1 month', $t) | U:date_bin(INTERVAL '3 months', $t) | date_bin(INTERVAL '15 minutes', $t) \
        | U:to_timestamp_millis($i % 100000)",
    aggregates: "min($t) | max($t)",
};

pub const BOOLEAN: Kind = Kind {
    letter: 'b',
    columns: "b | nb | array_has(list, 7) | array_has(words, 'abc') | fs IS NULL",
    literals: "true | false | CAST(NULL AS BOOLEAN)",
    forms: "$b AND $b | $b OR $b | NOT $b | $b IS NOT TRUE | $i < $f | $n >= $i | $n < $f | $d <= $t | $i IN (1, 2, 7, 127) \
        | $i NOT IN (0, 1, 3, NULL) | $s IN ('abc', '', 'apple', 'k') | $s LIKE 'a%' | $s NOT LIKE '%_c' \
        | $s ILIKE '%K%' | starts_with($s, $s) | ends_with($s, 'c') | contains($s, $s) | ‹$s ~ '^a.c'›«matches($=, '^a.c')» \
        | isnan($f) | contains($s, 'bc') | left($s, 2) = 'ab' | $f BETWEEN -2.5 AND 1.5 | $i / 2 = 3 | $i + 1 > 7 \
        | round($n) < 2 | CAST($t AS DATE) = DATE '2024-11-03' | date_trunc('day', $t) >= TIMESTAMP '2024-01-07 00:00:00' \
        | date_part('year', $t) IN (1969, 1970, 2024, 2106) | date_part('year', $d) <= 1970 \
        | date_part('epoch', $t) < 5.5 | $t + INTERVAL '1' HOUR > TIMESTAMP '2024-11-03 06:30:00' \
        | ‹$s ~* 'k|é+'›«matches($=, '(?i)k|é+')» | ‹$s !~ '\\d|^.?b'›«NOT matches($=, '\\d|^.?b')» \
        | ‹regexp_like›«regexp_matches»($s, 'A.P', 'i') | $s SIMILAR TO ‹'a%(c|e)'›«'(?s)a.*(c|e)'» \
        | $s NOT SIMILAR TO ‹'_[b-p]+.?'›«'(?s).[b-p]+\\.?'» | $s LIKE $s« ESCAPE '\\'» \
        | array_has($l, $i) | array_has($w, $s) | !array_has_any($l, $l) | array_has_any($w, $w) | !array_has_all($w, $w) \
        | empty($l) | $N = 8.21 | $n IN (8.21, 1.1, 0.29, -2.55) | $N BETWEEN 0.06 - 0.01 AND 1.1 + 7.11 \
        | CAST(«trunc»($N) AS INT) = 1 | TRY_CAST($I AS TINYINT) > 1 | CAST($N AS DECIMAL(20,1)) <= 8.2 \
        | $T >= DATE '2024-11-03' | date_trunc('day', $T) = DATE '2024-01-07' | $T < '2024-01-07 12:00:00.1' \
        | $Z >= «TIMESTAMPTZ »'2024-11-03T05:30:00Z' | $Z = «TIMESTAMPTZ »'2024-11-03T01:30:00-05:00' \
        | $Z < $z | $Z = $z | $I NOT IN (1, 2, 3, 4) OR $= NOT IN (5, 6, 7, 8) | $I IN (0, 1, 2, NULL) AND $= IN (2, 3, 7, 300) \
        | $I * $= > 100 | $I - $I < 0",
    aggregates: "bool_and($b) | bool_or($b)",
};

pub const KINDS: [Kind; 11] =
    [INTEGER, INTEGER, INTEGER, FLOAT, DECIMAL, DECIMAL, TEXT, TEXT, DATE, TIMESTAMP, BOOLEAN];

/// Kinds that are only ever operands: arrays, and instants of any zone.
pub const OPERANDS: [Kind; 3] = [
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
    Kind {
        letter: 'z',
        columns: "dt | t1 | ny | ny3",
        literals: "TIMESTAMPTZ '2024-11-03T05:30:00Z' | TIMESTAMPTZ '2024-01-07 13:00:00+01:00' | to_timestamp(1704628800)",
        forms: "($Z + INTERVAL '1' HOUR)",
        aggregates: "",
    },
];

pub const DIRECTIONS: &str = "ASC | DESC | ASC NULLS FIRST | DESC NULLS LAST";

/// Aggregates for any kind.
pub const PICKS: &str = "first‹_value›($x ORDER BY $i $o, $r) | last‹_value›($x ORDER BY $s $o, $r) \
    | first‹_value›($x ORDER BY $t $o, $f $o, $r) | last‹_value›($x ORDER BY $n $o, $b $o, $r) \
    | ‹first›«any»_value($x ORDER BY $d $o, $r)#‹ IGNORE NULLS›";

/// Window functions for any kind, whose values do not depend on the order of rows that tie.
pub const WINDOWS: &str = "lag($x) OVER (ORDER BY $i $o, $r) | lead($x, 2) OVER (PARTITION BY $b ORDER BY $f $o, $r) \
    | first_value($x) OVER (PARTITION BY $d ORDER BY $s $o, $r) | nth_value($x, 2) OVER (ORDER BY $t $o, $r) \
    | last_value($x) OVER (ORDER BY $r ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) \
    | CASE WHEN dense_rank() OVER (ORDER BY $s DESC, $n) % 2 = 0 THEN $x END \
    | max($x) OVER (PARTITION BY $i ORDER BY $s) | min($x) OVER (ORDER BY $d DESC) \
    | max($x) OVER (ORDER BY $r ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)";
/// Conditions for QUALIFY.
pub const RANKS: &str = "row_number() OVER (PARTITION BY $i ORDER BY $t $o, $r) = 1 \
    | rank() OVER (PARTITION BY $b ORDER BY $i $o) < 3 | dense_rank() OVER (ORDER BY $f $o) % 2 = 0 \
    | percent_rank() OVER (PARTITION BY $s ORDER BY $n $o) < 0.5 | count($i) OVER (PARTITION BY $s) > 2 \
    | sum($i % 100) OVER (ORDER BY $r ROWS 2 PRECEDING) > 3 | avg($i % 100) OVER (PARTITION BY $d) >= 1.5";

/// Forms for any kind, for which `$x` stands.
pub const CHOICES: &str = "coalesce($x, $x) | ifnull($x, $x) | nvl2($s, $x, $x) | nullif($x, $x) | CASE WHEN $b THEN $x ELSE $x END \
    | CASE WHEN $b THEN $x END | CASE $i WHEN 1 THEN $x WHEN 7 THEN $x ELSE $x END | greatest($x, $x) | least($x, $x)";
pub const COMPARISONS: &str = "$x = $x | $x <> $x | $x < $x | $x >= $x | $x > $x | $x IS DISTINCT FROM $x \
    | $x IS NOT DISTINCT FROM $x | $x BETWEEN $x AND $x | $x IS NULL | $x IS NOT NULL | $x IN ($x, $x)";
