//! What a session has been set up with, so that another connection can be given the same.

use std::sync::{Arc, Mutex};

use crate::Result;
use crate::client::exchange::cancel::lock;
use crate::client::exchange::request::Request;
use crate::client::{Client, Parameter, Query};
use crate::error::{bail, error};
use crate::sql::quote;
use crate::sql::tokens::{Lexer, tokens};

/// A `SET` or a `USE` that has succeeded.
#[derive(Clone, PartialEq)]
pub(crate) struct Step {
    pub sql: String,
    pub parameters: Vec<(String, Parameter)>,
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

    pub(crate) fn query(&self, client: &Client) -> Query {
        let mut query = client.query(&self.sql);
        query.request.parameters.clone_from(&self.parameters);
        query
    }
}

#[derive(Clone, Default)]
pub(crate) struct SetUp(Arc<Mutex<Vec<Step>>>);

impl Client {
    /// The database that bare names of tables belong to.
    pub async fn current_database(&self) -> Result<String> {
        let row = self.query("SELECT currentDatabase()").text_rows().await?.pop();
        row.map(|[name]| name).ok_or_else(|| error!(Malformed, "the server names no current database"))
    }

    /// Makes `database` the current one of a [`Session`](crate::Session).
    pub async fn use_database(&self, database: &str) -> Result<()> {
        if !self.is_session() {
            bail!(Usage, "only a session has a current database of its own; name the database in the URL");
        }
        self.query(format!("USE {}", quote::identifier(database))).execute().await.map(drop)
    }

    pub(crate) fn remember(&self, request: &Request) {
        let (Some(pinned), sql) = (&self.pinned, &request.sql) else { return };
        if Step::is_one(sql) {
            let step = Step { sql: sql.clone(), parameters: request.parameters.clone() };
            let mut steps = lock(&pinned.set_up.0);
            steps.retain(|earlier| *earlier != step && !(Step::is_use(sql) && Step::is_use(&earlier.sql)));
            steps.push(step);
        }
    }

    pub(crate) fn set_up(&self) -> Vec<Step> {
        self.pinned.as_ref().map(|pinned| lock(&pinned.set_up.0).clone()).unwrap_or_default()
    }

    /// A client that can run a statement while this one does. For a session, it is another on the same host, with the
    /// same database, roles and settings but without its temporary tables.
    pub(crate) async fn alongside(&self) -> Result<Self> {
        let Some(pinned) = &self.pinned else { return Ok(self.clone()) };
        let other = Self { pinned: Some(self.shared.pool.pin(Some(&pinned.host)).await?), ..self.clone() };
        for step in self.set_up() {
            step.query(&other).execute().await?;
        }
        Ok(other)
    }

    /// The names of the session's temporary tables.
    pub(crate) async fn temporary_tables(&self) -> Result<Vec<String>> {
        if !self.is_session() {
            return Ok(Vec::new());
        }
        Ok(self.query("SHOW TEMPORARY TABLES").text_rows::<1>().await?.into_iter().flatten().collect())
    }
}

impl Query {
    /// The session's temporary tables that the statement may read.
    pub(crate) async fn temporary_tables(&self) -> Result<Vec<String>> {
        let mut names = self.client.temporary_tables().await?;
        let (tokens, parameters) = (tokens(&self.request.sql), &self.request.parameters);
        names.retain(|name| {
            tokens.iter().any(|it| it.name() == Some(name))
                || parameters.iter().any(|(_, value)| [name.into(), Parameter::typed(name)].contains(value))
        });
        Ok(names)
    }
}
