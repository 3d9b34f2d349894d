//! `INSERT … SELECT` within one server, as one statement there.
//!
//! The server converts values without a word, and counts the rows of views with the table's. So this is only for a
//! table that stores its rows by itself, and for values that have their columns' types already.

use std::fmt::{self, Formatter};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};

use super::InsertTarget;
use crate::client::catalog::{Fact, Folding, TableFacts, TableLookup};
use crate::datafusion::pushdown::remote::{Relation, RemoteQuery, Task, describe};
use crate::protocol::release::Feature;
use crate::protocol::settings::Setting;
use crate::sql::quote;
use crate::types::Type;

/// As a table, it has one row with the count.
#[derive(Clone, Debug)]
pub(crate) struct ServerInsert {
    task: Task,
    keeps_order: bool,
    no_input: SchemaRef,
}

impl ServerInsert {
    /// `None` if the rows of `query`, which are for these `columns`, have to travel.
    pub(crate) async fn of(target: &InsertTarget, columns: &[&str], query: &RemoteQuery) -> Option<Self> {
        let profile = target.profile();
        let is_plain = !profile.client().is_session() && !profile.has_deduplication_token() && !query.has_shards();
        if !is_plain || profile != *query.profile() || query.schema().fields().len() != columns.len() {
            return None;
        }
        let facts = [Fact::ENGINE, Fact::ENGINE_CLAUSE, Fact::VIEWS];
        let (lookup, relation) = (TableLookup::named(&target.table), Relation::Table(target.table.clone()));
        let table = lookup.one(&facts, |sql| profile.query(sql)).await.ok()??;
        let stored = describe(&profile, &relation).await.ok()?;
        let fits = |(name, given): (&&str, &Type)| {
            stored.iter().any(|column| column.name() == *name && values_of(&column.ty) == values_of(given))
        };
        let tells_blocks_apart = profile.has(Feature::TokensInViews) || !may_deduplicate(&table);
        if !table.holds_rows() || !table.views.is_empty() || !tells_blocks_apart {
            return None;
        }
        columns.iter().zip(query.server_types()).all(fits).then_some(())?;
        let (names, task) = (Vec::from_iter(columns.iter().map(|name| quote::identifier(name))), query.task());
        let sql = format!("INSERT INTO {} ({}) {}", target.table, names.join(", "), task.sql);
        let keeps_order = table.folding() != Folding::None;
        Some(Self { task: Task { sql, ..task }, keeps_order, no_input: Arc::new(Schema::empty()) })
    }
}

fn may_deduplicate(table: &TableFacts) -> bool {
    table.shares_parts() || table.engine_clause.contains(table.deduplication_window_setting())
}

/// Without what only says how values are kept or shown. A NULL that does not fit fails the insert.
fn values_of(ty: &Type) -> Type {
    ty.rewrite(&mut |part| match part {
        Type::Nullable(inner) | Type::LowCardinality(inner) => Some(values_of(inner)),
        Type::DateTime(_) => Some(Type::DateTime(None)),
        Type::DateTime64(digits, _) => Some(Type::DateTime64(*digits, None)),
        _ => None,
    })
}

#[async_trait]
impl TableProvider for ServerInsert {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("count", DataType::UInt64, false)]))
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let nothing = Arc::new(EmptyExec::new(self.no_input.clone()));
        Ok(Arc::new(DataSinkExec::new(nothing, Arc::new(self.clone()), None)))
    }
}

#[async_trait]
impl DataSink for ServerInsert {
    fn schema(&self) -> &SchemaRef {
        &self.no_input
    }

    async fn write_all(&self, _: SendableRecordBatchStream, _: &Arc<TaskContext>) -> Result<u64> {
        let mut insert = self.task.request(self.task.sql.clone()).setting("insert_null_as_default", 0);
        insert.request.needs.token = true;
        // The last row of a key wins.
        insert.request.settings.extend(self.keeps_order.then(|| Setting::new("max_insert_threads", 1)));
        Ok(insert.execute().await?.progress.written_rows)
    }
}

impl DisplayAs for ServerInsert {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        write!(f, "ClickHouse sql={}", self.task.sql)
    }
}

/// Marks a session whose inserts have to land whole or not at all, which the server's own statement does not promise.
pub(crate) struct StagedInserts;
