//! Steps that copy one value into every row of a batch. They ask for room before they see their input.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::projection::ProjectionExec;

use super::super::memory;
use super::row_bytes;

/// Smaller constants are not worth a step.
const LARGE_CONSTANT_BYTES: usize = 4096;

/// The bytes of the large constants that a projection may give each row.
pub(super) fn constant_bytes(projection: &ProjectionExec) -> usize {
    projection.expr().iter().map(|item| constant_bytes_in(&item.expr)).sum()
}

fn constant_bytes_in(expr: &Arc<dyn PhysicalExpr>) -> usize {
    if let Some(literal) = expr.downcast_ref::<Literal>() {
        let bytes = literal.value().size();
        return if bytes >= LARGE_CONSTANT_BYTES { bytes } else { 0 };
    }
    // These give a number or a boolean.
    let computes = expr.downcast_ref::<BinaryExpr>().is_some_and(|binary| *binary.op() != Operator::StringConcat)
        || expr.downcast_ref::<ScalarFunctionExpr>().is_some_and(|call| is_fixed(call.return_type()));
    if computes { 0 } else { expr.children().into_iter().map(constant_bytes_in).sum() }
}

fn is_fixed(data_type: &DataType) -> bool {
    data_type.is_primitive() || *data_type == DataType::Boolean
}

pub(super) fn before_constants(input: SendableRecordBatchStream, bytes: usize) -> SendableRecordBatchStream {
    memory::checked(input, move |batch| memory::check_room(batch.num_rows().saturating_mul(bytes), "a large constant"))
}

/// `unnest` gives a batch of `batch_rows`, or all elements of one longer list, and copies the other columns for each.
pub(super) fn before_unnest(
    input: SendableRecordBatchStream,
    lists: Vec<usize>,
    batch_rows: usize,
) -> SendableRecordBatchStream {
    memory::checked(input, move |batch| {
        let unnested = lists.iter().filter_map(|at| batch.column(*at).as_list_opt::<i32>());
        let rows = unnested.map(|list| {
            let lengths = || list.offsets().lengths();
            lengths().sum::<usize>().min(batch_rows).max(lengths().max().unwrap_or(0))
        });
        let others = batch.columns().iter().enumerate().filter(|(at, _)| !lists.contains(at));
        let bytes: usize = others.map(|(_, column)| row_bytes::on_average(column)).sum();
        memory::check_room(rows.max().unwrap_or(0).saturating_mul(bytes), "unnest")
    })
}
