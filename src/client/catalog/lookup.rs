//! Asks `system.tables` for just the facts that a caller needs, in one query.

use super::table::TableFacts;
use crate::Result;
use crate::client::{Query, TableName};
use crate::error::code::ACCESS_DENIED;
use crate::protocol::release::{Feature, Release};
use crate::sql::quote;
use crate::sql::statement::Statement;
use crate::sql::tokens::strings;

/// The SQL for one of a table's facts, and where its text goes. Each costs the server work for every table listed.
#[derive(Clone, Copy)]
pub(crate) struct Fact(&'static str, fn(&mut TableFacts, String));

impl Fact {
    pub(crate) const UUID: Self = Self("toString(uuid)", |table, text| table.uuid = text);
    pub(crate) const ENGINE: Self = Self("engine", |table, text| table.engine = text);
    pub(crate) const ENGINE_CLAUSE: Self = Self("engine_full", |table, text| table.engine_clause = text);
    pub(crate) const DATABASE_ENGINE: Self = Self("database_engine", |table, text| table.database_engine = text);
    pub(crate) const DEFINITION: Self = Self("create_table_query", |table, text| table.definition = text);
    pub(crate) const COMMENT: Self = Self("comment", |table, text| table.comment = text);
    pub(crate) const PARTITION_KEY: Self = Self("partition_key", |table, text| table.partition_key = text);
    pub(crate) const SORTING_KEY: Self = Self("sorting_key", |table, text| table.sorting_key = text);
    pub(crate) const PRIMARY_KEY: Self = Self("primary_key", |table, text| table.primary_key = text);
    pub(crate) const ROWS: Self =
        Self("ifNull(toString(total_rows), '')", |table, text| table.rows = text.parse().ok());
    pub(crate) const BYTES: Self =
        Self("ifNull(toString(total_bytes), '')", |table, text| table.bytes = text.parse().ok());
    pub(crate) const VIEWS: Self =
        Self("toString(arrayZip(dependencies_database, dependencies_table))", |table, text| {
            table.views = strings(&text).chunks_exact(2).map(|pair| TableName::new(&pair[0], &pair[1])).collect();
        });

    /// The keys and the definition, to plan by. A definition is long, so it comes only if the keys do not tell all.
    #[cfg(feature = "datafusion")]
    pub(crate) const STRUCTURE: [Self; 3] = [
        Self("toValidUTF8(partition_key)", Self::PARTITION_KEY.1),
        Self("toValidUTF8(sorting_key)", Self::SORTING_KEY.1),
        Self(
            "toValidUTF8(if(engine NOT LIKE '%MergeTree' \
             OR multiSearchAny(create_table_query, [' INDEX ', ' PROJECTION ', ' DESC']), create_table_query, ''))",
            Self::DEFINITION.1,
        ),
    ];

    /// The engine's clause, if that names the tables that have the rows.
    #[cfg(feature = "datafusion")]
    pub(crate) const SOURCES: Self =
        Self("if(engine IN ('Distributed', 'Merge'), toValidUTF8(engine_full), '')", Self::ENGINE_CLAUSE.1);

    #[cfg(feature = "datafusion")]
    pub(crate) const IS_IN_CURRENT_DATABASE: Self =
        Self("toString(database = currentDatabase())", |table, text| table.is_in_current_database = text == "1");

    /// The primary key, or nothing if this release would skip rows that lie within a range of it.
    ///
    /// That is so for a descending part after the first, and for partitions by an integer that is narrowed, turned
    /// round or taken for a date.
    pub(crate) fn range_key(release: Release) -> Self {
        let sql = match release.has(Feature::DescendingKeys) && release.has(Feature::KeysThatWrap) {
            true => "primary_key",
            false => {
                "if(match(engine_full, 'ORDER BY [(].*, .* DESC') OR match(partition_key, 'toU?Int|CAST|intDiv.*-') \
                 OR arrayExists(kind -> position(create_table_query, concat('`', \
                 extract(partition_key, 'toDate(?:32)?[(]`?([^`,)]+)'), '` ', kind)) > 0, ['Int', 'UInt']), '', \
                 primary_key)"
            }
        };
        Self(sql, |table, text| table.range_key = text)
    }
}

/// Which tables to ask about. The server leaves out those that the user may not see.
pub(crate) struct TableLookup {
    condition: String,
    /// The table function that lists the tables of other servers.
    source: Option<String>,
}

impl TableLookup {
    pub(super) fn matching(condition: String) -> Self {
        Self { condition, source: None }
    }

    pub(crate) fn named(table: &TableName) -> Self {
        Self::matching(table.is_in("name"))
    }

    pub(crate) fn temporary(name: &str) -> Self {
        Self::matching(format!("is_temporary AND name = {}", quote::string(name)))
    }

    pub(crate) fn starting_with(database: &str, prefix: &str) -> Self {
        Self::matching(format!(
            "database = {} AND startsWith(name, {})",
            quote::string(database),
            quote::string(prefix)
        ))
    }

    /// These tables, and any of the same names in each other's databases.
    #[cfg(feature = "datafusion")]
    pub(crate) fn among(tables: &[&TableName]) -> Self {
        let databases = Vec::from_iter(tables.iter().map(|table| table.database_sql())).join(", ");
        let names = quote::strings(tables.iter().map(|table| table.table()));
        Self::matching(format!("database IN ({databases}) AND name IN ({names})"))
    }

    /// The tables that a text with these words may name.
    #[cfg(feature = "datafusion")]
    pub(crate) fn named_by<'a>(words: impl Iterator<Item = &'a String>) -> Self {
        let words = quote::strings(words);
        Self::matching(format!("(database = currentDatabase() OR has([{words}], database)) AND has([{words}], name)"))
    }

    /// The tables that a Merge table reads, by the arguments of its engine.
    #[cfg(feature = "datafusion")]
    pub(crate) fn merged_by(engine_clause: &str) -> Option<Self> {
        let [databases, tables] =
            <[String; 2]>::try_from(strings(engine_clause)).ok()?.map(|text| quote::string(&text));
        let test = if engine_clause.starts_with("Merge(REGEXP") { "match" } else { "equals" };
        Some(Self::matching(format!("{test}(database, {databases}) AND match(name, {tables})")))
    }

    /// Finds nothing unless `condition` holds, which spares that a query of its own.
    pub(crate) fn only_if(self, condition: &str) -> Self {
        Self { condition: format!("{} AND {condition}", self.condition), ..self }
    }

    /// Asks the servers of a cluster instead.
    pub(crate) fn on_cluster(self, cluster: &str) -> Self {
        Self { source: Some(format!("cluster({}, system.tables)", quote::string(cluster))), ..self }
    }

    /// The same for every replica, and not one of each shard.
    pub(crate) fn on_every_server(self, cluster: &str) -> Self {
        Self { source: Some(format!("clusterAllReplicas({}, system.tables)", quote::string(cluster))), ..self }
    }

    pub(crate) async fn one(&self, facts: &[Fact], query: impl FnOnce(String) -> Query) -> Result<Option<TableFacts>> {
        Ok(self.all(facts, query).await?.pop())
    }

    /// The table on this server, or else on a server of `cluster`, if the user may look there.
    pub(crate) async fn here_or_on(
        self,
        cluster: Option<&str>,
        facts: &[Fact],
        query: impl Fn(String) -> Query,
    ) -> Result<Option<TableFacts>> {
        let local = self.one(facts, &query).await?;
        let Some(cluster) = cluster.filter(|_| local.is_none()) else { return Ok(local) };
        unless_denied(self.on_cluster(cluster).one(facts, &query).await)
    }

    pub(crate) async fn all(&self, facts: &[Fact], query: impl FnOnce(String) -> Query) -> Result<Vec<TableFacts>> {
        let rows = query(self.sql(facts)).text_rows_of_width(2 + facts.len()).await?;
        let table = |mut row: Vec<String>| {
            let texts = row.split_off(2);
            let mut table = TableFacts::named(listed_name(&row[0], &row[1]));
            for (Fact(_, store), text) in facts.iter().zip(texts) {
                store(&mut table, text);
            }
            table
        };
        Ok(rows.into_iter().map(table).collect())
    }

    fn sql(&self, facts: &[Fact]) -> String {
        let list = Vec::from_iter(["database", "name"].into_iter().chain(facts.iter().map(|fact| fact.0))).join(", ");
        let mut tables = format!("{} WHERE {}", self.source.as_deref().unwrap_or("system.tables"), self.condition);
        if facts.iter().any(|fact| fact.0 == Fact::DATABASE_ENGINE.0) {
            let databases = "SELECT name AS database_name, engine AS database_engine FROM system.databases";
            tables = format!("(SELECT * FROM {tables}) AS t JOIN ({databases}) AS d ON d.database_name = t.database");
        }
        format!("SELECT {list} FROM {tables}")
    }
}

pub(crate) fn unless_denied<T: Default>(answer: Result<T>) -> Result<T> {
    match answer {
        Err(error) if error.code() == Some(ACCESS_DENIED) => Ok(T::default()),
        answer => answer,
    }
}

/// The server lists a temporary table under an empty database.
pub(super) fn listed_name(database: &str, table: &str) -> TableName {
    if database.is_empty() { TableName::bare(table) } else { TableName::new(database, table) }
}

impl TableFacts {
    /// The values of a MergeTree's settings: its own, or else the server's defaults. Only those take a query.
    ///
    /// One that the server does not know is empty.
    pub(crate) async fn settings<const N: usize>(
        &self,
        names: [&str; N],
        query: impl FnOnce(String) -> Query,
    ) -> Result<[String; N]> {
        let own = Statement::new(&self.engine_clause).settings;
        let mut known: Vec<_> = own.into_iter().map(|setting| [setting.name, setting.value]).collect();
        if !names.iter().all(|name| known.iter().any(|[own, _]| own == name)) {
            let defaults = if self.shares_parts() { "replicated_merge_tree_settings" } else { "merge_tree_settings" };
            let sql = format!("SELECT name, value FROM system.{defaults} WHERE name IN ({})", quote::strings(names));
            known.extend(query(sql).text_rows::<2>().await?);
        }
        Ok(names
            .map(|name| known.iter().find(|[own, _]| own == name).map(|[_, value]| value.clone()).unwrap_or_default()))
    }

    /// Whether it has detached parts, or another object knows it by more than its name.
    pub(crate) async fn has_ties(&self, query: impl FnOnce(String) -> Query) -> Result<bool> {
        let sql = format!(
            "SELECT name FROM system.detached_parts WHERE {} UNION ALL SELECT name FROM system.tables WHERE {} AND \
             (startsWith(name, '.inner') OR notEmpty(loading_dependent_table))",
            self.name.is_in("table"),
            self.name.is_in("name"),
        );
        Ok(!query(sql).text_rows::<1>().await?.is_empty())
    }
}

impl TableName {
    /// The SQL for the name of its database.
    pub(super) fn database_sql(&self) -> String {
        self.database().map_or("currentDatabase()".into(), quote::string)
    }

    /// The condition for its rows in a system table, which has the table's name in `column`.
    pub(crate) fn is_in(&self, column: &str) -> String {
        format!("database = {} AND {column} = {}", self.database_sql(), quote::string(self.table()))
    }

    /// The table function that lists its primary index.
    pub(crate) fn index_sql(&self) -> String {
        format!("mergeTreeIndex({}, {})", self.database_sql(), quote::string(self.table()))
    }
}
