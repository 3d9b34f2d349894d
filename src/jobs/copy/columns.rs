//! The SQL that reads and writes a table's stored columns.
//!
//! Only a server knows where an aggregate state ends, so each travels as a string, in a version that both write alike.

use crate::client::TableName;
use crate::client::catalog::{ColumnFacts, columns_of};
use crate::error::{bail, error};
use crate::jobs::host::Host;
use crate::sql::quote::{self, cast};
use crate::types::Type;
use crate::{Limits, Result};

pub(super) struct Columns {
    columns: Vec<Column>,
    /// Whether each has the same type at both ends.
    pub are_alike: bool,
}

struct Column {
    /// Quoted.
    name: String,
    /// As it travels.
    ty: Type,
    /// The type that its strings are states of, if they are.
    states: Option<Type>,
}

impl Columns {
    pub(super) async fn of([source, target]: [(&Host, &TableName); 2]) -> Result<Self> {
        let (own, others) = (stored(source).await?, stored(target).await?);
        let (mut columns, mut are_alike) = (Vec::new(), true);
        for (name, ty) in own {
            let Some((_, wanted)) = others.iter().find(|(other, _)| *other == name) else {
                bail!(Usage, "the target {} stores no column `{name}`", target.1);
            };
            refuse_unknown(&name, &ty).and_then(|()| refuse_unknown(&name, wanted))?;
            let mut agreed = Vec::new();
            for (own, other) in states(&ty).into_iter().zip(states(wanted)) {
                agreed.push(
                    common_state([source.0, target.0], own, other).await.map_err(|error| error.in_column(&name))?,
                );
            }
            let is_alike = ty.states_as_strings() == wanted.states_as_strings();
            if ty.holds_states() && !is_alike {
                bail!(Unsupported, "column `{name}` is {ty} in the source, and {wanted} in the target");
            }
            are_alike &= is_alike;
            let states = (!agreed.is_empty()).then(|| ty.with_states(&mut agreed.into_iter()));
            let ty = if states.is_some() { wanted.states_as_strings() } else { wanted.clone() };
            columns.push(Column { name: quote::identifier(&name), ty, states });
        }
        Ok(Self { columns, are_alike })
    }

    /// Refuses a source that cannot be read whole, before a table is made for it.
    pub(super) async fn check(source: (&Host, &TableName)) -> Result<()> {
        stored(source).await?.iter().try_for_each(|(name, ty)| refuse_unknown(name, ty))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == quote::identifier(name))
    }

    /// The list for a `SELECT`, from either table.
    pub(super) fn selected(&self) -> String {
        self.list(|Column { name, ty, states }| match states {
            Some(states) => cast(&cast(name, states), ty),
            None => name.clone(),
        })
    }

    pub(super) fn insert_into(&self, table: &TableName) -> String {
        let insert = format!("INSERT INTO {table} ({})", self.list(|column| column.name.clone()));
        if self.columns.iter().all(|column| column.states.is_none()) {
            return format!("{insert} VALUES");
        }
        let values = self.list(|Column { name, states, .. }| states.as_ref().map_or(name.clone(), |ty| cast(name, ty)));
        let input = self.list(|Column { name, ty, .. }| format!("{name} {ty}"));
        format!("{insert} SELECT {values} FROM input({}) FORMAT Native", quote::string(&input))
    }

    fn list(&self, item: impl Fn(&Column) -> String) -> String {
        self.columns.iter().map(item).collect::<Vec<_>>().join(", ")
    }
}

fn refuse_unknown(column: &str, ty: &Type) -> Result<()> {
    match ty {
        Type::Unknown(name) => {
            Err(error!(Unsupported, "{name:.200} is not a known type, so it cannot be copied").in_column(column))
        }
        _ => Ok(()),
    }
}

async fn stored((host, table): (&Host, &TableName)) -> Result<Vec<(String, Type)>> {
    let typed = |column: ColumnFacts| column.ty(&Limits::default()).map(|ty| (column.name, ty));
    let columns = columns_of(table, |sql| host.query(sql)).await?.into_iter();
    columns.filter(ColumnFacts::is_stored).map(typed).collect()
}

/// The arguments of each AggregateFunction in a type.
fn states(ty: &Type) -> Vec<&str> {
    match ty {
        Type::AggregateFunction(arguments) => vec![arguments],
        _ => ty.children().into_iter().flat_map(states).collect(),
    }
}

/// `1, uniq, UInt64` → 1 and `uniq, UInt64`
fn versioned(arguments: &str) -> (u32, &str) {
    let split = arguments.split_once(',').and_then(|(version, rest)| Some((version.trim().parse().ok()?, rest.trim())));
    split.unwrap_or((0, arguments.trim()))
}

/// A server accepts a version that it does not know, so each is asked how it writes an empty state.
async fn common_state(hosts: [&Host; 2], own: &str, other: &str) -> Result<Type> {
    let ((version, function), (other_version, other_function)) = (versioned(own), versioned(other));
    if function != other_function {
        bail!(Unsupported, "the source has states of {function}, and the target of {other_function}");
    }
    for version in (0..=version.min(other_version)).rev() {
        let ty = Type::AggregateFunction(format!("{version}, {function}"));
        let sql = format!("SELECT hex(CAST(defaultValueOfTypeName({}), 'String'))", quote::string(&ty.to_string()));
        if hosts[0].query(&sql).text_rows::<1>().await? == hosts[1].query(&sql).text_rows::<1>().await? {
            return Ok(ty);
        }
    }
    bail!(Unsupported, "the two servers write the states of {function} differently")
}
