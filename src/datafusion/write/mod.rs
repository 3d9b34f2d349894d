//! `INSERT INTO`.

pub(crate) mod fan_out;
pub(crate) mod on_server;

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Formatter};
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::common::metadata::FieldMetadata;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::expressions::CastExpr;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use futures::future::try_join_all;

use self::fan_out::fan_out;
use super::TableOptions;
use super::pushdown::remote::{Column, Profile};
use super::repairs::values::refuse_other_paths;
use super::scan::pick_columns;
use crate::client::Purpose;
use crate::jobs::Scope;
use crate::sql::quote;
use crate::{Client, Error, ErrorKind, FrontEnd, Insert, Replace, TableName};

/// The field metadata that tells a column which an INSERT omits from one that it sets to NULL.
const OMITTED_KEY: &str = "arrowhouse.omitted";

/// A table that rows can be inserted into.
#[derive(Clone, Debug)]
pub(crate) struct InsertTarget {
    client: Client,
    pub table: TableName,
    options: TableOptions,
    omitted_markers: HashMap<String, Expr>,
    computed: Vec<String>,
}

impl InsertTarget {
    pub(super) fn new(
        client: &Client,
        table: &TableName,
        columns: &[Column],
        options: &TableOptions,
    ) -> crate::Result<Self> {
        let metadata = FieldMetadata::new(BTreeMap::from([(OMITTED_KEY.to_owned(), String::new())]));
        let marker = |column: &Column| {
            let null = ScalarValue::try_from(column.field.data_type())
                .map_err(|error| Error::wrap(ErrorKind::Unsupported, error).in_column(column.name()))?;
            Ok((column.name().to_owned(), Expr::Literal(null, Some(metadata.clone()))))
        };
        let computed = columns.iter().filter(|column| column.is_computed());
        Ok(Self {
            client: client.clone(),
            table: table.clone(),
            options: options.clone(),
            omitted_markers: columns.iter().map(marker).collect::<crate::Result<_>>()?,
            computed: computed.map(|column| column.name().to_owned()).collect(),
        })
    }

    /// What DataFusion is to put in a column that an INSERT omits.
    pub(super) fn omitted_marker(&self, column: &str) -> Option<&Expr> {
        self.omitted_markers.get(column)
    }

    pub(super) fn profile(&self) -> Profile {
        Profile::new(&self.client, self.options.settings.clone())
    }

    /// The columns of an INSERT's input that are not markers. The server fills in its defaults for the rest.
    pub(super) fn given_columns(&self, input: &Schema) -> Result<Vec<usize>> {
        let mut given = Vec::new();
        for (index, field) in input.fields().iter().enumerate() {
            let name = field.name();
            if field.metadata().contains_key(OMITTED_KEY) {
                continue;
            }
            if self.computed.contains(name) {
                return plan_err!(
                    "column `{name}` of {} is MATERIALIZED or ALIAS, so the server computes it; \
                     list the other columns in the INSERT",
                    self.table
                );
            }
            given.push(index);
        }
        Ok(given)
    }

    pub(super) fn plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        replace: Option<Replace>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        refuse_dropped_paths(&input)?;
        let input = pick_columns(&self.given_columns(&input.schema())?, input)?;
        let connections = self.connections()?;
        let sink = ClickHouseSink { target: self.clone(), connections, replace, schema: input.schema() };
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(sink), None)))
    }

    fn connections(&self) -> Result<usize> {
        // The scan that feeds them counts against a cap on concurrent queries too.
        let most = if self.client.is_session() { 1 } else { (self.profile().settings().most_at_once() / 2).max(1) };
        let wanted = self.options.insert_connections.get().min(most);
        if wanted > 1 && self.profile().has_deduplication_token() {
            return plan_err!(
                "with one insert_deduplication_token on several connections, the server would drop rows as duplicates"
            );
        }
        Ok(wanted)
    }
}

/// DataFusion casts an insert's columns by itself, also in a session that lacks our repairs.
fn refuse_dropped_paths(input: &Arc<dyn ExecutionPlan>) -> Result<()> {
    let check = |step: &Arc<dyn ExecutionPlan>| {
        if let Some(projection) = step.downcast_ref::<ProjectionExec>() {
            for cast in projection.expr().iter().filter_map(|column| column.expr.downcast_ref::<CastExpr>()) {
                refuse_other_paths(&cast.expr().data_type(&projection.input().schema())?, cast.cast_type())?;
            }
        }
        Ok(TreeNodeRecursion::Continue)
    };
    input.apply(check).map(drop)
}

#[derive(Debug)]
struct ClickHouseSink {
    target: InsertTarget,
    connections: usize,
    replace: Option<Replace>,
    schema: SchemaRef,
}

async fn write(insert: Insert, connections: usize, batches: SendableRecordBatchStream) -> crate::Result<u64> {
    // The scans that feed this insert may need every connection of the pool.
    let own =
        || async { Ok::<_, crate::Error>(Insert { client: insert.client.as_session().await?, ..insert.clone() }) };
    match connections {
        1 => Ok(own().await?.stream(batches).await?.rows),
        several => fan_out(try_join_all((0..several).map(|_| own())).await?, batches).await,
    }
}

#[async_trait]
impl DataSink for ClickHouseSink {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(&self, batches: SendableRecordBatchStream, _context: &Arc<TaskContext>) -> Result<u64> {
        let InsertTarget { client, table, options, .. } = &self.target;
        let insert = client.for_purpose(Purpose::Plan).insert(table.clone()).text_is_json();
        let insert = options.settings.iter().fold(insert, |insert, (name, value)| insert.setting(name, value));
        let connections = if self.connections > 1 && insert.takes_any_order().await { self.connections } else { 1 };
        let (insert, load) = self.replace.into_iter().fold(insert, Insert::replace).begin(Scope::All).await?;
        let written = write(insert, connections, batches).await.map_err(|error| match error.kind() {
            ErrorKind::Source => error,
            // An INSERT has none of the options that convert values.
            _ => error.worded_for(FrontEnd::Sql),
        });
        Ok(load.finish(written).await?.0)
    }
}

impl DisplayAs for ClickHouseSink {
    fn fmt_as(&self, _format: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        let columns = quote::identifiers(self.schema.fields().iter().map(|field| field.name()));
        write!(f, "ClickHouse sql=INSERT INTO {} ({columns})", self.target.table)?;
        self.replace.map_or(Ok(()), |what| write!(f, ", replace={what}"))
    }
}
