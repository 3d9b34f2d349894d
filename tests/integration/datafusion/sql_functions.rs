//! Functions keep the values of their arguments, whatever their types. The answers are DuckDB's and PostgreSQL's.

use super::assert_fails;
use super::sql_values::{check, session};
use crate::support::{Scratch, on_each_release};

on_each_release!(
    defaults_for_null,
    mixed_numbers,
    times_without_a_zone,
    replacements,
    formats,
    arrays,
    identifiers,
    the_servers_namesakes
);

async fn create_table(db: &Scratch) {
    db.run(
        "CREATE TABLE t (id UInt8, u Nullable(UInt64), p Nullable(Decimal(10, 2)), ts DateTime('UTC'), \
         ny Nullable(DateTime('America/New_York')), s String, lc LowCardinality(String), e Enum8('a' = 1, 'b' = 2), \
         f Float32) ENGINE = MergeTree ORDER BY id",
    )
    .await;
    db.run(
        "INSERT INTO t VALUES (1, 100000001, 0.1, '2024-01-01 12:00:00', '2024-01-01 22:00:00', 'Müller', 'x', 'a', 1e8), \
         (2, 100000002, 0.2, '2024-01-02 12:00:00', '2024-01-02 12:00:00', 'US$1', 'y', 'b', 2.5), \
         (3, NULL, NULL, '2024-01-03 12:00:00', NULL, '2024-01-05 10:00', 'y', 'b', 1)",
    )
    .await;
}

async fn defaults_for_null(db: Scratch) {
    create_table(&db).await;
    let cases = [
        ("ifnull(u, 0)", "100000001;100000002;0"),
        ("WHERE nvl(u, 0) = 100000001", "1"),
        ("SELECT ifnull(sum(u), 0), sum(ifnull(p, 0)) FROM t", "200000003,0.30"),
        ("ifnull(p, 0.125)", "0.100;0.200;0.125"),
        ("extract(hour FROM ifnull(ny, TIMESTAMP '2000-01-01 07:00:00'))", "22;12;7"),
        ("WHERE ifnull(ny, '2000-01-01') >= '2024-01-01 23:00:00'", "2"),
        ("ifnull(u, 'none')", "100000001;100000002;none"),
        ("nvl2(s, u, 0) + 1", "100000002;100000003;NULL"),
        ("nvl2(ny, p, 0.5)", "0.10;0.20;0.50"),
    ];
    check(&db, &cases).await;
}

async fn mixed_numbers(db: Scratch) {
    create_table(&db).await;
    let cases = [
        ("coalesce(u, f)", "100000001.0;100000002.0;1.0"),
        ("WHERE u = f", ""),
        ("u - f", "1.0;99999999.5;NULL"),
        ("arrow_typeof(f * 2)", "Float32;Float32;Float32"),
        ("WHERE p = '0.104'", ""),
        ("WHERE p IN ('0.1', '0.201')", "1"),
        ("WHERE p > '0.195'", "2"),
    ];
    check(&db, &cases).await;
}

async fn times_without_a_zone(db: Scratch) {
    create_table(&db).await;
    let cases = [
        ("extract(hour FROM ts::timestamp AT TIME ZONE 'America/New_York')", "12;12;12"),
        ("WHERE ts::timestamp = ny", "2"),
        ("SELECT id FROM (SELECT id, ny, date_trunc('hour', ts::timestamp) AS wall FROM t) WHERE wall = ny", "2"),
        (
            "date_bin(INTERVAL '1 day', ny, TIMESTAMP '2024-01-01 00:00:00')",
            "2024-01-01T00:00:00-05:00;2024-01-02T00:00:00-05:00;NULL",
        ),
        ("extract(hour FROM date_bin(INTERVAL '6 hours', ny, '2024-01-01'))", "18;12;NULL"),
        ("WHERE ts > '2024-01-02 11:59'", "2;3"),
        ("WHERE ny = TIMESTAMP '2024-01-01 22:00'", "1"),
        ("WHERE ny = '2024-01-02T03:00Z'", "1"),
        ("TRY_CAST(s AS TIMESTAMP)", "NULL;NULL;2024-01-05T10:00:00"),
    ];
    check(&db, &cases).await;
    let ctx = session(&db, true).await;
    for test in ["LIKE '2024-01-01 12%'", ">= '2024-01-01 13:00:00'"] {
        assert_fails(&ctx, &format!("SELECT id FROM t WHERE ts::varchar {test}"), "to_char").await;
    }
}

async fn replacements(db: Scratch) {
    create_table(&db).await;
    let cases = [
        ("regexp_replace(lc, 'x', '$5')", "$5;y;y"),
        ("regexp_replace(lc, '(x)', 'US$price $\\1 $')", "US$price $x $;y;y"),
        ("regexp_replace(lc, '(?P<letter>x)', '$1 ${letter}')", "x x;y;y"),
        ("regexp_replace(lc, '(y)', s)", "x;US$1;2024-01-05 10:00"),
        ("SELECT string_agg(DISTINCT lc, ',' ORDER BY lc), approx_distinct(lc) FROM t", "x,y,2"),
    ];
    check(&db, &cases).await;
}

async fn formats(db: Scratch) {
    create_table(&db).await;
    let cases = [
        ("SELECT to_timestamp('2024-03-10 11:12:13.25', '%Y-%m-%d %H:%M:%S.%f')", "2024-03-10T11:12:13.250"),
        ("SELECT to_timestamp('2024-03-10 03:15 PM', '%F %I:%M %p')", "2024-03-10T15:15:00"),
        ("SELECT to_timestamp('2024-03-10', '%F')", "2024-03-10T00:00:00"),
        ("SELECT to_date('2024-03-10 23:30:00-05:00')", "2024-03-10"),
        ("SELECT to_timestamp(1700000000.123)", "2023-11-14T22:13:20.123"),
        ("SELECT regexp_match('ab', '(a)(x)?')[1], regexp_match('n', '((?:x)?)(n)')[2]", "a,n"),
    ];
    check(&db, &cases).await;
    let ctx = session(&db, true).await;
    for (call, says) in [
        ("to_timestamp(s, '%Y%m%d%H')", "%M"),
        ("to_unixtime(s, '%F %I:%M')", "%p"),
        ("to_timestamp(s, '%F %z')", "%H"),
        ("regexp_match(s, '(x)?(n)')", "group"),
        ("lag(id, NULL) OVER (ORDER BY id)", "NULL"),
    ] {
        assert_fails(&ctx, &format!("SELECT {call} FROM t"), says).await;
    }
}

async fn arrays(db: Scratch) {
    create_table(&db).await;
    let cases = [
        ("SELECT array_sort([3, NULL, 1]), array_sort([3, NULL, 1], 'DESC')", "[1, 3, NULL],[NULL, 3, 1]"),
        ("cardinality(generate_series(ny, TIMESTAMP '2024-01-02 14:00:00', INTERVAL '1 hour'))", "17;3;NULL"),
    ];
    check(&db, &cases).await;
    let ctx = session(&db, true).await;
    for (call, says) in [
        ("CAST([ny] AS TIMESTAMP[])", "times in an array"),
        ("CAST([id] AS TIMESTAMP[])", "times in an array"),
        ("array_append([ny], DATE '2024-01-01')", "times in an array"),
        ("generate_series(DATE '2024-01-01', DATE '2024-01-04', INTERVAL '1 day 12 hours')", "whole days"),
        ("map_extract(map([1], ['a']), 1.5)", "fraction"),
    ] {
        assert_fails(&ctx, &format!("SELECT {call} FROM t"), says).await;
    }
}

async fn identifiers(db: Scratch) {
    db.run("CREATE TABLE t (id UInt8, u UUID, ip IPv6, s String, code FixedString(5)) ENGINE = MergeTree ORDER BY u")
        .await;
    db.run("INSERT INTO t VALUES (1, '550e8400-e29b-41d4-a716-446655440000', '2001:db8::1', '2001:db8::1', '')").await;
    let cases = [
        ("WHERE u = '550E8400-E29B-41D4-A716-446655440000'", "1"),
        ("SELECT id FROM (SELECT id, u AS v FROM t) WHERE v IN ('x', '550E8400-E29B-41D4-A716-446655440000')", "1"),
        ("WHERE ip = '2001:DB8:0:0:0:0:0:1'", "1"),
        ("WHERE s = '2001:DB8::1' OR u || '' = '550E8400-E29B-41D4-A716-446655440000'", ""),
    ];
    check(&db, &cases).await;
    assert_fails(&session(&db, true).await, "INSERT INTO t (code) VALUES (12345)", "raw bytes").await;
}

async fn the_servers_namesakes(db: Scratch) {
    create_table(&db).await;
    let ctx = session(&db, true).await;
    db.client.add_functions(&ctx).await.unwrap();
    let sql = "SELECT mod(p + 10.15, 3), mod(id + 4, 3), ucase(s), lcase('É'), locate('l', s) FROM t WHERE id = 1";
    assert_eq!(super::rows(&ctx, sql).await, "1.25,2,MÜLLER,é,3");
    assert_eq!(super::rows(&ctx, "SELECT argMax(e, id), argMin(e, id) FROM t").await, "b,a");
}
