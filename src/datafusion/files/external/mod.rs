//! `CREATE EXTERNAL TABLE` over files, through our readers. Each clause is honoured or refused.

mod columns;
mod declared;
mod options;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::empty::EmptyTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::CreateExternalTable;

use self::columns::Columns;
pub(in crate::datafusion) use self::columns::keep_lengths;
pub(super) use self::declared::Declared;
use self::options::Options;
use super::{in_sql, table_of};
use crate::store::{Files, Format};

/// What may follow `STORED AS`.
const FORMATS: [(&str, Format); 8] = [
    ("ARROW", Format::ArrowFile),
    ("CSV", Format::Csv),
    ("JSON", Format::JsonLines),
    ("JSONL", Format::JsonLines),
    ("NATIVE", Format::Native),
    ("NDJSON", Format::JsonLines),
    ("PARQUET", Format::Parquet),
    ("TSV", Format::Tsv),
];

/// Replaces DataFusion's own readers in `CREATE EXTERNAL TABLE`.
pub(super) fn install(state: &mut SessionState) {
    for (name, format) in FORMATS {
        state.table_factories_mut().insert(name.into(), Arc::new(FileFactory(format)));
    }
}

#[derive(Debug)]
pub(in crate::datafusion) struct FileFactory(pub Format);

#[async_trait]
impl TableProviderFactory for FileFactory {
    async fn create(&self, session: &dyn Session, statement: &CreateExternalTable) -> Result<Arc<dyn TableProvider>> {
        refuse_unchecked_clauses(statement)?;
        let options = Options::new(self.0, statement, session.config_options())?;
        let files = Files::open_stored_as(&statement.locations, self.0, options.reading.clone()).await;
        let files = files.map_err(in_sql)?;
        options.check_compression(&files)?;
        if files.schema().fields().is_empty() && !statement.schema.fields().is_empty() {
            return Ok(Arc::new(EmptyTable::new(statement.schema.inner().clone())));
        }
        let Some(mut columns) = Columns::new(statement, &files)? else { return table_of(session, files).await };
        columns.find_wall_times(session, &files).await?;
        let files = match columns.reading(&files) {
            Some(typed) => Files::open_stored_as(&statement.locations, self.0, typed).await.map_err(in_sql)?,
            None => files,
        };
        columns.view(session, table_of(session, files).await?).await
    }
}

/// The planner would believe an order or a key, and give wrong answers over files that lack it.
fn refuse_unchecked_clauses(statement: &CreateExternalTable) -> Result<()> {
    let clauses = [
        ("WITH ORDER", !statement.order_exprs.is_empty()),
        ("PRIMARY KEY or UNIQUE", !statement.constraints.is_empty()),
        ("DEFAULT", !statement.column_defaults.is_empty()),
        ("UNBOUNDED", statement.unbounded),
    ];
    match clauses.iter().find(|(_, is_given)| *is_given) {
        Some((clause, _)) => plan_err!("a table of files takes no {clause}; leave it out"),
        None => Ok(()),
    }
}
