//! The TPC-H tables, in ClickHouse and in memory.

use std::sync::Arc;

use arrowhouse::Client;
use arrowhouse::datafusion::datasource::MemTable;
use arrowhouse::datafusion::prelude::SessionContext;
use tpchgen::generators::*;
use tpchgen_arrow::*;

use crate::Result;

/// Each table's name, its primary key and its rows.
fn tables(scale: f64) -> [(&'static str, &'static str, Box<dyn RecordBatchIterator>); 8] {
    [
        ("region", "r_regionkey", Box::new(RegionArrow::new(RegionGenerator::new(scale, 1, 1)))),
        ("nation", "n_nationkey", Box::new(NationArrow::new(NationGenerator::new(scale, 1, 1)))),
        ("supplier", "s_suppkey", Box::new(SupplierArrow::new(SupplierGenerator::new(scale, 1, 1)))),
        ("customer", "c_custkey", Box::new(CustomerArrow::new(CustomerGenerator::new(scale, 1, 1)))),
        ("part", "p_partkey", Box::new(PartArrow::new(PartGenerator::new(scale, 1, 1)))),
        ("partsupp", "ps_partkey, ps_suppkey", Box::new(PartSuppArrow::new(PartSuppGenerator::new(scale, 1, 1)))),
        ("orders", "o_orderkey", Box::new(OrderArrow::new(OrderGenerator::new(scale, 1, 1)))),
        ("lineitem", "l_orderkey, l_linenumber", Box::new(LineItemArrow::new(LineItemGenerator::new(scale, 1, 1)))),
    ]
}

/// Loads the servers, and returns the tables' names and a plain DataFusion session over the same rows.
///
/// Several servers are shards. Each table is then a Distributed one, spread by a hash of its whole key.
pub async fn load(nodes: &[Client], scale: f64) -> Result<(Vec<&'static str>, SessionContext)> {
    let (mut names, in_memory) = (Vec::new(), SessionContext::new());
    for (name, key, rows) in tables(scale) {
        let schema = rows.schema().clone();
        let batches: Vec<_> = rows.collect();
        let stored = if nodes.len() > 1 { format!("{name}_part") } else { name.to_owned() };
        for node in nodes {
            node.create_table(stored.as_str(), schema.clone()).order_by(key).execute().await?;
            if nodes.len() > 1 {
                let engine = format!("Distributed(main, default, {stored}, cityHash64({key}))");
                node.query(format!("CREATE TABLE {name} AS {stored} ENGINE = {engine}")).execute().await?;
            }
        }
        nodes[0].insert(name).batches(batches.clone()).await?;
        for node in nodes {
            // So that no merge runs beside the queries.
            node.query(format!("OPTIMIZE TABLE {stored} FINAL")).execute().await?;
        }
        in_memory.register_table(name, Arc::new(MemTable::try_new(schema, vec![batches])?))?;
        names.push(name);
    }
    Ok((names, in_memory))
}
