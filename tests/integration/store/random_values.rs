//! Random values of every type go through each format and back, and the server compares them with the originals.
//!
//! `ARROWHOUSE_RANDOM_TABLES` sets the number of tables.

use arrowhouse::{JsonLayout, ReadOptions};

use crate::random_tables::rare_structure;
use crate::support::{Scratch, scratch, seeds};

/// What a file holds, from the least to the most.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    /// Which has no bits of a NaN.
    Text,
    /// But only the text of those in a Variant, a Dynamic or JSON.
    Values,
    Types,
}

const FILES: [(&str, JsonLayout, Holds); 10] = [
    ("native", JsonLayout::Text, Holds::Types),
    ("arrow", JsonLayout::Struct, Holds::Types),
    ("arrows", JsonLayout::Struct, Holds::Types),
    ("arrow", JsonLayout::Text, Holds::Values),
    ("parquet", JsonLayout::Text, Holds::Values),
    ("parquet", JsonLayout::Struct, Holds::Values),
    ("jsonl", JsonLayout::Text, Holds::Text),
    ("csv", JsonLayout::Struct, Holds::Text),
    ("tsv", JsonLayout::Text, Holds::Text),
    ("tsv", JsonLayout::Struct, Holds::Text),
];

/// A hash of each column's rows. The paths of JSON have no fixed order in the binary form, so its bytes are sorted.
async fn hashes(db: &Scratch, table: &str, columns: &[(String, String)], holds: Holds) -> Vec<String> {
    let hash = |(name, ty): &(String, String)| {
        let text = format!("replaceAll(formatRow('JSONEachRow', {name}), '-nan', 'nan')");
        let bytes = format!("formatRow('RowBinary', {name})");
        let varies = ["JSON", "Dynamic", "Variant", "Geometry"].iter().any(|word| ty.contains(word));
        let value = match (holds, varies) {
            (Holds::Text, _) | (Holds::Values, true) => text,
            (Holds::Types, true) if ty.contains("JSON") || ty.contains("Dynamic") => {
                format!("{text}, arraySort(splitByString('', {bytes}))")
            }
            _ => bytes,
        };
        format!("sum(cityHash64(id, {value}))")
    };
    let hashes = columns.iter().map(hash).collect::<Vec<_>>().join(", ");
    let sql = format!("SELECT {hashes} FROM {table} SETTINGS output_format_json_quote_denormals = 1");
    db.text(&sql).await.split('\t').map(str::to_owned).collect()
}

#[tokio::test]
async fn random_values_come_back_from_each_format() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    for seed in seeds("ARROWHOUSE_RANDOM_TABLES", 4) {
        let usual = db.text(&format!("SELECT generateRandomStructure(4, toUInt64({seed})) FORMAT TSVRaw")).await;
        let structure = format!("{}, {usual}", rare_structure(seed)).replace('\'', "''");
        let rows = format!("SELECT rowNumberInAllBlocks() AS id, * FROM generateRandom('{structure}', {seed}, 20, 3)");
        let settings = "max_block_size = 20, max_threads = 1";
        db.run(&format!("CREATE OR REPLACE TABLE original ENGINE = Memory AS {rows} LIMIT 40 SETTINGS {settings}"))
            .await;
        let described = db.text("DESCRIBE original").await;
        let column = |line: &str| line.split_once('\t').map(|(name, ty)| (format!("`{name}`"), ty.to_owned()));
        let columns: Vec<_> = described.lines().filter_map(column).collect();
        for (extension, json, holds) in FILES {
            let (file, way) =
                (folder.path().join(format!("t.{extension}")), format!("seed {seed}, {extension}, {json:?}"));
            db.run("CREATE OR REPLACE TABLE copy AS original").await;
            let trip = async {
                let query = db.client.query("SELECT * FROM original").read_options(ReadOptions::default().json(json));
                query.export(&file).await?;
                db.client.insert("copy").import(&file).await
            };
            trip.await.unwrap_or_else(|error| panic!("{way}: {structure}\n{error}"));
            let expected = hashes(&db, "original", &columns, holds).await;
            let found = hashes(&db, "copy", &columns, holds).await;
            for ((expected, found), column) in expected.iter().zip(&found).zip(&columns) {
                assert_eq!(found, expected, "{way}: {column:?}");
            }
        }
    }
}
