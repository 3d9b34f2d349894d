//! The codecs. All that is not ours goes to another codec, which is Ballista's unless one is given.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use ballista_core::serde::{BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, TableReference, internal_err};
use datafusion::datasource::file_format::FileFormatFactory;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::TaskContext;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::percentile_cont::percentile_cont_udaf;
use datafusion::logical_expr::{AggregateUDF, Extension, HigherOrderUDF, LogicalPlan, ScalarUDF, WindowUDF};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_common::physical_expr::proto_decode::PhysicalExprDecodeCtx;
use datafusion::physical_expr_common::physical_expr::proto_encode::PhysicalExprEncodeCtx;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use super::credentials::Credentials;
use super::files::Files;
use super::messages::{Node, Scan};
use super::repairs::with_even_metrics;
use super::scan::RangeScan;
use super::staging::StagedInsert;
use crate::Config;
use crate::datafusion::files::FileTable;
use crate::datafusion::repairs::{Extreme, Percentile, values, without_bounds_of_floats};

/// Tells the repaired aggregates from DataFusion's, which have the same names.
const REPAIRED: &[u8] = b"arrowhouse.repaired";

macro_rules! pass_on {
    ($($method:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $method(&self, $($argument: $type),*) -> Result<$result> {
            self.other.$method($($argument),*)
        })*
    };
}

macro_rules! pass_on_functions {
    () => {
        fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
            let ours = values::functions().find(|function| function.name() == name);
            ours.map_or_else(|| self.other.try_decode_udf(name, bytes), Ok)
        }

        fn try_encode_udaf(&self, function: &AggregateUDF, out: &mut Vec<u8>) -> Result<()> {
            if !function.inner().is::<Extreme>() && !function.inner().is::<Percentile>() {
                return self.other.try_encode_udaf(function, out);
            }
            out.extend_from_slice(REPAIRED);
            Ok(())
        }

        fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
            let stock = [min_udaf(), max_udaf(), percentile_cont_udaf()];
            let stock = stock.into_iter().find(|stock| bytes == REPAIRED && stock.name() == name);
            let ours = stock.and_then(|stock| Extreme::instead_of(&stock).or_else(|| Percentile::instead_of(&stock)));
            ours.map_or_else(|| self.other.try_decode_udaf(name, bytes), Ok)
        }

        pass_on! {
            try_encode_udf(function: &ScalarUDF, out: &mut Vec<u8>) -> ();
            try_decode_udwf(name: &str, bytes: &[u8]) -> Arc<WindowUDF>;
            try_encode_udwf(function: &WindowUDF, out: &mut Vec<u8>) -> ();
            try_decode_higher_order_function(name: &str, bytes: &[u8]) -> Arc<HigherOrderUDF>;
            try_encode_higher_order_function(function: &HigherOrderUDF, out: &mut Vec<u8>) -> ();
        }
    };
}

/// Carries tables, pushed-down queries and inserts from a session to the scheduler.
#[derive(Debug)]
pub struct LogicalCodec {
    other: Arc<dyn LogicalExtensionCodec>,
}

impl LogicalCodec {
    /// Leaves all else to a codec of your own.
    pub fn over(other: Arc<dyn LogicalExtensionCodec>) -> Self {
        Self { other }
    }
}

impl Default for LogicalCodec {
    fn default() -> Self {
        Self::over(Arc::new(BallistaLogicalExtensionCodec::default()))
    }
}

impl LogicalExtensionCodec for LogicalCodec {
    fn try_encode_table_provider(
        &self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if let Some(scan) = table.downcast_ref::<RangeScan>() {
            Node::Scan(Scan::clone(&scan.message)).write(out);
        } else if let Some(insert) = table.downcast_ref::<StagedInsert>() {
            Node::Insert(insert.message.clone()).write(out);
        } else if let Some(files) = table.downcast_ref::<FileTable>() {
            Node::Files(Files::of_table(files)?).write(out);
        } else {
            return self.other.try_encode_table_provider(name, table, out);
        }
        Ok(())
    }

    fn try_decode_table_provider(
        &self,
        bytes: &[u8],
        name: &TableReference,
        schema: SchemaRef,
        context: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        match Node::read(bytes)? {
            Some(Node::Scan(message)) => Ok(Arc::new(RangeScan::new(message, Arc::default())?)),
            Some(Node::Insert(message)) => Ok(Arc::new(StagedInsert { message, schema, credentials: Arc::default() })),
            Some(Node::Files(message)) => Ok(Arc::new(message.table(context)?)),
            None => self.other.try_decode_table_provider(bytes, name, schema, context),
        }
    }

    pass_on_functions!();
    pass_on! {
        try_decode(bytes: &[u8], inputs: &[LogicalPlan], context: &TaskContext) -> Extension;
        try_encode(node: &Extension, out: &mut Vec<u8>) -> ();
        try_decode_file_format(bytes: &[u8], context: &TaskContext) -> Arc<dyn FileFormatFactory>;
        try_encode_file_format(out: &mut Vec<u8>, format: Arc<dyn FileFormatFactory>) -> ();
    }
}

/// Carries scans and inserts from the scheduler to executors, and gives them their credentials there.
#[derive(Debug)]
pub struct PhysicalCodec {
    credentials: Arc<Credentials>,
    other: Arc<dyn PhysicalExtensionCodec>,
}

impl PhysicalCodec {
    /// `servers` are an executor's credentials, and a scheduler needs none. A plan is run with the first of them that
    /// names one of its hosts, preferring one with its user. Only the hosts that both name are ever contacted.
    pub fn new(servers: impl IntoIterator<Item = Config>) -> Self {
        let credentials = Arc::new(Credentials::new(servers.into_iter().collect()));
        Self { credentials, other: Arc::new(BallistaPhysicalExtensionCodec::default()) }
    }

    /// Leaves all else to a codec of your own.
    #[must_use]
    pub fn over(self, other: Arc<dyn PhysicalExtensionCodec>) -> Self {
        Self { other, ..self }
    }
}

impl PhysicalExtensionCodec for PhysicalCodec {
    fn try_encode(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let insert = plan.downcast_ref::<DataSinkExec>().and_then(|plan| plan.sink().downcast_ref::<StagedInsert>());
        match (RangeScan::share(plan.as_ref()).transpose()?, Files::of_scan(plan.as_ref())?, insert) {
            (Some(scan), ..) => Node::Scan(scan).write(out),
            (_, Some(files), _) => Node::Files(files).write(out),
            (.., Some(insert)) => Node::Insert(insert.message.clone()).write(out),
            _ => return self.other.try_encode(plan, out, converter),
        }
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let credentials = self.credentials.clone();
        match (Node::read(bytes)?, inputs) {
            (Some(Node::Scan(message)), _) => Ok(RangeScan::new(message, credentials)?.plan()),
            (Some(Node::Insert(message)), [input]) => {
                Ok(StagedInsert { message, schema: input.schema(), credentials }.plan(input.clone()))
            }
            (Some(Node::Insert(_)), _) => internal_err!("an insert has one input"),
            (Some(Node::Files(message)), _) => message.plan(context),
            (None, _) => {
                // A Parquet scan is serialized without the reader that hides its bounds.
                let repaired = |stage| with_even_metrics(without_bounds_of_floats(stage)?);
                let inputs = inputs.iter().cloned().map(repaired).collect::<Result<Vec<_>>>()?;
                self.other.try_decode(bytes, &inputs, context, converter)
            }
        }
    }

    pass_on_functions!();
    pass_on! {
        try_decode_expr(bytes: &[u8], inputs: &[Arc<dyn PhysicalExpr>], context: &PhysicalExprDecodeCtx<'_>) -> Arc<dyn PhysicalExpr>;
        try_encode_expr(expr: &Arc<dyn PhysicalExpr>, out: &mut Vec<u8>, context: &PhysicalExprEncodeCtx<'_>) -> ();
    }
}
