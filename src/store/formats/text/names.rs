//! Matches the names in a file with those of columns.

use std::collections::HashMap;

use crate::types::Type;

/// A name matches as it is, or else apart from letter case and surrounding spaces if only one does.
#[derive(Debug, Default)]
pub(super) struct Names {
    exact: HashMap<Vec<u8>, usize, ahash::RandomState>,
    /// `None` where several names fold alike.
    folded: HashMap<String, Option<usize>>,
}

impl Names {
    pub(super) fn new(names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut known = Self::default();
        for (position, name) in names.into_iter().enumerate() {
            known.exact.entry(name.as_ref().into()).or_insert(position);
            known.folded.entry(fold(name.as_ref())).and_modify(|taken| *taken = None).or_insert(Some(position));
        }
        known
    }

    pub(super) fn only_exact(mut self) -> Self {
        self.folded.clear();
        self
    }

    pub(super) fn find(&self, name: &[u8]) -> Option<usize> {
        self.exact.get(name).copied().or_else(|| *self.folded.get(&fold(str::from_utf8(name).ok()?))?)
    }
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

/// `t.x` and `t.y` for a tuple `t`, and the name itself for any other type.
pub(crate) fn leaves(name: &str, ty: &Type) -> Vec<String> {
    match ty.elements() {
        [] => vec![name.to_owned()],
        elements => elements
            .iter()
            .enumerate()
            .flat_map(|(at, it)| leaves(&format!("{name}.{}", ty.element_name(at)), &it.ty))
            .collect(),
    }
}
