//! The session's part of an insert: it checks the target, and publishes the staged rows after the job.

use std::sync::Arc;

use super::messages::{Insert, Server};
use crate::client::Purpose;
use crate::client::write::tally::Content;
use crate::datafusion::pushdown::remote::Profile;
use crate::error::bail;
use crate::jobs::{Blueprint, Change, Staging};
use crate::protocol::settings::Setting;
use crate::{ErrorKind, Replace, Result, TableName};

#[derive(Clone, Debug)]
pub(super) struct Publisher {
    staging: Arc<Staging>,
    pub message: Insert,
}

impl Publisher {
    pub(super) async fn prepare(profile: &Profile, table: &TableName, replace: Option<Replace>) -> Result<Self> {
        Server::of(profile)?;
        let settings = profile.all_settings().map(|(name, value)| Setting::new(name, value)).collect();
        let staging =
            Staging::prepare(&profile.client().for_purpose(Purpose::Plan), settings, table, Change::of(replace, None)?)
                .await;
        let staging = staging.map_err(|error| match error.kind() {
            ErrorKind::Unsupported if replace.is_none() => {
                error.note("a cluster needs one, so insert without the cluster")
            }
            _ => error,
        })?;
        if !staging.is_like_its_target() {
            bail!(Unsupported, "executors cannot stage rows for {table} on several servers, so insert without them");
        }
        let Blueprint { engine, settings: table_settings } = staging.blueprint();
        let message = Insert {
            server: Server::of(&profile.with_client(&staging.scratch.host.caller))?,
            database: staging.target.name.database().unwrap_or_default().into(),
            table: table.table().into(),
            staging: staging.scratch.name.clone(),
            engine,
            table_settings,
        };
        Ok(Self { staging: Arc::new(staging), message })
    }

    /// `reported` is the count that the job gave.
    pub(super) async fn finish(&self, reported: Result<u64>) -> Result<u64> {
        let staged = async { self.staged(reported?).await }.await;
        self.staging.finish(staged.clone().map(Into::into), None).await?;
        Ok(staged?.rows)
    }

    async fn staged(&self, reported: u64) -> Result<Content> {
        let name = &self.staging.scratch.name;
        let staged = self.staging.scratch.tables_named(name).await?.into_iter().find(|[other, _]| other == name);
        match staged.and_then(|[_, comment]| Content::parse(&comment)) {
            Some(content) => Ok(content),
            // Ballista leaves out a task whose input is empty.
            None if reported == 0 => self.staging.create().await.map(|()| Content::default()),
            None => bail!(Storage, "the staging table is gone"),
        }
    }

    pub(super) async fn clean_up(&self) {
        self.staging.scratch.discard().await;
    }
}
