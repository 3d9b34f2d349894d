//! Makes sure that an insert with a deduplication token can be repeated. The server takes a token for any table, and
//! says nothing where it has no effect.

use std::collections::HashSet;

use crate::Result;
use crate::client::catalog::replicas::cluster_size;
use crate::client::catalog::{ColumnFacts, Fact, TableFacts, TableLookup, columns_of, unless_denied};
use crate::client::settings::inserts::{FOREGROUND_SETTING, VIEWS_SETTING};
use crate::client::{Purpose, Query, TOKEN_SETTING, TableName};
use crate::error::bail;
use crate::protocol::release::Feature;
use crate::protocol::revision::Gate;
use crate::protocol::settings::{Setting, is_on};
use crate::sql::statement::Statement;
use crate::sql::tokens::{Placed, Token, tokens};

const ASYNC_SETTING: &str = "async_insert";
/// The table functions that pass an insert on to a table of a server, or store nothing.
const PASSING_FUNCTIONS: [&str; 5] = ["remote", "remoteSecure", "cluster", "clusterAllReplicas", "null"];

/// The token of one file, or another part, of an insert that has `token`.
pub(crate) fn part_token(token: &str, part: &str) -> String {
    format!("{token}:{part}")
}

impl Query {
    /// Readies an `INSERT` that has a token, or refuses it if a repeat would store its rows again.
    pub(crate) async fn honouring_token(self) -> Result<Self> {
        if self.settings().token().is_none() {
            return Ok(self);
        }
        if !self.client.server().revision.has(Gate::DeduplicationToken) {
            bail!(Unsupported, "a deduplication token needs ClickHouse 22.2 or later");
        }
        let insert = self.with_settings_for_repeats();
        if let Some(obstacle) = Box::pin(insert.obstacle_to_repeats()).await? {
            bail!(Usage, "the deduplication token ({TOKEN_SETTING}) would not store each row once: {obstacle}");
        }
        Ok(insert)
    }

    /// Adds the settings under which a token reaches every table that gets the rows.
    pub(crate) fn with_settings_for_repeats(mut self) -> Self {
        let settings = self.settings();
        self.request.settings.push(Setting::optional(FOREGROUND_SETTING, 1));
        if !settings.is_chosen(VIEWS_SETTING) {
            self.request.settings.push(Setting::optional(VIEWS_SETTING, 1));
        }
        // The queue of these releases joins inserts under the token of the first.
        if !settings.release().has(Feature::AsyncInsertByDefault) && settings.differs_from(ASYNC_SETTING, "0") {
            self.request.settings.push(Setting::optional(ASYNC_SETTING, 0));
        }
        self
    }

    /// Why this `INSERT` would store its rows again under the same token. What the user may not see counts as sound.
    pub(crate) async fn obstacle_to_repeats(&self) -> Result<Option<String>> {
        let tokens = tokens(&self.request.sql);
        let Some(into) = tokens.windows(2).position(|pair| pair[0].is("INSERT") && pair[1].is("INTO")) else {
            return Ok(None);
        };
        let target = match &tokens[into + 2..] {
            [keyword, rest @ ..] if keyword.is("TABLE") => rest,
            target => target,
        };
        let table = match target {
            [keyword, name, open, ..] if keyword.is("FUNCTION") && open.is_symbol("(") => {
                if !name.is_any(&PASSING_FUNCTIONS) {
                    return Ok(Some("only tables of the MergeTree family deduplicate, and this is a function".into()));
                }
                None
            }
            _ => self.table_named(target).await?,
        };
        let settings = self.deduplication_settings().await?;
        let selects = target.iter().any(|token| token.is("SELECT"));
        if let Some(setting) = settings.switched_off_by(selects) {
            return Ok(Some(format!("{setting} turns deduplication off")));
        }
        let given = column_list(target);
        match table {
            Some(table) => self.obstacle_in_tables(table, given.as_deref(), settings.flag(VIEWS_SETTING)).await,
            None => Ok(None),
        }
    }

    /// Follows the rows from `first`, which is `given` these columns or else all, to every table that stores them.
    async fn obstacle_in_tables(
        &self,
        first: TableName,
        given: Option<&[&str]>,
        reaches_views: bool,
    ) -> Result<Option<String>> {
        let mut seen = HashSet::new();
        let mut waiting = vec![(first.clone(), None)];
        while let Some((name, cluster)) = waiting.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let Some(table) = self.receiver(&name, cluster.as_deref()).await? else { continue };
            if cluster.is_some() && table.engine == "Distributed" {
                return Ok(Some(format!(
                    "every shard passes rows on to {name}, whose shards would keep only the first's"
                )));
            }
            if let Some(obstacle) = self.obstacle_in(&table, given.filter(|_| name == first)).await? {
                let path = if name == first { String::new() } else { format!(", which gets the rows of {first},") };
                return Ok(Some(format!("{name}{path} {obstacle}")));
            }
            if let Some(view) = table.views.first().filter(|_| !reaches_views) {
                return Ok(Some(format!("{VIEWS_SETTING} = 0 lets the view {view} take them again")));
            }
            waiting.extend(table.passes_rows_to().map(|next| (next, table.cluster().or(cluster.clone()))));
            waiting.extend(table.views.into_iter().map(|view| (view, cluster.clone())));
        }
        Ok(None)
    }

    async fn obstacle_in(&self, table: &TableFacts, given: Option<&[&str]>) -> Result<Option<String>> {
        let engine = table.engine.as_str();
        Ok(match engine {
            "Distributed" if self.picks_shards_at_random(table, given).await? => Some(
                "picks shards at random, so a repeat would reach others; give it a fixed sharding key, and give the \
                      rows that key's columns"
                    .into(),
            ),
            "Distributed" | "MaterializedView" | "Alias" | "Null" => None,
            _ if engine.ends_with("Proxy") => None,
            _ if table.is_merge_tree() => {
                let window = table.deduplication_window_setting();
                let [size] = unless_denied(table.settings([window], |sql| self.look_up(sql)).await)?;
                let has_window = if size.is_empty() { table.shares_parts() } else { size != "0" };
                (!has_window).then(|| format!("does not deduplicate; give it a {window}, or leave the token out"))
            }
            _ => Some(format!("has the engine {engine}, which does not deduplicate")),
        })
    }

    async fn picks_shards_at_random(&self, table: &TableFacts, given: Option<&[&str]>) -> Result<bool> {
        let mut filled = unless_denied(columns_of(&table.name, |sql| self.look_up(sql)).await)?;
        filled.retain(|it: &ColumnFacts| given.map_or(it.is_computed(), |given| !given.contains(&it.name.as_str())));
        if !table.shards_at_random(filled) {
            return Ok(false);
        }
        let size = cluster_size(&table.cluster().unwrap_or_default(), |sql| self.look_up(sql)).await;
        Ok(unless_denied(size)?[0] != 1)
    }

    /// A table of this server, or else of a server of `cluster`.
    async fn receiver(&self, name: &TableName, cluster: Option<&str>) -> Result<Option<TableFacts>> {
        let is_temporary = self.client.is_temporary(Some(name)).await?;
        let lookup = if is_temporary { TableLookup::temporary(name.table()) } else { TableLookup::named(name) };
        let facts = [Fact::UUID, Fact::ENGINE, Fact::ENGINE_CLAUSE, Fact::DEFINITION, Fact::VIEWS];
        lookup.here_or_on(cluster, &facts, |sql| self.look_up(sql)).await
    }

    /// The name that `tokens` begin with, whose parts may be parameters.
    async fn table_named(&self, tokens: &[Placed<'_>]) -> Result<Option<TableName>> {
        let part = async |token: &Placed<'_>| match token.token {
            Token::Placeholder(name, _) => {
                unless_denied(self.look_up(format!("SELECT {{{name}:String}}")).text_value().await)
            }
            _ => Ok(token.name().map(str::to_owned)),
        };
        Ok(match tokens {
            [database, dot, table, ..] if dot.is_symbol(".") => {
                part(database).await?.zip(part(table).await?).map(|(database, table)| TableName::new(database, table))
            }
            [table, ..] => part(table).await?.map(TableName::bare),
            [] => None,
        })
    }

    /// The server is asked, since a profile or `compatibility` can change them unseen.
    async fn deduplication_settings(&self) -> Result<DeduplicationSettings> {
        let sql =
            format!("SELECT name, value FROM system.settings WHERE name LIKE '%dedup%' OR name = '{ASYNC_SETTING}'");
        let mut query = self.look_up(sql);
        let of_clause = Statement::new(&self.request.sql).settings.into_iter();
        query.request.settings.extend(of_clause.filter(|it| it.name.contains("dedup") || it.name == ASYNC_SETTING));
        Ok(DeduplicationSettings(unless_denied(query.text_rows().await)?))
    }

    fn look_up(&self, sql: String) -> Self {
        let mut query = self.beside_without_tables(sql);
        query.client = query.client.for_purpose(Purpose::InsertLookup);
        query
    }
}

/// The names in `table (a, b) …`, if it begins so and has no pattern.
fn column_list<'t>(target: &'t [Placed<'_>]) -> Option<Vec<&'t str>> {
    let open = if target.get(1)?.is_symbol(".") { 3 } else { 1 };
    let [first, rest @ ..] = target.get(open..).filter(|rest| rest.first().is_some_and(|it| it.is_symbol("(")))? else {
        return None;
    };
    let inside = rest.iter().take_while(|it| it.depth > first.depth && !it.is_symbol(")"));
    inside.filter(|it| !it.is_symbol(",.")).map(Placed::name).collect()
}

struct DeduplicationSettings(Vec<[String; 2]>);

impl DeduplicationSettings {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|[own, _]| own == name).map(|[_, value]| value.as_str())
    }

    /// One that the server lacks is no obstacle.
    fn flag(&self, name: &str) -> bool {
        self.get(name).is_none_or(is_on)
    }

    fn switched_off_by(&self, selects: bool) -> Option<&'static str> {
        match (self.get("deduplicate_insert"), self.get("deduplicate_insert_select").filter(|_| selects)) {
            (_, Some("disable")) => Some("deduplicate_insert_select = 'disable'"),
            (_, Some("force_enable")) | (Some("enable"), _) => None,
            (Some("disable"), _) => Some("deduplicate_insert = 'disable'"),
            _ if !self.flag("insert_deduplicate") => Some("insert_deduplicate = 0"),
            _ if !selects && self.get(ASYNC_SETTING).is_some_and(is_on) && !self.flag("async_insert_deduplicate") => {
                Some("async_insert without async_insert_deduplicate")
            }
            _ => None,
        }
    }
}
