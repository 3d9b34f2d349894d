//! A scan whose queries are final, as a table for the scheduler and as a plan for executors.
//!
//! Ballista gives a task its share of a scan only if that is a scan of files. So each key range poses as a file, whose
//! name is its position.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileOpenFuture, FileOpener};
use datafusion::datasource::source::DataSourceExec;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::credentials::Credentials;
use super::messages::{self, Distributed, Named, Range, Scan, Server, SortKey, StandIn, pack, pack_schema, unpack};
use crate::client::ranges::Distribution;
use crate::datafusion::files::{OwnSource, file_scan};
use crate::datafusion::pushdown::remote::{External, Profile, RemoteQuery, StandIns, Task};
use crate::datafusion::scan::pump::{Batches, pumped};
use crate::datafusion::scan::{pick_columns, statistics};
use crate::error::error;
use crate::{ReadOptions, StringLayout};

#[derive(Clone, Debug)]
pub(super) struct RangeScan {
    pub message: Arc<Scan>,
    schema: SchemaRef,
    credentials: Arc<Credentials>,
}

impl RangeScan {
    /// `parts` differ only in their range of the sorting key, or else there is one for each of `shards`.
    pub(super) fn of(
        parts: &[RemoteQuery],
        shards: Option<&Distribution>,
        estimated_rows: Option<u64>,
    ) -> Result<Self> {
        let Task { profile, externals, schema, outputs, stand_ins, is_verbatim, .. } = parts[0].task();
        let (plain_dictionaries, widen_decimals) = profile.client().config().read_options().type_choices();
        // Starting anywhere spreads the scans that have one range too.
        let turns = u32::from(uuid::Uuid::new_v4().as_bytes()[0])..;
        let external = |table: External| Ok(messages::External { batch: pack(&table.batch)?, name: table.name });
        let output = |(name, layout): (String, StringLayout)| Named { name, value: format!("{layout:?}") };
        let stand_in = |(column, values): (usize, ArrayRef)| {
            Ok(StandIn { column: column as u32, values: pack(&RecordBatch::try_from_iter([("values", values)])?)? })
        };
        let key = |(column, SortOptions { descending, nulls_first })| SortKey {
            column: column as u32,
            descending,
            nulls_first,
        };
        let range = |((part, turn), position): ((&RemoteQuery, u32), u32)| Range { sql: part.sql(), turn, position };
        let message = Scan {
            server: Server::of(&profile)?,
            ranges: parts.iter().zip(turns).zip(0..).map(range).collect(),
            schema: pack_schema(&schema)?,
            outputs: outputs.into_iter().map(output).collect(),
            externals: externals.into_iter().map(external).collect::<Result<_>>()?,
            ordering: parts[0].ordering().into_iter().map(key).collect(),
            is_verbatim,
            plain_dictionaries,
            widen_decimals,
            json_paths: profile.client().config().read_options().json_choice(),
            estimated_rows,
            limit: None,
            distributed: shards.map(Distributed::of),
            stand_ins: stand_ins.0.into_iter().map(stand_in).collect::<Result<_>>()?,
        };
        Self::new(message, Arc::default())
    }

    pub(super) fn new(message: Scan, credentials: Arc<Credentials>) -> Result<Self> {
        let schema = unpack(&message.schema)?.schema();
        Ok(Self { message: Arc::new(message), schema, credentials })
    }

    pub(super) fn plan(&self) -> Arc<dyn ExecutionPlan> {
        let (message, schema) = (&self.message, self.schema());
        let file = |position: usize| FileGroup::new(vec![PartitionedFile::new(position.to_string(), 1)]);
        let key = |&SortKey { column, descending, nulls_first }: &SortKey| {
            let column = Column::new(schema.field(column as usize).name(), column as usize);
            PhysicalSortExpr::new(Arc::new(column), SortOptions { descending, nulls_first })
        };
        let sql = message.ranges.first().map_or("", |range| &range.sql);
        let config = OwnSource::config(self.clone(), &schema, "clickhouse", format!("sql={sql}"))
            .with_file_groups((0..message.ranges.len()).map(file).collect())
            .with_output_ordering(Vec::from_iter(LexOrdering::new(message.ordering.iter().map(key))))
            .with_statistics(statistics(&schema, message.estimated_rows))
            .with_limit(message.limit.map(|limit| limit as usize));
        DataSourceExec::from_data_source(config.build())
    }

    /// The message for the ranges that the scheduler has left in a task's plan, if that is such a scan.
    pub(super) fn share(plan: &dyn ExecutionPlan) -> Option<Result<Scan>> {
        let (config, OwnSource { opener: scan, .. }) = file_scan::<OwnSource<Self>>(plan)?;
        let range = |group: &FileGroup| match group.files() {
            [file] => scan.range(file).cloned(),
            _ => Err(internal_datafusion_err!("the key ranges of a ClickHouse scan were regrouped")),
        };
        let (ranges, limit) = (config.file_groups.iter().map(range), config.limit.map(|limit| limit as u64));
        Some(ranges.collect::<Result<_>>().map(|ranges| Scan { ranges, limit, ..Scan::clone(&scan.message) }))
    }

    fn range(&self, file: &PartitionedFile) -> Result<&Range> {
        let range = file.path().as_ref().parse().ok().and_then(|position: usize| self.message.ranges.get(position));
        range.ok_or_else(|| internal_datafusion_err!("{} is not a key range", file.path()))
    }

    async fn run(self, range: Range) -> Result<Batches> {
        let message = &self.message;
        let profile =
            Profile::new(&self.credentials.client(&message.server, range.turn).await?, message.server.settings());
        if !message.is_verbatim && profile.check_runs_plans().is_err() {
            return Err(
                error!(Unsupported, "an executor's server or user cannot run the plan that was pushed down").into()
            );
        }
        let external =
            |table: &messages::External| Ok(External { name: table.name.clone(), batch: unpack(&table.batch)? });
        let output = |output: &Named| Ok((output.name.clone(), output.value.parse()?));
        let stand_in = |stand_in: &StandIn| {
            let values = unpack(&stand_in.values)?.columns().first().cloned();
            Ok((stand_in.column as usize, values.ok_or_else(|| internal_datafusion_err!("a stand-in has no values"))?))
        };
        let mut json_paths = message.json_paths.iter();
        let options = json_paths.try_fold(ReadOptions::default(), |options, paths| options.json_paths(paths))?;
        let task = Task {
            profile,
            sql: range.sql,
            externals: message.externals.iter().map(external).collect::<Result<_>>()?,
            schema: self.schema(),
            outputs: message.outputs.iter().map(output).collect::<Result<_>>()?,
            stand_ins: StandIns(message.stand_ins.iter().map(stand_in).collect::<Result<_>>()?),
            read_options: options.plain_dictionaries(message.plain_dictionaries).widen_decimals(message.widen_decimals),
            is_verbatim: message.is_verbatim,
        };
        let client = task.profile.client().clone();
        let reply = match &message.distributed {
            Some(table) => table.begin(range.position as usize, task.query()).await?,
            None => task.begin(task.query()).await?,
        };
        Ok(pumped(task.rows(reply)?.err_into().boxed(), client, Arc::default()))
    }
}

#[async_trait]
impl TableProvider for RangeScan {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match projection.filter(|columns| !columns.iter().copied().eq(0..self.schema().fields().len())) {
            Some(columns) => pick_columns(columns, self.plan()),
            None => Ok(self.plan()),
        }
    }
}

impl FileOpener for RangeScan {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        Ok(self.clone().run(self.range(&file)?.clone()).boxed())
    }
}
