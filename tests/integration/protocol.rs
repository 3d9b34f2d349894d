//! What travels beside a statement, and beside its rows.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrowhouse::arrow::array::{ArrayRef, RecordBatch, TimestampSecondArray};
use arrowhouse::local_server::LocalServer;
use arrowhouse::{Client, Error, ErrorKind, Parameter, Stage, TableStatus, TraceContext};

use crate::relay::{Damage, relayed};
use crate::support::{http, numbers, scratch, show, shown};

#[tokio::test]
async fn chunks_are_agreed_for_each_direction() {
    let servers = [
        ("chunked", "notchunked", [false, false, true, false]),
        ("notchunked", "chunked", [false, true, false, false]),
        ("chunked_optional", "notchunked_optional", [true; 4]),
    ];
    for (send, receive, accepted) in servers {
        let caps = format!("<proto_caps><send>{send}</send><recv>{receive}</recv></proto_caps>");
        let server = LocalServer::builder().config(caps).start().unwrap();
        http(&server, "default", "CREATE TABLE t (n UInt64) ENGINE = Memory").unwrap();
        let demands = (0..4).map(|bits| format!("chunked_send={}&chunked_receive={}", bits & 1, bits >> 1));
        for (options, accepted) in demands.zip(accepted).chain([("compression=lz4".into(), true)]) {
            let outcome = Client::connect(format!("{}?{options}", server.url())).await;
            if !accepted {
                assert!(outcome.unwrap_err().to_string().contains("does not allow chunked_"), "{options}");
                continue;
            }
            let client = outcome.unwrap();
            let rows = client.query("SELECT number AS n FROM numbers(500000)").stream().await.unwrap();
            client.query("TRUNCATE TABLE t").execute().await.unwrap();
            client.insert("t").stream(rows).await.unwrap();
            assert_eq!(shown(client.query("SELECT sum(n) FROM t")).await, "124999750000");
            assert_eq!(client.query("SELECT nothing").execute().await.unwrap_err().code(), Some(47));
            client.ping().await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_setting_of_the_query_outranks_that_of_the_client() {
    let db = scratch().await;
    let client =
        Client::connect(db.url("default", "setting.max_block_size=11&setting.log_comment=a'%5C")).await.unwrap();
    let query = client.query("SELECT getSetting('max_block_size'), getSetting('log_comment')");
    assert_eq!(shown(query.clone().setting("max_block_size", 12)).await, "12\ta'\\");
    assert_eq!(shown(query).await, "11\ta'\\");
    let misspelt = Client::connect(db.url("default", "setting.max_treads=1")).await.unwrap();
    assert_eq!(misspelt.query("SELECT 1").execute().await.unwrap_err().code(), Some(115));
}

#[tokio::test]
async fn a_profile_that_fixes_the_codec_still_gets_its_rows() {
    let mut server = LocalServer::builder().user("default", "", &[("priority", "1")]).start().unwrap();
    let path = server.folder().join("users.xml");
    let fixed = "<constraints><network_compression_method><readonly/></network_compression_method></constraints>";
    let users = std::fs::read_to_string(&path).unwrap().replace("<priority>1</priority>", fixed);
    std::fs::write(path, users).unwrap();
    server.restart().unwrap();
    http(&server, "default", "CREATE TABLE t (n UInt64) ENGINE = Memory").unwrap();
    let connect = async || Client::connect(format!("{}?compression=lz4", server.url())).await.unwrap();
    connect().await.insert("t").batch(numbers(0..3)).await.unwrap();
    assert_eq!(shown(connect().await.session().await.unwrap().query("SELECT count() FROM t")).await, "3");
    let own = connect().await.query("SELECT 1").setting("network_compression_method", "LZ4");
    assert_eq!(own.execute().await.unwrap_err().code(), Some(452));
}

#[tokio::test]
async fn a_parameter_that_the_server_would_change_is_refused() {
    let client = scratch().await.client;
    for (ty, value) in [
        ("UInt8", Parameter::from(256)),
        ("Int32", Parameter::typed("4294967297")),
        ("Array(Tuple(Int8))", [(-129,)].into()),
        ("Decimal(9, 2)", "0.125".into()),
        ("Date", Parameter::date(-1)),
        ("DateTime64(3)", Parameter::instant(1)),
    ] {
        let error = client.query(format!("SELECT {{v:{ty}}}")).param("v", value).execute().await.unwrap_err();
        assert_eq!(error.kind(), arrowhouse::ErrorKind::Value, "{ty}: {error}");
    }
}

#[tokio::test]
async fn parameters_of_every_shape_arrive_unchanged() {
    let client = scratch().await.client;
    let bytes: Vec<u8> = (0..=255).chain(*br"\N\\x41\'").collect();
    let hex: String = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
    let (blob, unhex) = (Parameter::bytes(bytes), format!("unhex('{hex}')"));
    let cases: Vec<(&str, Parameter, &str)> = vec![
        ("Int128", i128::MIN.into(), "'-170141183460469231731687303715884105728'"),
        ("Float64", 1e-7.into(), "1e-7"),
        ("Array(Float64)", [f64::NAN, f64::NEG_INFINITY].into(), "[nan, -inf]"),
        ("Array(Bool)", [true, false].into(), "[true, false]"),
        ("String", "".into(), "''"),
        ("String", blob.clone(), &unhex),
        ("Nullable(String)", r"\N".into(), r"'\\N'"),
        ("Nullable(String)", "NULL".into(), "'NULL'"),
        ("LowCardinality(Nullable(String))", Parameter::NULL, "NULL"),
        ("Nullable(UInt8)", Parameter::typed(r"\N"), "NULL"),
        ("Decimal(9, 2)", "1.25".into(), "'1.25'"),
        ("Array(Decimal(9, 2))", ["1.25"].into(), "['1.25']"),
        ("Map(UInt8, Nullable(Decimal(9, 2)))", BTreeMap::from([("1", "-0.5")]).into(), "map(1, '-0.5')"),
        ("Array(UInt8)", (1, 2).into(), "[1, 2]"),
        ("DateTime('Asia/Tokyo')", Parameter::instant(5_000_000_000), "5"),
        ("DateTime('Asia/Tokyo')", Parameter::wall_clock(86_400_000_000_000), "'1970-01-02 00:00:00'"),
        (
            "Map(Date, Tuple(Int8))",
            Parameter::map([(Parameter::date(1), Parameter::tuple([2.into()]))]),
            "map(1, tuple(2))",
        ),
        ("Tuple(String, Bool)", (5, "true").into(), "('5', true)"),
        ("Array(Date)", ["2026-01-02"].into(), "['2026-01-02']"),
        ("DateTime64(3, 'Asia/Tokyo')", "2026-01-02 03:04:05.678".into(), "'2026-01-02 03:04:05.678'"),
        ("Enum8('a\\'b' = 1)", "a'b".into(), "1"),
        ("Array(Array(Nullable(String)))", vec![vec![Some("'"), None], vec![]].into(), r"[['\'', NULL], []]"),
        ("Array(String)", Parameter::typed(r"['a\tb']"), r"['a\tb']"),
        ("Map(String, Array(UInt8))", BTreeMap::from([("\\", [1])]).into(), r"map('\\', [1])"),
        ("Tuple(a UInt8, b String)", (1, "\n").into(), r"(1, '\n')"),
        ("Point", (1.5, 2.0).into(), "(1.5, 2)"),
        ("JSON", r#"{"a":"\n"}"#.into(), r#"'{"a":"\\n"}'"#),
    ];
    let nested = format!("[map('k', tuple({unhex}))]");
    let deep = ("Array(Map(String, Tuple(String)))", vec![BTreeMap::from([("k", (blob,))])].into(), &*nested);
    let mut wrong = Vec::new();
    for (ty, value, literal) in cases.into_iter().chain([deep]) {
        let sql = format!("SELECT toString(tuple({{p:{ty}}})) = toString(tuple(CAST({literal} AS {ty})))");
        match client.query(sql).param("p", value).collect().await.map(|batches| show(&batches)) {
            Ok(same) if same == "1" => {}
            outcome => wrong.push(format!("{ty}: {outcome:?}")),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    let named = client.query("SELECT {c:Identifier} FROM (SELECT 5 AS `a'\\\\ b`)").param("c", "a'\\ b");
    assert_eq!(shown(named).await, "5");
    assert_eq!(shown(client.query("SELECT {limit:UInt8}").param("limit", 1).param("limit", 2)).await, "2");
    let two_in_one = client.query("SELECT {p:Array(UInt8)}").param("p", ["1,2"]).execute().await;
    assert_eq!(two_in_one.unwrap_err().kind(), ErrorKind::Server);
    let null = client.query("SELECT {p:String}").param("p", Parameter::NULL).execute().await;
    assert_eq!(null.unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(client.query("SELECT {p:String}").execute().await.unwrap_err().code(), Some(456));
}

#[tokio::test]
async fn the_server_logs_who_asked_and_in_which_trace() {
    let spans = "<opentelemetry_span_log><database>system</database><table>spans</table></opentelemetry_span_log>";
    let server = LocalServer::builder().config(spans).start().unwrap();
    let client = Client::connect(format!("{}?client_name=billing&quota_key=ours", server.url())).await.unwrap();
    let trace = TraceContext::new("00-000102030405060708090a0b0c0d0e0f-0000000000000102-01", "a=b").unwrap();
    let traced = client.query("SELECT 1").query_id("first").quota_key("theirs").trace_context(trace);
    assert_eq!(traced.execute().await.unwrap().query_id, "first");
    client.query("SELECT 2").query_id("second").execute().await.unwrap();
    client.query("SYSTEM FLUSH LOGS").execute().await.unwrap();
    let log = "SELECT DISTINCT query_id, client_name, quota_key FROM system.query_log
               WHERE query_id IN ('first', 'second') ORDER BY 1";
    assert_eq!(shown(client.query(log)).await, "first\tbilling\ttheirs\nsecond\tbilling\tours");
    let children = "SELECT DISTINCT toString(trace_id) FROM system.spans WHERE parent_span_id = 258";
    assert_eq!(shown(client.query(children)).await, "00010203-0405-0607-0809-0a0b0c0d0e0f");
    assert_eq!(TraceContext::new("00-01-02-01", "").unwrap_err().kind(), ErrorKind::Usage);
}

#[tokio::test]
async fn early_stages_and_their_detached_columns_are_read() {
    let db = scratch().await;
    let (relay, client) = relayed(&db.database, "compression=lz4").await;
    db.run(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY n AS SELECT number AS n, if(n = 2, 'x', '') AS s FROM numbers(99)",
    )
    .await;
    let query = client.query("SELECT n + 1, s FROM t WHERE n < 3").secondary();
    assert_eq!(shown(query.clone().stage(Stage::FetchColumns)).await.lines().nth(2), Some("2\tx"));
    for stage in [Stage::AfterAggregation, Stage::AfterAggregationAndLimit, Stage::Complete] {
        assert_eq!(shown(query.clone().stage(stage)).await, "1\t\n2\t\n3\tx", "{stage:?}");
    }
    let (query, mut replies) = (query.stage(Stage::WithMergeableState), Vec::new());
    for detach in [false, true] {
        relay.arm(Damage::None);
        let rows = shown(query.clone().setting("enable_parallel_blocks_marshalling", detach)).await;
        replies.push((rows, relay.recording().len()));
    }
    assert!(replies[0].0 == replies[1].0 && replies[0].0.contains('x'), "{replies:?}");
    assert!(replies[1].1 > replies[0].1 + 32, "each detached column has a frame of its own: {replies:?}");
}

#[tokio::test]
async fn external_tables_last_for_one_query_even_for_a_reader() {
    let client = Client::connect(scratch().await.url("reader", "compression=zstd")).await.unwrap();
    let sql = "SELECT (SELECT sum(n) FROM `a b`), (SELECT count() FROM empty)";
    let query = client.query(sql).external_table("a b", [numbers(0..3), numbers(0..0), numbers(3..5)]);
    assert_eq!(shown(query.clone().external_table("empty", [numbers(0..0)])).await, "10\t0");
    assert_eq!(query.external_table("empty", []).execute().await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(client.query(sql).execute().await.unwrap_err().code(), Some(60));
}

#[tokio::test]
async fn input_reads_wall_clock_times_in_the_zone_of_the_session() {
    let db = scratch().await;
    db.run("CREATE TABLE t (seconds Int64) ENGINE = Memory").await;
    let noon =
        RecordBatch::try_from_iter([("at", Arc::new(TimestampSecondArray::from(vec![43_200])) as ArrayRef)]).unwrap();
    for options in ["", "setting.session_timezone=Asia/Tokyo", "setting.session_timezone=Asia/Dubai&revision=54463"] {
        let client = Client::connect(db.url("default", options)).await.unwrap();
        let query = client.query("INSERT INTO t SELECT toInt64(at) FROM input('at DateTime') FORMAT Native");
        assert_eq!(query.input(futures::stream::iter([Ok::<_, Error>(noon.clone())])).await.unwrap().rows, 1);
    }
    assert_eq!(db.text("SELECT seconds / 3600 FROM t ORDER BY 1").await, "3\n8\n12");
}

#[tokio::test]
async fn reports_arrive_apart_from_the_rows() {
    let db = scratch().await;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let sql = "SELECT number % 3 AS k, count() FROM numbers(30) WHERE NOT sleep(0.01) GROUP BY k WITH TOTALS ORDER BY k LIMIT 2";
    let settings =
        [("max_block_size", 5), ("interactive_delay", 1000), ("extremes", 1), ("rows_before_aggregation", 1)];
    let query = settings.iter().fold(db.client.query(sql), |query, (name, value)| query.setting(*name, value));
    assert_eq!(shown(query.clone()).await, "0\t10\n1\t10");
    let query = query.profile_events().on_progress(move |progress| record.lock().unwrap().push(progress.read_rows));
    let summary = query.execute().await.unwrap();
    let (progress, profile, seen) = (summary.progress, summary.profile.unwrap(), seen.lock().unwrap().clone());
    assert!(seen.is_sorted() && seen.last() == Some(&30), "{seen:?}");
    assert_eq!((progress.read_bytes, progress.total_rows, progress.elapsed.is_zero()), (240, 30, false));
    assert_eq!((profile.rows, profile.rows_before_limit, profile.rows_before_aggregation), (2, Some(3), Some(30)));
    assert_eq!(show(&[summary.totals.unwrap(), summary.extremes.unwrap()]), "0\t30\n0\t10\n1\t10");
    assert_eq!(summary.profile_events["SelectedRows"], 30);

    db.run("CREATE TABLE t (n UInt64, twice UInt64 DEFAULT n * 2) ENGINE = Memory").await;
    let report = db.client.insert("t").profile_events().batches([numbers(0..2), numbers(2..5)]).await.unwrap().server;
    assert_eq!(report.profile_events["InsertedRows"], 5);
    let copied = db.client.query("INSERT INTO t (n) SELECT 1 FROM numbers(4)").execute().await.unwrap();
    assert_eq!(copied.progress.written_rows, 4);
    assert!(report.table_columns.unwrap().contains("n * 2"));
    assert_eq!(db.client.table_status("t").await.unwrap(), Some(TableStatus::default()));
    assert_eq!(db.client.table_status("missing").await.unwrap(), None);
}

/// The newer engine has no logger, and so sends no Log packets.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_log_of_the_debian_server_goes_to_tracing() {
    let server = crate::debian_server::DebianServer::start();
    let client = Client::connect(format!("127.0.0.1:{}?compression=lz4", server.port)).await.unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_ansi(false);
    // Global, since a call site that another thread meets first would hide from a local one.
    tracing::subscriber::set_global_default(subscriber.with_writer(file.reopen().unwrap()).finish()).unwrap();
    client.query("SELECT 'heard'").query_id("logged").setting("send_logs_level", "debug").execute().await.unwrap();
    let log = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
    let is_ours =
        |line: &str| ["DEBUG arrowhouse::server", "'heard'", "\"logged\""].iter().all(|part| line.contains(part));
    assert!(log.lines().any(is_ours), "{log}");
}
