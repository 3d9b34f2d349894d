//! The server makes a further key of an equality in the `WHERE` of a join. It then fails if one side computes with a
//! column that is a key already.

use super::super::super::tree::{Node, Sql};
use super::hidden;

/// The same filter, in which the server sees no such equality.
pub(in super::super) fn without_computed_keys(filter: Sql) -> Sql {
    filter.rewritten(&mut |sql| match sql.node() {
        Node::Binary("=", sides) if !sides.iter().any(Sql::is_constant) && !sides.iter().all(Sql::is_column) => {
            hidden(&sql)
        }
        _ => sql,
    })
}
