//! The results that are measured. Each is most of a gigabyte on the wire.

use arrowhouse::Client;

use crate::Result;

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub rows: usize,
    /// Expressions over `number`, and over `noise`, which is its hash.
    pub columns: &'static str,
    /// Whether the rows are computed beforehand, so that the server has little to do but send them.
    pub stored: bool,
}

pub const ALL: &[Workload] = &[
    Workload { name: "numbers", rows: 100_000_000, columns: "number", stored: false },
    Workload {
        name: "numerics",
        rows: 20_000_000,
        columns: "noise::UInt8 AS u8, noise::UInt16 AS u16, noise::UInt32 AS u32, noise AS u64,
                  noise::Int8 AS i8, noise::Int16 AS i16, noise::Int32 AS i32, noise::Int64 AS i64,
                  noise::Float32 AS f32, noise::Float64 AS f64",
        stored: true,
    },
    Workload { name: "short_strings", rows: 50_000_000, columns: "(noise % 100000000)::String AS code", stored: true },
    Workload {
        name: "urls",
        rows: 10_000_000,
        columns: "format('https://example.org/{}/{}?no={}', hex(noise), repeat('x', number % 60), number) AS url",
        stored: true,
    },
    Workload {
        name: "mixed",
        rows: 20_000_000,
        columns: "(noise % 1000)::String::LowCardinality(String) AS label,
                  number % 7 > 0 ? number::Int32 : NULL AS amount,
                  range((number % 6)::UInt32) AS items,
                  number % 5 > 0 ? number::String : NULL AS note,
                  number::DateTime('UTC') AS moment",
        stored: true,
    },
];

/// Read with `json=struct`. The other clients have no such form, so it is not among those that are compared.
#[allow(dead_code, reason = "only one of the benchmarks that share this file reads it")]
pub const JSON_PATHS: Workload = Workload {
    name: "json_paths",
    rows: 20_000_000,
    columns: r#"format('{{"id": {}, "price": {}.25, "user": {{"name": "n{}"}}}}', noise, number, noise % 100000000)
                ::JSON(id UInt64, price Float64, user.name String) AS doc"#,
    stored: true,
};

impl Workload {
    /// Returns the query that reads the rows.
    pub async fn prepare(&self, client: &Client) -> Result<String> {
        let Self { name, rows, columns, stored } = self;
        let select = format!("WITH intHash64(number) AS noise SELECT {columns} FROM numbers({rows})");
        if !stored {
            return Ok(select);
        }
        client.query(format!("CREATE TABLE {name} ENGINE = Memory AS {select}")).execute().await?;
        Ok(format!("SELECT * FROM {name}"))
    }

    pub async fn remove(&self, client: &Client) -> Result<()> {
        client.query(format!("DROP TABLE IF EXISTS {} SYNC", self.name)).execute().await?;
        Ok(())
    }
}
