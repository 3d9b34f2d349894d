//! Parts of a result that another connection, process or machine can read.

use serde_json::{Value, json};

use super::cutoff::Cutoff;
use crate::Result;
use crate::client::config::url::names_secret;
use crate::client::pool::session::Step;
use crate::client::{Client, Query};
use crate::error::{bail, error};
use crate::sql::script::as_subquery;
use crate::sql::statement::{Kind, Statement};
use crate::sql::tokens::tokens;

const FORMAT: &str = "arrowhouse partition 1";
const ZONE_SETTING: &str = "session_timezone";

/// A part of a query's result, from [`Query::partitions`].
///
/// It holds the statement with its parameters and settings, the current database, and what the session has `SET`. It
/// holds no host and no login, and no setting that is named like a secret. The reader's URL gives those.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client, worker: arrowhouse::Client) -> arrowhouse::Result<()> {
/// for partition in client.query("SELECT * FROM events").partitions(4).await? {
///     let partition = arrowhouse::Partition::from_bytes(&partition.to_bytes())?;
///     let batches = partition.query(&worker).await?.collect().await?;
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Partition {
    database: String,
    temporary_tables: Vec<String>,
    set_up: Vec<Step>,
    settings: Vec<(String, String)>,
    statement: Step,
}

impl Query {
    /// At most `most` parts that together give this query's rows, in no order.
    ///
    /// A plain scan of one MergeTree table is cut into ranges of its primary key, and any other query is one part. The
    /// parts give one state of the table. Reading one fails once the table no longer holds that state.
    pub async fn partitions(&self, most: usize) -> Result<Vec<Partition>> {
        if Statement::new(&self.request.sql).kind != Kind::Read || !self.request.external_tables.is_empty() {
            bail!(Usage, "only a query without external tables has partitions");
        }
        self.refuse_credentials().await?;
        let mut set_up = self.client.set_up();
        set_up.retain(|step| {
            Step::is_set(&step.sql) && !tokens(&step.sql).iter().filter_map(|it| it.name()).any(is_secret)
        });
        // The zone decides what a key such as `toDate(time)` is, so all parts need the same.
        let zone = self.settings().own_zone().map(|zone| (ZONE_SETTING.to_owned(), zone.to_owned()));
        let own = self.request.settings.iter().map(|setting| (setting.name.clone(), setting.value.clone()));
        let settings: Vec<_> = own.filter(|(name, _)| !is_secret(name)).chain(zone).collect();
        let (database, temporary_tables) = (self.client.current_database().await?, self.temporary_tables().await?);
        let statement = Step::new(&self.request, &self.settings())?;
        let whole = Partition { database, temporary_tables, set_up, settings, statement };
        let part = |sql| Partition { statement: Step { sql, ..whole.statement.clone() }, ..whole.clone() };
        let Some(statements) = self.narrowed_to_one_state(most).await else { return Ok(vec![whole]) };
        Ok(statements.into_iter().map(part).collect())
    }

    async fn narrowed_to_one_state(&self, most: usize) -> Option<Vec<String>> {
        let (scan, mut ranges) = self.key_ranges(most).await?;
        let cutoff =
            Cutoff::of(&ranges, self).await.inspect_err(|error| tracing::debug!(%error, "not split")).ok()??;
        if cutoff.has_rest && ranges.conditions.len() == most {
            (_, ranges) = self.key_ranges(most - 1).await?;
        }
        Some(cutoff.conditions(&ranges).iter().map(|rows| scan.narrowed(rows)).collect())
    }

    /// The server knows which arguments of its table functions are secret, and masks them where it shows a query.
    async fn refuse_credentials(&self) -> Result<()> {
        let (sql, tokens) = (&self.request.sql, tokens(&self.request.sql));
        let calls_source = tokens.windows(3).any(|it| it[0].is_any(&["FROM", "JOIN"]) && it[2].is_symbol("("));
        let may_have_some = sql.contains('(') && sql.contains(['\'', '$', '{']);
        if !may_have_some {
            return Ok(());
        }
        if tokens.iter().any(|it| it.is_symbol(";")) {
            bail!(Usage, "only a single query has partitions");
        }
        let select = as_subquery(sql);
        let shown = format!("WITH _unused AS ({select}) SELECT query FROM system.processes WHERE query_id = queryID()");
        let shown = match self.beside(shown).text_rows::<1>().await {
            Err(error) if calls_source => return Err(error.context("checking a table function for credentials")),
            outcome => outcome.unwrap_or_default(),
        };
        if shown.iter().flatten().any(|text| text.matches("[HIDDEN]").count() > sql.matches("[HIDDEN]").count()) {
            bail!(Usage, "a partition would hold this query's credentials; put them in a named collection");
        }
        Ok(())
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    names_secret(&name) || name.ends_with("_key") || name.ends_with("token")
}

impl Partition {
    /// The query for these rows. It runs on a new session of `client`, unless it reads a temporary table.
    pub async fn query(&self, client: &Client) -> Result<Query> {
        let session = if self.needs_its_session() {
            let found = client.temporary_tables().await?;
            if !self.temporary_tables.iter().all(|name| found.contains(name))
                || client.current_database().await? != self.database
            {
                bail!(Usage, "this partition reads a temporary table, so only the session that made it can read it");
            }
            client.clone()
        } else {
            let session = Client::clone(&*client.session().await?);
            session.use_database(&self.database).await?;
            session.repeat(&self.set_up).await?;
            session
        };
        let statement = self.statement.query(&session).connections(1);
        Ok(self.settings.iter().fold(statement, |query, (name, value)| query.setting(name, value)))
    }

    /// Whether it reads a temporary table, which only one session has.
    #[doc(hidden)]
    pub fn needs_its_session(&self) -> bool {
        !self.temporary_tables.is_empty()
    }

    /// For [`from_bytes`](Self::from_bytes).
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { database, temporary_tables, set_up, settings, statement } = self;
        let pair = |step: &Step| json!([step.sql, step.parameters]);
        let set_up = Vec::from_iter(set_up.iter().map(pair));
        json!([FORMAT, database, temporary_tables, set_up, settings, pair(statement)]).to_string().into_bytes()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let foreign = || error!(Usage, "these bytes are not a partition that this version has written");
        let (format, database, temporary_tables, set_up, settings, statement): (Value, _, _, Vec<_>, _, _) =
            serde_json::from_slice(bytes).map_err(|_| foreign())?;
        let step = |(sql, parameters)| Step { sql, parameters };
        let (set_up, statement) = (Vec::from_iter(set_up.into_iter().map(step)), step(statement));
        let only_reads =
            Statement::new(&statement.sql).kind == Kind::Read && set_up.iter().all(|step| Step::is_set(&step.sql));
        let partition = Self { database, temporary_tables, set_up, settings, statement };
        (format == FORMAT && only_reads).then_some(partition).ok_or_else(foreign)
    }
}

impl std::fmt::Debug for Partition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Partition").field("database", &self.database).finish_non_exhaustive()
    }
}
