//! Profiles that an administrator wrote, on each release.

use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, RecordBatch, TimestampSecondArray};
use arrowhouse::{ErrorKind, Query};

use crate::support::{Scratch, on_each_release, shown};

on_each_release!(a_profile_is_known, own_sql_keeps_the_limit, no_result_is_cut_short_in_silence);

const MANY: &str = "SELECT number FROM numbers(1000000) WHERE NOT ignore(number)";

async fn count(query: Query) -> arrowhouse::Result<usize> {
    Ok(query.collect().await?.iter().map(RecordBatch::num_rows).sum())
}

async fn a_profile_is_known(db: Scratch) {
    assert!(db.client_of("limited_reader").await.server().is_read_only());
    db.run("CREATE TABLE t (at DateTime) ENGINE = Memory").await;
    let nine = Arc::new(TimestampSecondArray::from(vec![9 * 3600])) as ArrayRef;
    let nine = RecordBatch::try_from_iter([("at", nine)]).unwrap();
    let by_set = db.client.session().await.unwrap();
    by_set.query("SET profile = 'shifted'").execute().await.unwrap();
    for client in [&db.client_of("shifted").await, &by_set] {
        client.insert("t").batch(nine.clone()).await.unwrap();
    }
    assert_eq!(db.text("SELECT groupArray(toUInt32(at)) FROM t").await, "[0,0]");
}

async fn own_sql_keeps_the_limit(db: Scratch) {
    for user in ["limited", "limited_reader"] {
        assert_eq!(count(db.client_of(user).await.query(MANY)).await.unwrap(), 10);
    }
}

async fn no_result_is_cut_short_in_silence(db: Scratch) {
    for user in ["breaks", "breaks_reader", "skims_reader"] {
        let client = db.client_of(user).await;
        assert_eq!(shown(client.query("SELECT count() FROM numbers(999)")).await, "999");
        let error = count(client.query(MANY)).await.expect_err(user);
        assert!(matches!(error.kind(), ErrorKind::Limit | ErrorKind::Server), "{user}: {error}");
    }
    let asked_for = db.client.query(MANY).setting("max_result_rows", 1000).setting("result_overflow_mode", "break");
    assert_eq!(asked_for.execute().await.unwrap().cut_short_by, Some("max_result_rows"));
}
