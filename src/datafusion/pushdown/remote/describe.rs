//! Asking the server for a table's columns, and for where its rows lie.

use std::sync::Arc;

use super::Profile;
use super::facts::Listing;
use super::shards::Shards;
use super::sql::Relation;
use super::sql::statement::Column;
use crate::client::catalog::{ColumnFacts, ColumnKind, columns_of};
use crate::convert::{Mapping, unique_names};
use crate::limits::Depth;
use crate::types::Type;
use crate::{Result, StringLayout};

/// What has to be known before a plan is made, since it decides which filters a table takes.
pub(crate) struct Description {
    pub columns: Vec<Column>,
    pub(super) listing: Option<Arc<Listing>>,
    pub(super) shards: Shards,
}

impl Description {
    pub(crate) async fn of(profile: &Profile, relation: &Relation) -> Result<Self> {
        let columns = describe(profile, relation).await?;
        let listing = Listing::of(profile, relation).await;
        let shards = Shards::of(profile, relation, listing.as_ref().map(|listing| &listing.table)).await;
        Ok(Self { columns, listing: listing.map(Arc::new), shards })
    }

    pub(crate) fn is_view(&self) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.table.engine == "View")
    }
}

pub(crate) async fn describe(profile: &Profile, relation: &Relation) -> Result<Vec<Column>> {
    let rows = match relation {
        Relation::Table(name) => columns_of(name, |sql| profile.query(sql)).await?,
        Relation::Query(_) => profile.query(format!("DESCRIBE TABLE {relation}")).described().await?,
    };
    readable(profile, rows)
}

pub(super) fn readable(profile: &Profile, mut rows: Vec<ColumnFacts>) -> Result<Vec<Column>> {
    let client = profile.client();
    rows.retain(|row| row.kind != ColumnKind::Ephemeral);
    let names = unique_names(&rows.iter().map(|row| row.name.as_str()).collect::<Vec<_>>());
    let column = |(row, name): (ColumnFacts, String)| {
        let ColumnFacts { name: original, type_name, kind, .. } = row;
        let ty = Type::of_column(&type_name, Depth::new(client.config().limits()))
            .map_err(|error| error.in_column(&name))?;
        let options = client.config().read_options().clone().for_sql();
        let strings = if ty.holds_states() { StringLayout::Binary } else { options.strings_of(&name) };
        let mapping = Mapping::new(&options.column_strings(&name, strings), profile.settings().zone());
        let field = mapping.field(&name, ty.readable_instead().as_ref().unwrap_or(&ty))?.into();
        Ok(Column { field, ty, strings, type_name, kind, renamed: name != original })
    };
    rows.into_iter().zip(names).map(column).collect()
}
