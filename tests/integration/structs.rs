//! Rows as structs.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};

use arrowhouse::ErrorKind;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::support::{Scratch, on_each_release, scratch};

on_each_release!(values_go_in_and_come_out_exactly, a_value_that_does_not_fit_its_column_is_refused);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
enum Kind {
    #[default]
    Click,
    View,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
struct Place {
    name: String,
    since: Option<NaiveDate>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
struct Row {
    n: u64,
    ratio: f32,
    on: bool,
    id: Uuid,
    day: NaiveDate,
    time: DateTime<Utc>,
    price: String,
    wide: String,
    note: Option<String>,
    kind: Kind,
    site: String,
    v4: Option<Ipv4Addr>,
    v6: Vec<Ipv6Addr>,
    ids: Vec<Option<Uuid>>,
    seen: BTreeMap<String, Vec<DateTime<Utc>>>,
    ranks: BTreeMap<u8, Place>,
    pair: (i8, String),
    place: Place,
}

async fn values_go_in_and_come_out_exactly(db: Scratch) {
    db.run(
        "CREATE TABLE t (n UInt64, ratio Float32, `on` Bool, id UUID, day Date32, time DateTime64(9, 'Asia/Tokyo'), \
         price Decimal(38, 10), wide Int256, note Nullable(String), kind Enum8('Click' = 1, 'View' = 2), \
         site LowCardinality(String), v4 Nullable(IPv4), v6 Array(IPv6), ids Array(Nullable(UUID)), \
         seen Map(String, Array(DateTime64(3, 'Africa/Monrovia'))), ranks Map(UInt8, Tuple(name String, since Nullable(Date))), \
         pair Tuple(Int8, String), \
         place Tuple(name String, since Nullable(Date)), filled UInt8 DEFAULT 7) ENGINE = MergeTree ORDER BY n",
    )
    .await;
    let id = "00112233-4455-6677-8899-aabbccddeeff".parse().unwrap();
    let full = Row {
        n: u64::MAX,
        ratio: 0.1,
        on: true,
        id,
        day: "1900-01-02".parse().unwrap(),
        time: "2026-01-01T23:59:59.123456789Z".parse().unwrap(),
        price: "-1234567890123456789012345678.0123456789".into(),
        wide: format!("-{}", "1".repeat(70)),
        note: Some("NULL".into()),
        kind: Kind::View,
        site: "例".into(),
        v4: Some(Ipv4Addr::new(1, 2, 3, 4)),
        v6: vec![Ipv6Addr::LOCALHOST],
        ids: vec![None, Some(id)],
        // The offset of that zone had seconds then.
        seen: [("a".into(), vec!["1960-01-01T00:00:00.5Z".parse().unwrap()])].into(),
        ranks: [(1, Place::default())].into(),
        pair: (-1, "x".into()),
        place: Place { name: "y".into(), since: "2026-02-03".parse().ok() },
    };
    let empty = Row { price: "0.0000000000".into(), wide: "0".into(), ..Row::default() };
    let rows = [empty.clone(), empty, full];
    assert_eq!(db.client.insert("t").rows(&rows[..1]).await.unwrap().rows, 1);
    assert_eq!(db.client.insert("t").rows(&rows[1..]).await.unwrap().rows, 2);
    assert_eq!(db.client.insert("t").rows(&rows[..0]).await.unwrap().rows, 0);
    let expected = format!(
        "18446744073709551615|0.1|true|{id}|1900-01-02|2026-01-02 08:59:59.123456789|\
         -1234567890123456789012345678.0123456789|{}|NULL|View|例|1.2.3.4|['::1']|[NULL,'{id}']|\
         {{'a':['1959-12-31 23:15:30.500']}}|{{1:('',NULL)}}|(-1,'x')|('y','2026-02-03')|7",
        rows[2].wide
    );
    assert_eq!(db.text("SELECT * FROM t WHERE n > 0").await.replace('\t', "|"), expected);
    assert_eq!(db.client.query("SELECT * FROM t ORDER BY n").collect_rows::<Row>().await.unwrap(), rows);
}

async fn a_value_that_does_not_fit_its_column_is_refused(db: Scratch) {
    #[derive(Serialize)]
    struct One<T> {
        v: T,
    }
    async fn refuses<T: Serialize>(db: &Scratch, ty: &str, v: T) {
        db.run(&format!("CREATE OR REPLACE TABLE t (v {ty}) ENGINE = Memory")).await;
        let error = db.client.insert("t").rows(&[One { v }]).await.expect_err(ty);
        assert_eq!((error.column(), error.may_have_taken_effect()), (Some("v"), false), "{error}");
    }
    refuses(&db, "UInt8", 256).await;
    refuses(&db, "UInt8", None::<u8>).await;
    refuses(&db, "Int64", 1.5).await;
    refuses(&db, "Float32", 0.1_f64).await;
    refuses(&db, "Decimal(9, 2)", "1.005").await;
    refuses(&db, "Array(Decimal(9, 2))", vec![1.005]).await;
    refuses(&db, "DateTime", "2026-01-01T00:00:00.5Z".parse::<DateTime<Utc>>().unwrap()).await;
    refuses(&db, "DateTime('Europe/Berlin')", "2026-03-29T02:30:00".parse::<NaiveDateTime>().unwrap()).await;
    refuses(&db, "Date", "1969-12-31".parse::<NaiveDate>().unwrap()).await;
    refuses(&db, "Date", "2026-01-01T12:00:00".parse::<NaiveDateTime>().unwrap()).await;
    refuses(&db, "Enum8('View' = 1)", Kind::Click).await;
    refuses(&db, "Tuple(Int8, Int8)", (1, 2, 3)).await;
    refuses(&db, "Tuple(name String)", Place::default()).await;
    assert_eq!(db.client.insert("t").rows(&[Place::default()]).await.unwrap_err().code(), Some(16));
}

#[tokio::test]
async fn a_field_holds_its_value_exactly_or_is_an_error() {
    let db = scratch().await;
    async fn read<T: DeserializeOwned>(db: &Scratch, value: &str) -> Option<T> {
        match db.client.query(format!("SELECT {value}")).collect_rows::<(T,)>().await {
            Ok(mut rows) => Some(rows.remove(0).0),
            Err(error) if (error.kind(), error.row()) == (ErrorKind::Value, Some(0)) => None,
            Err(error) => panic!("{value}: {error}"),
        }
    }
    assert_eq!(read::<u8>(&db, "256").await, None);
    assert_eq!(read::<u8>(&db, "1.5").await, None);
    assert_eq!(read::<u8>(&db, "NULL::Nullable(UInt8)").await, None);
    assert_eq!(read::<Option<u8>>(&db, "NULL").await, Some(None));
    assert_eq!(read::<Vec<f32>>(&db, "[0.5]").await, Some(vec![0.5]));
    assert_eq!(read::<Vec<Option<f32>>>(&db, "[0.1]").await, None);
    assert_eq!(read::<f64>(&db, "9007199254740993").await, None);
    assert_eq!(read::<f64>(&db, "toDecimal64('0.1', 1)").await, None);
    assert_eq!(read::<[bool; 3]>(&db, "(1 > 0, false, 1)").await, Some([true, false, true]));
    assert_eq!(read::<bool>(&db, "2").await, None);
    assert_eq!(read::<[u8; 2]>(&db, "[1, 2]").await, Some([1, 2]));
    assert_eq!(read::<(u8, u8)>(&db, "(1, 2, 3)").await, None);
    assert_eq!(read::<(i128, u128)>(&db, "(-1, bitNot(toUInt128(0)))").await, Some((-1, u128::MAX)));
    assert_eq!(read::<i128>(&db, "bitNot(toUInt128(0))").await, None);
    assert_eq!(read::<String>(&db, "toFixedString('ab', 2)").await, Some("ab".into()));
    assert_eq!(read::<Vec<u8>>(&db, "toFixedString('ab', 2)").await, Some(b"ab".into()));
    assert_eq!(read::<String>(&db, "array(1, 2)::Dynamic").await, Some("[1,2]".into()));
    assert_eq!(read::<NaiveTime>(&db, "'01:02:03.5'::Time64(1)").await, "01:02:03.5".parse().ok());
    assert_eq!(read::<NaiveDate>(&db, "now()").await, None);
    assert_eq!(read::<i64>(&db, "now64(1)").await, None);
    let nothing =
        "NULL::Nullable(Tuple(name String, since Nullable(Date))) SETTINGS allow_experimental_nullable_tuple_type = 1";
    assert_eq!(read::<Place>(&db, nothing).await, None);
    assert_eq!(read::<Option<Place>>(&db, nothing).await, Some(None));
}

#[tokio::test]
async fn many_rows_stream_in_order_and_an_error_has_its_row() {
    #[derive(Debug, PartialEq, Deserialize, Serialize)]
    struct Number {
        n: u32,
    }
    let (db, rows) = (scratch().await, Vec::from_iter((0..70_000).map(|n| Number { n })));
    let client = db.client.clone();
    let inserting = tokio::spawn(async move { client.insert("t").create(true).rows(&rows).await.map(|_| rows) });
    let rows = inserting.await.unwrap().unwrap();
    let query = db.client.query("SELECT n FROM t ORDER BY n").setting("max_block_size", 1000);
    assert_eq!(query.clone().stream_rows::<Number>().await.unwrap().try_collect::<Vec<_>>().await.unwrap(), rows);
    assert_eq!(query.collect_rows::<(u16,)>().await.unwrap_err().row(), Some(65_536));
}
