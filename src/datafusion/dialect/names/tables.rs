//! Finds and opens the tables that a statement names.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::{Result, TableReference};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::{Ident, ObjectName};

use super::opened::{Opened, Tables};
use super::places::{Place, each_place, parts};
use super::{Names, Spellings, ambiguous};
use crate::datafusion::ClickHouseTable;
use crate::datafusion::tables::bare_names::BareNames;
use crate::datafusion::walk::normalized;

/// Gives each table its exact name in `statement`, and has `state` keep it open, with these further `settings`.
pub(in crate::datafusion::dialect) async fn open_tables(
    state: &mut SessionState,
    statement: &mut Statement,
    settings: &[(String, String)],
) -> Result<Names> {
    let folds = state.config_options().sql_parser.enable_ident_normalization;
    let (mut written, mut queries) = (Vec::new(), HashMap::new());
    each_place(statement, &mut |place| match place {
        Place::Table(name) if !written.contains(name) => written.push(name.clone()),
        Place::Query(name) => drop(queries.insert(normalized(name), name.value.clone())),
        _ => {}
    });

    let (mut names, mut tables, mut exact) = (Names::new(statement, folds), Tables::new(), HashMap::new());
    for name in written {
        let Some(lookup) = Lookup::new(state, &name, folds) else { continue };
        if let (TableReference::Bare { table }, [spelt, ..]) = (&lookup.folded, &lookup.spellings[..])
            && let Some(query) = queries.get(&**table)
        {
            if spelt != query && **table != *spelt && lookup.listed().has(spelt) {
                return ambiguous("table", spelt, query);
            }
            continue;
        }
        let Some((found, mut table)) = lookup.open().await? else { continue };
        if let Some(own) = table.downcast_ref::<ClickHouseTable>().filter(|_| !settings.is_empty()) {
            table = own.with_settings(settings).await?;
        }
        names.add_table(&found.to_vec(), &table.schema());
        let defaults = &state.config_options().catalog;
        let whole = found.clone().resolve(&defaults.default_catalog, &defaults.default_schema);
        tables.insert([whole.catalog, whole.schema, whole.table].map(|part| part.to_string()).into(), table);
        exact.insert(name, found.to_vec());
    }
    each_place(statement, &mut |place| {
        if let Place::Table(name) = place
            && let Some(found) = exact.get(name)
        {
            parts(name).zip(found).for_each(|(part, found)| spell(part, found));
        }
    });
    state.register_catalog_list(Arc::new(Opened::new(state.catalog_list().clone(), tables)));
    Ok(names)
}

/// Has the planner read `name` as `exact`.
pub(super) fn spell(name: &mut Ident, exact: &str) {
    if normalized(name) != exact {
        (name.value, name.quote_style) = (exact.to_owned(), Some('"'));
    }
}

struct Lookup {
    /// With the exact name of its schema.
    folded: TableReference,
    schema: Arc<dyn SchemaProvider>,
    /// As it is written, and then in lower case.
    spellings: Vec<String>,
    is_exact: bool,
}

impl Lookup {
    fn new(state: &SessionState, name: &ObjectName, folds: bool) -> Option<Self> {
        let mut name = name.clone();
        let is_loose = |part: &Ident| folds && part.quote_style.is_none();
        let catalog = object_name_to_table_reference(name.clone(), folds).ok()?.catalog().map(str::to_owned);
        let catalog = state
            .catalog_list()
            .catalog(catalog.as_ref().unwrap_or(&state.config_options().catalog.default_catalog))?;
        if let [.., schema, _] = &mut Vec::from_iter(parts(&mut name))[..]
            && is_loose(schema)
            && let Some(exact) = Spellings::from_iter(catalog.schema_names()).meant_by(&schema.value)
        {
            spell(schema, &exact);
        }
        let table = name.0.last()?.as_ident()?.clone();
        let folded = object_name_to_table_reference(name, folds).ok()?;
        let mut spellings = vec![table.value.clone(), folded.table().to_owned()];
        spellings.dedup();
        Some(Self {
            schema: state.schema_for_ref(folded.clone()).ok()?,
            folded,
            spellings,
            is_exact: !is_loose(&table),
        })
    }

    fn listed(&self) -> Spellings {
        let bare = self.schema.downcast_ref::<BareNames>();
        bare.map_or_else(|| self.schema.table_names(), BareNames::all_names).into_iter().collect()
    }

    async fn open(&self) -> Result<Option<(TableReference, Arc<dyn TableProvider>)>> {
        let (spelt, listed) = (&self.spellings[0], self.listed());
        let others: Vec<_> = listed.like(spelt).filter(|_| !self.is_exact && !listed.has(spelt)).collect();
        if let [first, second, ..] = others[..] {
            return ambiguous("table", first, second);
        }
        // A table that a program adds has its name folded, and may have been given just this spelling.
        if let [spelt, folded] = &self.spellings[..]
            && listed.has(spelt)
            && listed.has(folded)
            && self.schema.table(folded).await?.is_some_and(|table| !table.is::<ClickHouseTable>())
        {
            return ambiguous("table", spelt, folded);
        }
        let mut failure = None;
        for name in self.spellings.iter().chain(others) {
            match self.schema.table(name).await {
                Ok(Some(table)) => return Ok(Some((self.with_table(name), table))),
                Ok(None) => {}
                // A user with grants on single tables is denied any other name.
                Err(error) if !listed.has(name) => failure = failure.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    fn with_table(&self, name: &str) -> TableReference {
        let mut whole = self.folded.clone();
        let (TableReference::Bare { table }
        | TableReference::Partial { table, .. }
        | TableReference::Full { table, .. }) = &mut whole;
        *table = name.into();
        whole
    }
}
