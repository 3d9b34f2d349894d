//! What runs on the server, what stays in DataFusion, and why.

use std::fmt::{self, Display};

use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::ExecutionPlan;

use super::pushdown::remote::Reason;
use super::scan::ClickHouseSource;

/// Steps and expressions are cut to this many characters, since a list may have thousands of members.
const SHOWN_CHARACTERS: usize = 300;

/// How a plan's work is divided. `EXPLAIN` shows the same.
///
/// ```no_run
/// # async fn example(ctx: arrowhouse::datafusion::prelude::SessionContext) -> arrowhouse::datafusion::common::Result<()> {
/// let plan = ctx.sql("SELECT ln(price) FROM sales").await?.create_physical_plan().await?;
/// for step in arrowhouse::datafusion::Pushdown::of(plan.as_ref()).local_steps {
///     println!("{:?} stays local: {}", step.expression, step.reason);
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pushdown {
    /// The SQL of each scan, laid out for reading. A scan that is split gives that of its first key range.
    pub queries: Vec<String>,
    /// The steps above ClickHouse tables that DataFusion runs itself. They are known only after [`set_up`](super::set_up).
    pub local_steps: Vec<LocalStep>,
}

/// A step that the server does not run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LocalStep {
    /// As the logical plan shows it.
    pub step: String,
    /// The expression that keeps it local, if one does.
    pub expression: Option<String>,
    /// Why, for a person to read.
    pub reason: String,
}

impl Pushdown {
    /// Looks through a physical plan.
    pub fn of(plan: &dyn ExecutionPlan) -> Self {
        let (mut found, mut pending) = (Self::default(), vec![plan]);
        while let Some(plan) = pending.pop() {
            let source = plan
                .downcast_ref::<DataSourceExec>()
                .and_then(|scan| scan.data_source().downcast_ref::<ClickHouseSource>());
            found.queries.extend(source.map(ClickHouseSource::readable_sql));
            found.local_steps.extend(source.iter().flat_map(|source| source.local_steps.iter().cloned()));
            pending.extend(plan.children().into_iter().rev().map(AsRef::as_ref));
        }
        found
    }
}

impl LocalStep {
    /// `reason` may be that of a step beneath `step`.
    pub(super) fn new(step: impl Display, reason: &Reason) -> Self {
        let step = step.to_string();
        match reason.step.as_ref().is_none_or(|own| *own == step) {
            true => Self {
                step: shortened(&step),
                expression: reason.expression.as_deref().map(shortened),
                reason: reason.to_string(),
            },
            false => Self { step: shortened(&step), expression: None, reason: "its input is local".into() },
        }
    }
}

fn shortened(text: &str) -> String {
    let end = text.char_indices().nth(SHOWN_CHARACTERS).map(|(at, _)| at);
    end.map_or_else(|| text.to_owned(), |end| format!("{}…", &text[..end])).replace('\n', " ")
}

/// `Filter, at ln(x): the server has no function that gives just the same`
impl Display for LocalStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.step.split(':').next().unwrap_or_default())?;
        self.expression.iter().try_for_each(|expression| write!(f, ", at {expression}"))?;
        write!(f, ": {}", self.reason)
    }
}
