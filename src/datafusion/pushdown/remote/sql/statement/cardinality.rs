//! Guesses how many rows a step gives, from the sizes of the tables and the shapes of the filters.

use datafusion::logical_expr::{BinaryExpr, Expr, FetchType, JoinType, LogicalPlan, Operator};

use super::Translator;

/// The share of rows that pass an equality or a pattern.
const POINT: f64 = 0.1;
/// The share that pass any other test.
const RANGE: f64 = 0.33;
/// Groups for each row.
const GROUPS: f64 = 0.1;

/// The share of rows that pass.
pub(super) fn selectivity(filter: &Expr) -> f64 {
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => selectivity(left) * selectivity(right),
            Operator::Or => (selectivity(left) + selectivity(right)).min(1.0),
            Operator::Eq => POINT,
            Operator::NotEq => 1.0 - POINT,
            _ => RANGE,
        },
        Expr::InList(list) if !list.negated => (POINT * list.list.len() as f64).min(RANGE),
        Expr::Like(like) if !like.negated => POINT,
        Expr::InList(_) | Expr::Like(_) | Expr::IsNotNull(_) => 1.0 - POINT,
        Expr::Not(inner) => 1.0 - selectivity(inner),
        _ => RANGE,
    }
}

/// The rows that a step gives, and those that it would give without its filters.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub rows: f64,
    pub unfiltered: f64,
}

impl Size {
    pub(super) fn times(self, share: f64) -> Self {
        Self { rows: self.rows * share, ..self }
    }

    fn exactly(rows: f64) -> Self {
        Self { rows, unfiltered: rows }
    }

    /// A key is taken to be unique in the smaller table.
    fn joined(self, other: Self) -> Self {
        let keys = self.unfiltered.min(other.unfiltered).max(1.0);
        Self { rows: self.rows * other.rows / keys, unfiltered: self.unfiltered.max(other.unfiltered) }
    }
}

impl Translator<'_> {
    pub(crate) fn rows(&self, plan: &LogicalPlan) -> Option<f64> {
        self.size(plan).map(|size| size.rows)
    }

    pub(super) fn size(&self, plan: &LogicalPlan) -> Option<Size> {
        let at_most = |size: Size, most: Option<usize>| {
            most.map_or(size, |most| Size { rows: size.rows.min(most as f64), ..size })
        };
        Some(match plan {
            LogicalPlan::TableScan(scan) => at_most(
                Size::exactly(self.tables.rows(scan)? as f64).times(scan.filters.iter().map(selectivity).product()),
                scan.fetch,
            ),
            LogicalPlan::Filter(filter) => self.size(&filter.input)?.times(selectivity(&filter.predicate)),
            LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => Size::exactly(1.0),
            LogicalPlan::Aggregate(aggregate) => {
                let Size { rows, unfiltered } = self.size(&aggregate.input)?;
                Size { rows: rows.min(unfiltered * GROUPS), unfiltered: unfiltered * GROUPS }
            }
            LogicalPlan::Sort(sort) => at_most(self.size(&sort.input)?, sort.fetch),
            LogicalPlan::Limit(limit) => at_most(
                self.size(&limit.input)?,
                if let Ok(FetchType::Literal(fetch)) = limit.get_fetch_type() { fetch } else { None },
            ),
            LogicalPlan::Join(join) => {
                let (left, right) = (self.size(&join.left)?, self.size(&join.right)?);
                let share = join.filter.as_ref().map_or(1.0, selectivity);
                let matched = |other: Size| (other.rows / other.unfiltered.max(1.0)).min(1.0);
                match join.join_type {
                    JoinType::Inner if join.on.is_empty() => Size::exactly(left.rows * right.rows).times(share),
                    JoinType::Inner => left.joined(right).times(share),
                    JoinType::Left => Size { rows: left.joined(right).rows.max(left.rows), ..left.joined(right) },
                    JoinType::Right => Size { rows: left.joined(right).rows.max(right.rows), ..left.joined(right) },
                    JoinType::Full => Size::exactly(left.rows + right.rows),
                    JoinType::LeftSemi => left.times(matched(right)),
                    JoinType::RightSemi => right.times(matched(left)),
                    JoinType::LeftAnti | JoinType::LeftMark => left,
                    JoinType::RightAnti | JoinType::RightMark => right,
                }
            }
            _ => {
                let sizes = plan.inputs().into_iter().map(|input| self.size(input)).collect::<Option<Vec<_>>>()?;
                sizes.into_iter().reduce(|sum, more| Size {
                    rows: sum.rows + more.rows,
                    unfiltered: sum.unfiltered + more.unfiltered,
                })?
            }
        })
    }

    /// The rows of all tables that it reads.
    pub(super) fn cost(&self, plan: &LogicalPlan) -> Option<f64> {
        match plan {
            LogicalPlan::TableScan(scan) => self.tables.rows(scan).map(|rows| rows as f64),
            _ => plan.inputs().into_iter().map(|input| self.cost(input)).sum(),
        }
    }
}
