//! A name without quotes matches as it is spelt, or else in any letter case if only one fits.
//!
//! DataFusion folds each to lower case. So before it plans, a name that means something else is put in quotes.

mod columns;
mod kept_aliases;
mod opened;
mod places;
mod tables;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;

use datafusion::common::{Result, plan_err};

pub(super) use self::columns::Names;
pub(super) use self::tables::open_tables;

pub(super) fn ambiguous<T>(kind: &str, first: impl Display, second: impl Display) -> Result<T> {
    plan_err!("there is both a {kind} {first} and a {kind} {second}: write the one that is meant in double quotes")
}

/// Names by their lower case.
#[derive(Default)]
struct Spellings(HashMap<String, BTreeSet<String>>);

impl Spellings {
    fn add(&mut self, name: &str) {
        self.0.entry(name.to_ascii_lowercase()).or_default().insert(name.to_owned());
    }

    fn has(&self, name: &str) -> bool {
        self.like(name).any(|known| known == name)
    }

    fn like(&self, name: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.0.get(&name.to_ascii_lowercase()).into_iter().flatten()
    }

    fn meant_by(&self, name: &str) -> Option<String> {
        let only = || self.like(name).next().filter(|_| self.like(name).count() == 1).cloned();
        self.has(name).then(|| name.to_owned()).or_else(only)
    }
}

impl<S: AsRef<str>> FromIterator<S> for Spellings {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut all = Self::default();
        names.into_iter().for_each(|name| all.add(name.as_ref()));
        all
    }
}
