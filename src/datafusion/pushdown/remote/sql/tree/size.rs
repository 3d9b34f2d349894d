//! How large a statement may be.

/// The largest statement that a server parses.
#[derive(Clone, Copy)]
pub(crate) struct SizeLimit {
    pub bytes: usize,
    pub nodes: usize,
}

impl SizeLimit {
    pub(crate) const DEFAULT: Self = Self { bytes: 256 * 1024, nodes: 50_000 };
    /// Room for a LIMIT, and for the nodes that every statement has.
    const SPARE: usize = 64;

    pub(crate) fn admits(self, sql: &str) -> bool {
        sql.len() + Self::SPARE <= self.bytes && most_nodes(sql) + Self::SPARE <= self.nodes
    }
}

/// A call is a function, a list and a first argument. An operator is the same, and has a space on each side.
fn most_nodes(sql: &str) -> usize {
    let nodes = |byte| match byte {
        b'(' | b'[' | b' ' => 2,
        b',' => 1,
        _ => 0,
    };
    sql.bytes().map(nodes).sum()
}
