//! Asking a session about its state, and giving another connection the same.

use crate::Result;
use crate::client::exchange::parameters;
use crate::client::exchange::request::Request;
use crate::client::pool::session::Step;
use crate::client::{Client, Parameter, Query, Settings};
use crate::error::{bail, error};
use crate::sql::quote;
use crate::sql::statement::Statement;
use crate::sql::tokens::tokens;

impl Step {
    pub(crate) fn new(request: &Request, settings: &Settings) -> Result<Self> {
        let parameters = parameters(request, &Statement::new(&request.sql), &settings.encoder())?;
        Ok(Self { sql: request.sql.clone(), parameters })
    }

    pub(crate) fn query(&self, client: &Client) -> Query {
        let with = |query: Query, (name, literal): &(String, String)| query.param(name, Parameter::encoded(literal));
        self.parameters.iter().fold(client.query(&self.sql), with)
    }
}

impl Client {
    /// The database that bare names of tables belong to.
    pub async fn current_database(&self) -> Result<String> {
        let row = self.query("SELECT currentDatabase()").text_value().await?;
        row.ok_or_else(|| error!(Malformed, "the server names no current database"))
    }

    /// Makes `database` the current one of a [`Session`](crate::Session).
    pub async fn use_database(&self, database: &str) -> Result<()> {
        if !self.is_session() {
            bail!(Usage, "only a session has a current database of its own; name the database in the URL");
        }
        self.query(format!("USE {}", quote::identifier(database))).execute().await.map(drop)
    }

    /// Records a statement that has succeeded, if it sets up this session.
    pub(crate) fn remember(&self, request: &Request) -> Result<()> {
        if let Some(pinned) = &self.pinned
            && Step::is_one(&request.sql)
        {
            pinned.set_up.add(Step::new(request, &self.settings())?);
        }
        Ok(())
    }

    pub(crate) fn set_up(&self) -> Vec<Step> {
        self.pinned.as_ref().map(|pinned| pinned.set_up.steps()).unwrap_or_default()
    }

    /// Runs here what another session was set up with.
    pub(crate) async fn repeat(&self, steps: &[Step]) -> Result<()> {
        for step in steps {
            step.query(self).execute().await?;
        }
        Ok(())
    }

    /// A client that can run a statement while this one does. For a session, it is another on the same server, with the
    /// same database, roles and settings but without its temporary tables.
    pub(crate) async fn second_connection(&self) -> Result<Self> {
        if !self.is_session() {
            return Ok(self.clone());
        }
        let other = self.without_session().as_session().await?;
        other.repeat(&self.set_up()).await?;
        Ok(other)
    }

    /// The names of the session's temporary tables.
    pub(crate) async fn temporary_tables(&self) -> Result<Vec<String>> {
        if !self.is_session() {
            return Ok(Vec::new());
        }
        self.query("SHOW TEMPORARY TABLES").texts().await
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
