//! Why work stays in DataFusion.

use std::fmt::{self, Display};

use crate::protocol::release::{Feature, Release};

pub(crate) type Rendered<T> = Result<T, Reason>;

#[derive(Clone, Debug)]
pub(crate) struct Reason {
    why: &'static str,
    /// The first release that can do it.
    since: Option<Release>,
    /// The smallest expression that has no form on the server.
    pub expression: Option<String>,
    /// The step of the plan that has it.
    pub step: Option<String>,
}

/// For operands that no rule covers.
pub(super) const TYPES: Reason = Reason::new("the server has no faithful form for these types");

impl Reason {
    pub(crate) const fn new(why: &'static str) -> Self {
        Self { why, since: None, expression: None, step: None }
    }

    pub(crate) fn unless(release: Release, feature: Feature) -> Rendered<()> {
        let reason = Self { since: Some(feature.since()), ..Self::new("this release lacks it or gets it wrong") };
        if release.has(feature) { Ok(()) } else { Err(reason) }
    }

    /// Names the expression, unless one inside it is named already.
    pub(crate) fn in_expression(self, expression: impl Display) -> Self {
        Self { expression: self.expression.or_else(|| Some(expression.to_string())), ..self }
    }

    pub(crate) fn in_step(self, step: impl Display) -> Self {
        Self { step: self.step.or_else(|| Some(step.to_string())), ..self }
    }
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.why)?;
        self.since.map_or(Ok(()), |release| write!(f, "; it needs ClickHouse {release}"))
    }
}

/// Gives a missing value, or a condition that does not hold, its reason.
pub(crate) trait OrLocal<T>: Sized {
    fn or_local(self, why: &'static str) -> Rendered<T>;

    fn or_types(self) -> Rendered<T> {
        self.or_local(TYPES.why)
    }
}

impl<T> OrLocal<T> for Option<T> {
    fn or_local(self, why: &'static str) -> Rendered<T> {
        self.ok_or(Reason::new(why))
    }
}

impl OrLocal<()> for bool {
    fn or_local(self, why: &'static str) -> Rendered<()> {
        self.then_some(()).or_local(why)
    }
}
