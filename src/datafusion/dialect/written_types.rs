//! Keeps what the planner forgets of the type in a cast. It stands in the name of the cast's field, which no result has.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::{Cast, Expr, TryCast};
use datafusion::sql::sqlparser::ast::{self, TimezoneInfo};

use super::check;
use super::plan::is_checked;

/// A `TIMESTAMP` that was written, and not added by coercion.
pub(in crate::datafusion) const WALL: &str = "arrowhouse_wall";
/// Before a type whose length would be dropped. A table may declare one, so only a cast to it is refused.
const WITH_LENGTH: &str = "arrowhouse_length ";

#[derive(Debug)]
pub(super) struct WrittenTypes {
    /// The program's own, which comes first.
    pub inner: Option<Arc<dyn TypePlanner>>,
    pub text: DataType,
}

impl TypePlanner for WrittenTypes {
    fn plan_type_field(&self, written: &ast::DataType) -> Result<Option<FieldRef>> {
        if let Some(inner) = &self.inner
            && let Some(field) = inner.plan_type_field(written)?
        {
            return Ok(Some(field));
        }
        let drops_length = || !is_checked() && check::target_type(written).is_err();
        let with_length = |data_type| Some(Field::new(format!("{WITH_LENGTH}{written}"), data_type, true));
        let field = match written {
            ast::DataType::Timestamp(digits, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                unit(*digits).map(|unit| Field::new(WALL, DataType::Timestamp(unit, None), true))
            }
            ast::DataType::Varchar(_) | ast::DataType::Char(_) | ast::DataType::String(_) if drops_length() => {
                with_length(self.text.clone())
            }
            ast::DataType::Float(_) if drops_length() => with_length(DataType::Float64),
            _ => None,
        };
        Ok(field.map(Arc::new))
    }
}

fn unit(digits: Option<u64>) -> Option<TimeUnit> {
    match digits {
        Some(0) => Some(TimeUnit::Second),
        Some(3) => Some(TimeUnit::Millisecond),
        Some(6) => Some(TimeUnit::Microsecond),
        Some(9) | None => Some(TimeUnit::Nanosecond),
        Some(_) => None,
    }
}

pub(super) fn refuse_length(expr: &Expr) -> Result<()> {
    if let Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) = expr
        && let Some(written) = field.name().strip_prefix(WITH_LENGTH)
    {
        return not_impl_err!("the length in a cast to {written} is not supported: write VARCHAR or DOUBLE");
    }
    Ok(())
}
