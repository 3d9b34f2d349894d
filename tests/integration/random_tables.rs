//! Random tables are read and inserted again, and the server compares each copy with its original.
//!
//! `ARROWHOUSE_RANDOM_TABLES` sets the number of schemas in each test.

use arrowhouse::Client;
use futures::TryStreamExt;

use crate::support::{Scratch, scratch};

/// The types that `generateRandom` fills but `generateRandomStructure` never picks.
const RARE_TYPES: [&str; 14] = [
    "BFloat16",
    "Nullable(Time)",
    "Time64(4)",
    "DateTime64(1, 'Fixed/UTC-05:45:00')",
    "Point",
    "MultiPolygon",
    "Geometry",
    "Tuple()",
    "Nullable(Tuple(a Enum8('x' = 3), b Array(String)))",
    "Variant(Array(UInt256), IPv6, LowCardinality(String), Map(UUID, Time))",
    "Dynamic",
    "Dynamic(max_types = 1)",
    "JSON",
    "JSON(max_dynamic_paths = 2, id UInt64, at.day Nullable(Date32))",
];

/// Each seed takes the next one.
const CONNECTIONS: [&str; 5] = [
    "compression=none",
    "compression=lz4&strings=view&json=struct",
    "revision=54483&strings=binary",
    "revision=54453",
    "plain_dictionaries=true",
];

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ARROWHOUSE_RANDOM_TABLES").map_or(20, |count| count.parse().unwrap())
}

async fn clients(db: &Scratch) -> Vec<Client> {
    let connect = |options| Client::connect(db.url("default", options));
    futures::future::try_join_all(CONNECTIONS.map(connect)).await.unwrap()
}

async fn copy_and_compare(db: &Scratch, clients: &[Client], seed: u64, structure: &str) {
    // Only MergeTree parts give sparse columns, and mostly NULL makes a column sparse.
    let (engine, null_ratio) = match seed % 4 {
        0 => ("MergeTree ORDER BY () SETTINGS ratio_of_defaults_for_sparse_serialization = 0.1", 0.8),
        _ => ("Memory", 0.1),
    };
    // The binary form of JSON has no fixed order of paths.
    let format = if structure.contains("JSON") { "Values" } else { "RowBinary" };
    let settings = "max_block_size = 20, max_threads = 1, output_format_json_quote_denormals = 1";
    let quoted = structure.replace('\'', "''");
    let random = format!("generateRandom('{quoted}', {seed}, 20, 3, SETTINGS null_ratio = {null_ratio})");
    let rows = format!("SELECT * FROM {random} LIMIT 50 SETTINGS {settings}");
    db.run(&format!("CREATE OR REPLACE TABLE original ENGINE = {engine} AS {rows}")).await;
    db.run("CREATE OR REPLACE TABLE copy AS original ENGINE = Memory").await;

    let client = &clients[seed as usize % clients.len()];
    let copy = async {
        let batches = client.query("SELECT * FROM original").stream().await?.inspect_ok(|batch| {
            batch.columns().iter().for_each(|array| array.to_data().validate_full().unwrap());
        });
        client.insert("copy").stream(batches).await
    };
    copy.await.unwrap_or_else(|error| panic!("seed {seed}: {structure}\n{error}"));

    let all = |table| format!("(SELECT arraySort(groupArray(formatRow('{format}', *))) FROM {table})");
    let verdict = db.text(&format!("SELECT {} = {}, count() FROM copy", all("original"), all("copy"))).await;
    assert_eq!(verdict, "1\t50", "seed {seed}: {structure}");
}

#[tokio::test]
async fn the_servers_random_schemas_survive_a_copy() {
    let db = scratch().await;
    let clients = clients(&db).await;
    for seed in seeds() {
        let structure = db.text(&format!("SELECT generateRandomStructure(8, toUInt64({seed})) FORMAT TSVRaw")).await;
        copy_and_compare(&db, &clients, seed, &structure).await;
    }
}

#[tokio::test]
async fn the_types_that_those_schemas_lack_survive_a_copy() {
    let db = scratch().await;
    let clients = clients(&db).await;
    for seed in seeds() {
        copy_and_compare(&db, &clients, seed, &rare_structure(seed)).await;
    }
}

/// Four columns of the rare types, which any four seeds in a row all have.
pub fn rare_structure(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let column = |number| {
        let ty = RARE_TYPES[(4 * seed as usize + number) % RARE_TYPES.len()];
        let shape = ["_", "_", "Array(_)", "Map(String, _)", "Tuple(a _, b Array(Array(_)))"][random.usize(..5)];
        format!("r{number} {}", shape.replace('_', ty))
    };
    (0..4).map(column).collect::<Vec<_>>().join(", ")
}
