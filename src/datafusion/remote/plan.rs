//! A logical plan as one query on one server.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::logical_expr::{LogicalPlan, TableScan};

use super::sql::statement::{Abilities, Select, Tables, Translator};
use super::{OrLocal, Profile, RemoteQuery, Rendered};
use crate::convert::unique_names;

/// The query behind a scan, if it is one that may be built on.
type Find<'a> = &'a dyn Fn(&TableScan) -> Rendered<RemoteQuery>;

struct OneServer<'a> {
    find: Find<'a>,
    /// That of the first table, which all others must share.
    profile: Option<Profile>,
}

impl Tables for OneServer<'_> {
    fn open(&mut self, scan: &TableScan) -> Rendered<(Select, Abilities)> {
        let RemoteQuery { profile, select, .. } = (self.find)(scan)?;
        let shared = self.profile.get_or_insert_with(|| profile.clone());
        (*shared == profile).or_local("its tables differ in their server, user, session or settings")?;
        profile.check_runs_plans()?;
        Ok((select, profile.abilities()))
    }

    fn rows(&self, scan: &TableScan) -> Option<u64> {
        (self.find)(scan).ok()?.table()?.1.facts()?.rows
    }
}

impl RemoteQuery {
    /// The query that computes `plan`. Sort keys that are not among its columns follow them.
    pub(crate) fn of_plan(plan: &LogicalPlan, find: Find<'_>) -> Rendered<Self> {
        let mut server = OneServer { find, profile: None };
        let mut translator = Translator::new(&mut server);
        let (select, fields) = translator.statement(plan)?;
        let guessed_rows = translator.rows(plan).map(|rows| rows.ceil() as u64);
        let names = unique_names(&fields.iter().map(|field| field.name().as_str()).collect::<Vec<_>>());
        let fields: Vec<_> = fields.into_iter().zip(names).map(|(field, name)| field.with_name(name)).collect();
        Ok(Self {
            profile: server.profile.or_types()?,
            select,
            schema: Arc::new(Schema::new(fields)),
            layouts: None,
            guessed_rows,
        })
    }
}
