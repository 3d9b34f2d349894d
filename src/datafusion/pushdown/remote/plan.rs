//! A logical plan as one query on one server.

use std::any::Any;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{LogicalPlan, TableScan, TableSource};

use super::shards::Shards;
use super::sql::statement::{Abilities, Select, Tables, Translator};
use super::{External, OrLocal, Profile, RemoteQuery, Rendered, StandIns};
use crate::convert::unique_names;

/// The query behind a scan, if it is one that may be built on.
type FindQuery<'a> = &'a dyn Fn(&TableScan) -> Rendered<RemoteQuery>;

/// Stands in a plan for local rows that travel with its query. It is never scanned.
pub(crate) struct SentRows(pub External);

impl TableSource for SentRows {
    fn schema(&self) -> SchemaRef {
        self.0.batch.schema()
    }
}

struct OneServer<'a> {
    find: FindQuery<'a>,
    /// That of the first table, which all others must share.
    profile: Option<Profile>,
    /// Whether a table relies on the current database of that profile.
    needs_database: bool,
    /// Those of all the plan's tables.
    shards: Shards,
}

impl Tables for OneServer<'_> {
    fn open(&mut self, scan: &TableScan) -> Rendered<(Select, Abilities)> {
        let query = (self.find)(scan)?;
        let names_database = query.table().is_some_and(|(name, _)| name.database().is_some());
        let RemoteQuery { profile, select, .. } = query;
        let shared = self.profile.get_or_insert_with(|| profile.clone());
        shared
            .shares_queries_with(&profile)
            .or_local("its tables differ in their server, user, session or settings")?;
        if !names_database {
            let database = |profile: &Profile| profile.client().config().database().map(str::to_owned);
            (!self.needs_database || database(shared) == database(&profile))
                .or_local("its tables need different current databases")?;
            (*shared, self.needs_database) = (profile.clone(), true);
        }
        profile.check_runs_plans()?;
        Ok((select, profile.over(self.shards.clone()).abilities()))
    }

    fn rows(&self, scan: &TableScan) -> Option<u64> {
        let sent = self.sent(scan).map(|rows| rows.batch.num_rows() as u64);
        sent.or_else(|| (self.find)(scan).ok()?.table()?.1.facts()?.rows)
    }

    fn sent(&self, scan: &TableScan) -> Option<External> {
        (scan.source.as_ref() as &dyn Any).downcast_ref::<SentRows>().map(|rows| rows.0.clone())
    }
}

fn shards_in(plan: &LogicalPlan, find: FindQuery<'_>) -> Shards {
    let mut shards = Shards::default();
    // The visitor has no error to give.
    let _ = plan.apply_with_subqueries(|step| {
        if let LogicalPlan::TableScan(scan) = step
            && let Ok(query) = find(scan)
        {
            shards.add(query.profile.shards());
        }
        Ok(TreeNodeRecursion::Continue)
    });
    shards
}

impl RemoteQuery {
    /// The query that computes `plan`. Sort keys that are not among its columns follow them.
    pub(crate) fn of_plan(plan: &LogicalPlan, find: FindQuery<'_>) -> Rendered<Self> {
        let mut server = OneServer { find, profile: None, needs_database: false, shards: shards_in(plan, find) };
        let mut translator = Translator::new(&mut server);
        let (select, fields) = translator.statement(plan)?;
        let guessed_rows = translator.rows(plan).map(|rows| rows.ceil() as u64);
        let names = unique_names(&fields.iter().map(|field| field.name().as_str()).collect::<Vec<_>>());
        let fields: Vec<_> = fields.into_iter().zip(names).map(|(field, name)| field.with_name(name)).collect();
        Ok(Self {
            profile: server.profile.or_types()?.over(server.shards),
            select,
            schema: Arc::new(Schema::new(fields)),
            layouts: None,
            guessed_rows,
            listing: None,
            stand_ins: StandIns::default(),
        })
    }

    /// The same query as that of a plan with these `fields`. For some it gives numbers, which stand for these `values`.
    pub(crate) fn restoring(self, fields: &Fields, values: Vec<Option<ArrayRef>>) -> Self {
        let field =
            |(at, own): (usize, &FieldRef)| fields.get(at).unwrap_or(own).as_ref().clone().with_name(own.name());
        let fields: Vec<_> = self.schema.fields().iter().enumerate().map(field).collect();
        let stand_ins = values.into_iter().enumerate().filter_map(|(at, values)| Some((at, values?))).collect();
        Self { schema: Arc::new(Schema::new(fields)), stand_ins: StandIns(stand_ins), ..self }
    }
}
