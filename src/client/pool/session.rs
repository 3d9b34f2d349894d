//! What a session has been set up with, so that another connection can be given the same.

use std::sync::{Arc, Mutex};

use crate::sql::tokens::Lexer;
use crate::tasks::lock;

/// A statement that can run on another connection, such as a `SET` or a `USE` that has succeeded.
#[derive(Clone, PartialEq)]
pub(crate) struct Step {
    pub sql: String,
    /// Their names, and their literals as they were sent.
    pub parameters: Vec<(String, String)>,
}

impl Step {
    fn begins_with(sql: &str, keywords: &[&str]) -> bool {
        let mut lexer = Lexer::new(sql);
        keywords.iter().all(|keyword| lexer.next().is_some_and(|token| token.is(keyword)))
    }

    /// `SET DEFAULT ROLE` changes a user, and not the session.
    pub(crate) fn is_set(sql: &str) -> bool {
        Self::begins_with(sql, &["SET"]) && !Self::begins_with(sql, &["SET", "DEFAULT", "ROLE"])
    }

    pub(crate) fn is_one(sql: &str) -> bool {
        Self::is_set(sql) || Self::is_use(sql)
    }

    fn is_use(sql: &str) -> bool {
        Self::begins_with(sql, &["USE"])
    }
}

#[derive(Clone, Default)]
pub(crate) struct SetUp(Arc<Mutex<Vec<Step>>>);

impl SetUp {
    /// Adds a step, and forgets those that it makes needless.
    pub(crate) fn add(&self, step: Step) {
        let mut steps = lock(&self.0);
        steps.retain(|earlier| *earlier != step && !(Step::is_use(&step.sql) && Step::is_use(&earlier.sql)));
        steps.push(step);
    }

    pub(crate) fn steps(&self) -> Vec<Step> {
        lock(&self.0).clone()
    }
}
