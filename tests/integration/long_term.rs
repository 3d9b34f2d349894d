//! What only the long-term releases can show here, since they are whole servers, and what they lack.

use std::sync::Arc;
use std::time::Duration;

use arrowhouse::Client;
use arrowhouse::arrow::array::{
    ArrayRef, AsArray, DurationMicrosecondArray, Int32Array, RecordBatch, StructArray, Time64MicrosecondArray,
};
use arrowhouse::arrow::datatypes::{DataType, Field};
use arrowhouse::local_server::LocalServer;
use futures::TryStreamExt;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, date_time_ymd};

use crate::support::{LONG_TERM, Scratch, free_port, http, numbers, on_each_release, scratch_on, server_of, shown};

on_each_release!(a_new_table_has_types_that_the_release_knows, a_dictionary_has_only_the_values_of_its_rows);

async fn a_new_table_has_types_that_the_release_knows(db: Scratch) {
    let number = Arc::new(Int32Array::from(vec![7])) as ArrayRef;
    let columns: [(_, ArrayRef, _); 3] = [
        ("s", Arc::new(StructArray::from(vec![(Field::new("a", DataType::Int32, true).into(), number)])), true),
        ("t", Arc::new(Time64MicrosecondArray::from(vec![43_200_000_001])), true),
        ("d", Arc::new(DurationMicrosecondArray::from(vec![-1_500_000])), false),
    ];
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    db.client.create_table("t", batch.schema()).execute().await.unwrap();
    db.client.insert("t").batch(batch).await.unwrap();
    let expected = match db.release() {
        (24, _) => "Tuple(a Nullable(Int32))\tDecimal(18, 6)\t7\t43200.000001\t-1.5",
        (25, _) => "Tuple(a Nullable(Int32))\tTime64(6)\t7\t12:00:00.000001\t-00:00:01.500000",
        _ => "Nullable(Tuple(a Nullable(Int32)))\tTime64(6)\t7\t12:00:00.000001\t-00:00:01.500000",
    };
    let select = "SELECT replaceRegexpAll(toTypeName(s), '\\n *', ''), toTypeName(d), s.a, t, d FROM t";
    assert_eq!(db.text(select).await, expected);
}

async fn a_dictionary_has_only_the_values_of_its_rows(db: Scratch) {
    for (values, entries) in [
        ("['b', 'a', 'b']", &["b", "a"][..]),
        ("['a', '']", &["", "a"]),
        ("['a', NULL]", &["a"]),
        ("[NULL, '']", &[""]),
        ("CAST([NULL], 'Array(Nullable(String))')", &[]),
    ] {
        let sql = format!("SELECT toLowCardinality(arrayJoin({values})) AS v");
        let batch = db.client.query(&sql).collect().await.unwrap().remove(0);
        let found = batch.column(0).as_any_dictionary().values().as_string::<i32>().clone();
        assert_eq!(found.iter().flatten().collect::<Vec<_>>(), entries, "{values}");
        db.run("CREATE OR REPLACE TABLE t (v LowCardinality(Nullable(String))) ENGINE = Memory").await;
        db.client.insert("t").batch(batch).await.unwrap();
        assert_eq!(db.text("SELECT v FROM t").await, db.text(&sql).await);
    }
}

#[tokio::test]
async fn a_queued_insert_fails_at_a_rejected_row_unless_the_caller_does_not_wait() {
    for release in LONG_TERM {
        let db = scratch_on(server_of(release)).await;
        db.run("CREATE TABLE t (n UInt64, CONSTRAINT small CHECK n < 10) ENGINE = MergeTree ORDER BY n").await;
        let queued = || db.client.insert("t").setting("async_insert", 1).setting("async_insert_busy_timeout_ms", 50);
        let waited = queued().batch(numbers(0..3)).await.unwrap();
        assert_eq!((waited.rows, waited.queued, db.text("SELECT count() FROM t").await), (3, false, "3".into()));
        assert_eq!(queued().batch(numbers(9..11)).await.unwrap_err().code(), Some(469), "{release}");
        assert!(queued().setting("wait_for_async_insert", 0).batch(numbers(9..11)).await.unwrap().queued);
        db.run("SYSTEM FLUSH ASYNC INSERT QUEUE").await;
        assert_eq!(db.text("SELECT count() FROM t").await, "3");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_repeated_token_stores_rows_once_on_replicas_with_debian_zookeeper() {
    for release in LONG_TERM {
        let replicas = crate::replicas::replicated(release, "n UInt64", "ORDER BY n").await;
        for (db, is_queued) in
            [(&replicas[0], 0), (&replicas[0], 0), (&replicas[1], 0), (&replicas[0], 1), (&replicas[1], 1)]
        {
            let insert = db.client.insert("t").setting("async_insert", is_queued).deduplication_token("first");
            insert.batch(numbers(0..5)).await.unwrap();
        }
        replicas[1].client.insert("t").deduplication_token("second").batch(numbers(0..5)).await.unwrap();
        for db in &replicas {
            db.run("SYSTEM SYNC REPLICA t").await;
            assert_eq!(db.text("SELECT count() FROM t").await, "10");
        }
    }
}

/// As `openssl req -subj /CN=localhost -x509` makes it: an authority, with no list of names.
fn self_signed(last_year: i32) -> (String, String) {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.distinguished_name.push(DnType::CommonName, "localhost");
    (params.is_ca, params.not_after) = (IsCa::Ca(BasicConstraints::Unconstrained), date_time_ymd(last_year, 1, 1));
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_trusts_the_pinned_certificate_of_the_server_s_own_listener() {
    for (release, last_year) in [("25.8", 4000), ("24.8", 4000), ("24.8", 2001)] {
        let (folder, port, (certificate, key)) = (tempfile::tempdir().unwrap(), free_port(), self_signed(last_year));
        let file = |name: &str, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name).display().to_string()
        };
        let (own, key, other) =
            (file("own.pem", &certificate), file("own.key", &key), file("other.pem", &self_signed(4000).0));
        let config = format!(
            "<tcp_port_secure>{port}</tcp_port_secure><openSSL><server><certificateFile>{own}</certificateFile>
             <privateKeyFile>{key}</privateKeyFile><verificationMode>none</verificationMode></server></openSSL>"
        );
        let server = LocalServer::builder().version(release).config(config).start().unwrap();
        let connect = async |ca| Client::connect(format!("127.0.0.1:{port}?ca_file={ca}&receive_timeout=20")).await;
        let refusal = connect(&other).await.unwrap_err().to_string();
        if last_year < 2020 {
            assert!(connect(&own).await.unwrap_err().to_string().contains("expired"));
            continue;
        }
        assert!(refusal.contains("ca_file"), "{refusal}");
        let client = connect(&own).await.unwrap();

        // The whole reply lies in TLS's buffers before its second batch is asked for, and no more bytes come.
        let small_blocks = client.query("SELECT number AS n FROM numbers(300)").setting("max_block_size", 1);
        let mut batches = small_blocks.stream().await.unwrap();
        tokio::time::sleep(Duration::from_millis(300)).await;
        let mut rows = 0;
        while let Some(batch) = batches.try_next().await.unwrap() {
            rows += batch.num_rows();
            tokio::task::yield_now().await;
        }
        assert_eq!(rows, 300);

        // An insert reads the replies to its blocks while it writes to the same TLS stream.
        http(&server, "default", "CREATE TABLE t (n UInt64) ENGINE = Memory").unwrap();
        for block_rows in [7, 2048, 65_536] {
            let rows = client.query(format!("SELECT number AS n FROM numbers({})", block_rows * 50));
            client
                .insert("t")
                .stream(rows.setting("max_block_size", block_rows).stream().await.unwrap())
                .await
                .unwrap();
        }
        assert_eq!(shown(client.query("SELECT count() FROM t")).await, (50 * (7 + 2048 + 65_536)).to_string());
    }
}
