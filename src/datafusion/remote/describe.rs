//! Asking the server for a table's columns.

use arrow::datatypes::FieldRef;

use super::Profile;
use super::sql::Relation;
use crate::client::{Described, columns_of};
use crate::convert::{Mapping, unique_names};
use crate::limits::Depth;
use crate::types::{Element, Type};
use crate::{Result, StringLayout};

/// A column that can be read.
#[derive(Debug)]
pub(crate) struct Column {
    /// As DataFusion sees it.
    pub field: FieldRef,
    pub ty: Type,
    pub strings: StringLayout,
    /// The type in the server's own words.
    pub type_name: String,
    /// Whether it is MATERIALIZED or ALIAS.
    pub computed: bool,
    /// Whether its name was changed because an earlier column has it.
    pub renamed: bool,
}

impl Column {
    pub(crate) fn name(&self) -> &str {
        self.field.name()
    }

    pub(super) fn holds_states(&self) -> bool {
        holds_states(&self.ty)
    }
}

pub(crate) async fn describe(profile: &Profile, relation: &Relation) -> Result<Vec<Column>> {
    let client = profile.client();
    let mut rows = match relation {
        Relation::Table(name) => columns_of(name, |sql| profile.query(sql)).await?,
        Relation::Query(_) => profile.query(format!("DESCRIBE TABLE {relation}")).described().await?,
    };
    rows.retain(|row| row.kind != "EPHEMERAL");
    let names = unique_names(&rows.iter().map(|row| row.name.as_str()).collect::<Vec<_>>());
    let column = |(row, name): (Described, String)| {
        let (computed, Described { name: original, type_name, .. }) = (row.is_computed(), row);
        let ty =
            Type::parse(&type_name, Depth::new(client.config().limits())).map_err(|error| error.in_column(&name))?;
        let options = client.config().read_options().clone().for_sql();
        let strings = if holds_states(&ty) { StringLayout::Binary } else { options.strings_of(&name) };
        let mapping = Mapping::new(&options.column_strings(&name, strings), profile.settings().zone());
        let field = mapping.field(&name, &states_as_strings(&ty))?.into();
        Ok(Column { field, ty, strings, type_name, computed, renamed: name != original })
    };
    rows.into_iter().zip(names).map(column).collect()
}

fn holds_states(ty: &Type) -> bool {
    ty.contains(&|ty| matches!(ty, Type::AggregateFunction(_)))
}

/// The type that the server is asked to cast aggregate states to.
pub(super) fn states_as_strings(ty: &Type) -> Type {
    let element = |element: &Element| Element { name: element.name.clone(), ty: states_as_strings(&element.ty) };
    match ty.storage() {
        _ if !holds_states(ty) => ty.clone(),
        Type::AggregateFunction(_) => Type::String,
        Type::Array(inner) => Type::array(states_as_strings(inner)),
        Type::Map(entry) => Type::Map(Box::new(states_as_strings(entry))),
        Type::Tuple(elements) => Type::Tuple(elements.iter().map(element).collect()),
        _ => ty.clone(),
    }
}
