//! An executor's part of an insert, which never touches the target.
//!
//! Each attempt fills a table of its own, and then renames it to the job's staging table. Only one rename can succeed,
//! so that table holds the rows of exactly one whole attempt, however often the task runs and even if two overlap.

use std::fmt::{self, Formatter};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, internal_err};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use tokio::runtime::Handle;

use super::credentials::Credentials;
use super::messages::Insert;
use crate::client::Purpose;
use crate::client::write::tally::Tally;
use crate::error::code::TABLE_ALREADY_EXISTS;
use crate::jobs::Blueprint;
use crate::{Query, TableName};

#[derive(Clone, Debug)]
pub(super) struct StagedInsert {
    pub message: Insert,
    pub schema: SchemaRef,
    pub credentials: Arc<Credentials>,
}

impl Insert {
    pub(super) fn name(&self, table: &str) -> TableName {
        TableName::new(&self.database, table)
    }
}

impl StagedInsert {
    pub(super) fn plan(self, input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let sink = Self { schema: input.schema(), ..self };
        Arc::new(DataSinkExec::new(input, Arc::new(sink), None))
    }

    async fn write(&self, batches: SendableRecordBatchStream) -> crate::Result<u64> {
        let message = &self.message;
        let attempt = message.name(&format!("{}_{}", message.staging, uuid::Uuid::new_v4().simple()));
        // The scans that feed this insert may need every connection of the pool.
        let client =
            self.credentials.client(&message.server, 0).await?.for_purpose(Purpose::Plan).on_one_server().await?;
        let execute = async |sql: String| client.query(sql).define().await;
        let _tidy = DropTable(client.query(format!("DROP TABLE IF EXISTS {attempt}")), Handle::current());
        let blueprint = Blueprint { engine: message.engine.clone(), settings: message.table_settings.clone() };
        blueprint.create(|sql| client.query(sql), &attempt.to_string(), &message.name(&message.table)).await?;
        let (insert, tally) = (client.as_session().await?.insert(attempt.clone()).text_is_json(), Tally::new(true));
        let insert = message.server.settings.iter().fold(insert, |insert, it| insert.setting(&it.name, &it.value));
        let rows = insert.into_staging(attempt.clone(), &tally).stream(batches).await?.rows;
        // Merges may lower the table's own count.
        execute(format!("ALTER TABLE {attempt} MODIFY COMMENT '{}'", tally.content())).await?;
        match execute(format!("RENAME TABLE {attempt} TO {}", message.name(&message.staging))).await {
            Err(error) if error.code() != Some(TABLE_ALREADY_EXISTS) => Err(error),
            _ => Ok(rows),
        }
    }
}

/// Removes an attempt's table however the attempt ends, also when its job is cancelled.
struct DropTable(Query, Handle);

impl Drop for DropTable {
    fn drop(&mut self) {
        self.1.spawn(self.0.clone().execute());
    }
}

#[async_trait]
impl TableProvider for StagedInsert {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        internal_err!("a staging table is only written")
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self.clone().plan(input))
    }
}

#[async_trait]
impl DataSink for StagedInsert {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(&self, batches: SendableRecordBatchStream, _: &Arc<TaskContext>) -> Result<u64> {
        Ok(self.write(batches).await?)
    }
}

impl DisplayAs for StagedInsert {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut Formatter) -> fmt::Result {
        write!(f, "ClickHouse staging for {}", self.message.name(&self.message.table))
    }
}
