//! Conditions, and AND and OR over them.

use std::fmt::{self, Display};

/// SQL that is true for exactly the rows wanted. For the others it may be false or NULL, so it must not be negated.
///
/// Its text can stand beside AND and OR without further parentheses.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Condition {
    Constant(bool),
    Sql(String),
}

impl Condition {
    pub(super) const NEVER: Self = Self::Constant(false);

    pub(super) fn new(sql: String) -> Self {
        Self::Sql(sql)
    }

    pub(crate) fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::join(conditions, " AND ", true)
    }

    pub(super) fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::join(conditions, " OR ", false)
    }

    /// True for exactly the other rows.
    pub(crate) fn complement(self) -> Self {
        match self {
            Self::Constant(truth) => Self::Constant(!truth),
            Self::Sql(sql) => Self::Sql(format!("ifNull({sql}, 0) = 0")),
        }
    }

    fn join(conditions: impl IntoIterator<Item = Self>, separator: &str, neutral: bool) -> Self {
        let mut terms = Vec::new();
        for condition in conditions {
            match condition {
                Self::Constant(truth) if truth == neutral => {}
                Self::Constant(_) => return condition,
                Self::Sql(sql) => terms.push(sql),
            }
        }
        match terms.len() {
            0 => Self::Constant(neutral),
            1 => Self::Sql(terms.remove(0)),
            _ => Self::Sql(format!("({})", terms.join(separator))),
        }
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(truth) => truth.fmt(f),
            Self::Sql(sql) => f.write_str(sql),
        }
    }
}
