//! The table provider.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, internal_err, not_impl_err};
use datafusion::datasource::DefaultTableSource;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableSource, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::function::QueryFunction;
use crate::Client;
use crate::client::ranges::Distribution;
use crate::datafusion::pushdown::remote::{Description, Profile, Relation, RemoteQuery, depends_on_neighbours};
use crate::datafusion::scan::Scan;
use crate::datafusion::write::InsertTarget;
use crate::datafusion::{LocalStep, TableOptions};
use crate::error::bail;
use crate::protocol::release::Feature;
use crate::sql::quote;
use crate::types::Type;

/// A ClickHouse table, view or query as a DataFusion [`TableProvider`].
///
/// It comes from [`Client::table`] or [`Client::query_table`], and keeps the columns that it found then.
#[derive(Debug)]
pub struct ClickHouseTable {
    query: RemoteQuery,
    target: Option<InsertTarget>,
    options: TableOptions,
    /// The local steps above it in one plan.
    local_steps: Arc<[LocalStep]>,
    /// The shards that may each run the query, since the plan combines their results.
    shards: Option<Arc<Distribution>>,
}

impl ClickHouseTable {
    /// The table that a scan reads or an insert fills, if it is one of ClickHouse.
    pub(crate) fn behind(source: &Arc<dyn TableSource>) -> Option<&Self> {
        source.as_ref().downcast_ref::<DefaultTableSource>()?.table_provider.downcast_ref()
    }

    /// The result of a plan that was pushed down.
    pub(crate) fn of_query(query: RemoteQuery, options: TableOptions) -> Self {
        Self { query, target: None, options, local_steps: [].into(), shards: None }
    }

    /// The results of a plan on each of these shards. Nothing more can be pushed into it.
    pub(crate) fn of_shards(query: RemoteQuery, options: TableOptions, shards: Arc<Distribution>) -> Self {
        Self { shards: Some(shards), ..Self::of_query(query, options.pushdown(false)) }
    }

    /// The same rows, for a scan that shows why the steps above it are local.
    pub(crate) fn beneath(&self, local_steps: Vec<LocalStep>) -> Self {
        let shards = self.shards.clone();
        Self { local_steps: local_steps.into(), shards, ..Self::of_query(self.query.clone(), self.options.clone()) }
    }

    /// The same table, read with `FINAL`.
    pub(crate) fn with_final(&self) -> Option<Self> {
        Some(Self::of_query(self.query.with_final()?, self.options.clone()))
    }

    /// The same table, opened anew with further settings.
    pub(crate) async fn with_settings(&self, settings: &[(String, String)]) -> Result<Arc<Self>> {
        let Some((relation, _)) = self.query.relation() else { return internal_err!("a table has no relation") };
        let options = settings.iter().fold(self.options.clone(), |options, (name, value)| options.setting(name, value));
        Ok(Self::open(self.profile().client(), relation.clone(), options).await?)
    }

    pub(crate) fn profile(&self) -> &Profile {
        self.query.profile()
    }

    pub(crate) fn has_settings(&self, settings: &[(String, String)]) -> bool {
        settings.iter().all(|setting| self.options.settings.contains(setting))
    }

    /// The rows that the server's `SAMPLE` clause gives, unless this is a query.
    pub(crate) fn sampled(&self, clause: &str) -> Option<Result<Arc<dyn TableProvider>>> {
        let (Relation::Table(name), is_final) = self.query.relation()? else { return None };
        let columns: Vec<_> = self.schema().fields().iter().map(|field| quote::identifier(field.name())).collect();
        let sql = format!("SELECT {} FROM {name}{} {clause}", columns.join(", "), if is_final { " FINAL" } else { "" });
        let (client, options) = (self.profile().client().clone(), self.options.clone().use_final(false));
        Some(QueryFunction { client, options }.open(&sql))
    }

    pub(crate) fn stored_type(&self, column: &str) -> Option<&Type> {
        self.query.stored_type(column)
    }

    pub(crate) async fn is_view(&self) -> crate::Result<bool> {
        self.query.is_view().await
    }

    /// What a larger query can be built on, unless pushdown is off.
    pub(crate) fn pushable(&self) -> Option<(&RemoteQuery, &TableOptions)> {
        self.options.pushdown.then_some((&self.query, &self.options))
    }

    /// What plans a scan of this table, and the query to start from.
    pub(crate) fn steps<'a>(&self, state: &'a dyn Session, filters: &'a [Expr]) -> (Scan<'a>, RemoteQuery) {
        let (pushdown, sends_keys) = (self.options.pushdown, self.options.sends_local_rows != Some(false));
        let (local_steps, shards) = (self.local_steps.clone(), self.shards.clone());
        (Scan { state, filters, pushdown, sends_keys, local_steps, shards }, self.query.clone())
    }

    pub(crate) fn target(&self, operation: InsertOp) -> Result<&InsertTarget> {
        match (&self.target, operation) {
            (Some(target), InsertOp::Append | InsertOp::Overwrite) => Ok(target),
            (None, _) => not_impl_err!("cannot insert into a table that is the result of a ClickHouse query"),
            (_, InsertOp::Replace) => refuse("REPLACE INTO"),
        }
    }

    pub(crate) async fn open(client: &Client, relation: Relation, options: TableOptions) -> crate::Result<Arc<Self>> {
        let profile = Profile::new(client, options.settings.clone());
        let description = Description::of(&profile, &relation).await?;
        if let Relation::Table(name) = &relation
            && options.use_final
            && description.is_view()
        {
            bail!(Usage, "the server ignores FINAL on the view {name}; use the setting final = 1");
        }
        Self::described(client, relation, description, options)
    }

    pub(crate) fn described(
        client: &Client,
        relation: Relation,
        description: Description,
        options: TableOptions,
    ) -> crate::Result<Arc<Self>> {
        let profile = Profile::new(client, options.settings.clone());
        let columns = &description.columns;
        if let Some(column) = columns.iter().find(|column| column.renamed && !profile.has(Feature::ColumnAliases)) {
            bail!(
                Unsupported,
                "the query repeats the name of column `{}`; on this release give each its own",
                column.name()
            );
        }
        let target = match &relation {
            Relation::Table(name) => Some(InsertTarget::new(client, name, columns, &options)?),
            Relation::Query(_) if options.use_final => {
                bail!(Usage, "FINAL applies to a table; write it in the query, or use the setting final = 1")
            }
            Relation::Query(_) => None,
        };
        let query = RemoteQuery::of_table(profile, relation, description, options.use_final);
        Ok(Arc::new(Self { target, ..Self::of_query(query, options) }))
    }
}

#[async_trait]
impl TableProvider for ClickHouseTable {
    fn schema(&self) -> SchemaRef {
        self.query.schema()
    }

    fn table_type(&self) -> TableType {
        if self.target.is_some() { TableType::Base } else { TableType::View }
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.target.as_ref()?.omitted_marker(column)
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let keep_in_plan = filters.iter().any(|filter| depends_on_neighbours(filter));
        let can_go = |filter: &Expr| self.query.check_filter(filter).is_ok();
        let support = |filter: &&Expr| match self.options.pushdown && can_go(filter) {
            true if keep_in_plan => TableProviderFilterPushDown::Inexact,
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection = projection.cloned().unwrap_or_else(|| (0..self.schema().fields().len()).collect());
        let (steps, query) = self.steps(state, filters);
        steps.plan(query, projection, limit).await
    }

    async fn insert_into(
        &self,
        _state: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.target(operation)?.plan(input, replaced_by(operation))
    }

    // DataFusion's optimizer can drop a predicate before it arrives here, so these would touch every row.
    async fn delete_from(&self, _: &dyn Session, _: Vec<Expr>) -> Result<Arc<dyn ExecutionPlan>> {
        refuse("DELETE")
    }

    async fn update(&self, _: &dyn Session, _: Vec<(String, Expr)>, _: Vec<Expr>) -> Result<Arc<dyn ExecutionPlan>> {
        refuse("UPDATE")
    }

    async fn truncate(&self, _: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        refuse("TRUNCATE")
    }
}

pub(crate) fn replaced_by(operation: InsertOp) -> Option<crate::Replace> {
    (operation == InsertOp::Overwrite).then_some(crate::Replace::Table)
}

pub(crate) fn refuse<T>(statement: &str) -> Result<T> {
    not_impl_err!("{statement} is not supported on a ClickHouse table; use ClickHouse's own SQL for that")
}
