//! The shards of a Distributed table, and what has to be alike on servers that share a statement.

use super::table::TableFacts;
use crate::Result;
use crate::client::{Query, TableName};
use crate::error::{bail, error};
use crate::sql::quote;
use crate::sql::tokens::strings;

/// One shard of a Distributed table, as the table's server names it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ShardFacts {
    /// Each with its native port.
    pub replicas: Vec<(String, u16)>,
    /// The table that has its rows. `None` where the database depends on the replica or on who asks.
    pub table: Option<TableName>,
}

impl TableFacts {
    /// The shards of a Distributed table, in order. It needs the engine's clause.
    pub(crate) async fn shards(&self, query: impl FnOnce(String) -> Query) -> Result<Vec<ShardFacts>> {
        let ("Distributed", [cluster, database, table, ..]) = (&*self.engine, &strings(&self.engine_clause)[..]) else {
            bail!(Unsupported, "{} is no Distributed table", self.name);
        };
        let sql = format!(
            "SELECT toString(shard_num), host_name, toString(port), default_database FROM system.clusters \
             WHERE cluster = {} ORDER BY shard_num, replica_num",
            with_macros(cluster)
        );
        let shard = |rows: &[[String; 4]]| {
            let replica = |[_, host, port, _]: &[String; 4]| match port.parse() {
                Ok(port) => Ok((host.clone(), port)),
                Err(_) => Err(error!(Malformed, "the server names `{port}` as a shard's port")),
            };
            let default = Some(&rows[0][3]).filter(|first| rows.iter().all(|[.., own]| own == *first));
            let database = [Some(database), default].into_iter().flatten().find(|name| !name.is_empty());
            Ok(ShardFacts {
                replicas: rows.iter().map(replica).collect::<Result<_>>()?,
                table: database.map(|database| TableName::new(database, table)),
            })
        };
        query(sql).text_rows::<4>().await?.chunk_by(|one, next| one[0] == next[0]).map(shard).collect()
    }
}

/// The SQL for a text in which each `{macro}` is replaced by its value.
fn with_macros(text: &str) -> String {
    let part = |(at, part): (usize, &str)| match at % 2 {
        0 => quote::string(part),
        _ => format!("getMacro({})", quote::string(part)),
    };
    format!("concat('', {})", Vec::from_iter(text.split(['{', '}']).enumerate().map(part)).join(", "))
}

impl TableName {
    /// The condition that no user has a row policy on it. An empty name stands for all tables of a database.
    pub(crate) fn has_no_row_policy(&self) -> String {
        let own = self.is_in(&format!("if(table = '', {}, table)", quote::string(self.table())));
        format!("(SELECT count() FROM system.row_policies WHERE {own}) = 0")
    }
}

/// What gives a statement its meaning on a server, apart from its tables: the release, the time zone and the settings.
#[derive(Debug, PartialEq)]
pub(crate) struct Environment(Vec<[String; 2]>);

impl Environment {
    pub(crate) async fn of(query: impl FnOnce(String) -> Query) -> Result<Self> {
        // These two belong to a connection, and no shard's statement depends on them.
        let sql = "SELECT name, value FROM system.settings \
                   WHERE changed AND name NOT IN ('network_compression_method', 'database') \
                   UNION ALL SELECT extract(version(), '^[0-9]+[.][0-9]+'), timezone()";
        let mut rows = query(sql.into()).text_rows().await?;
        rows.sort();
        Ok(Self(rows))
    }
}

/// The port on which the server speaks TLS. Asking fails if it has none.
pub(crate) async fn tls_port(query: impl FnOnce(String) -> Query) -> Option<u16> {
    let rows = query("SELECT toString(getServerPort('tcp_port_secure'))".into()).text_rows::<1>().await;
    rows.ok()?.first()?[0].parse().ok()
}
