//! The servers that share a database or a table with this one.

use crate::Result;
use crate::client::{Query, TableName};
use crate::sql::quote;

/// The engine of the database that a table is in, or would be in.
pub(crate) async fn database_engine(table: &TableName, query: impl FnOnce(String) -> Query) -> Result<String> {
    let sql = format!("SELECT engine FROM system.databases WHERE name = {}", table.database_sql());
    Ok(query(sql).text_value().await?.unwrap_or_default())
}

/// How many shards a cluster has, and how many servers. A Replicated database is a cluster too.
pub(crate) async fn cluster_size(cluster: &str, query: impl FnOnce(String) -> Query) -> Result<[u64; 2]> {
    let name = match cluster.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
        Some(name) => format!("getMacro({})", quote::string(name)),
        None => quote::string(cluster),
    };
    let sizes = "toString(ifNull(uniqExact(shard_num), 0)), toString(count())";
    query(format!("SELECT {sizes} FROM system.clusters WHERE cluster = {name}")).numbers().await
}

/// The cluster in which this server has the most replicas. One from the configuration comes before a database's own,
/// which may lack a login.
pub(crate) async fn cluster_of_replicas(query: impl FnOnce(String) -> Query) -> Result<Option<String>> {
    let sql = "SELECT cluster FROM system.clusters \
               WHERE (cluster, shard_num) IN (SELECT cluster, shard_num FROM system.clusters WHERE is_local) \
               GROUP BY cluster HAVING count() > 1 \
               ORDER BY cluster IN (SELECT name FROM system.databases), count() DESC, cluster LIMIT 1";
    query(sql.into()).text_value().await
}

/// The table function that runs `select` on every server of a cluster.
pub(crate) fn on_every_server(cluster: &str, select: &str) -> String {
    format!("clusterAllReplicas({}, view({select}))", quote::string(cluster))
}
