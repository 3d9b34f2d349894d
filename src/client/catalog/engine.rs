//! A table's engine, taken apart.

use super::TableFacts;
use crate::sql::clauses;

/// `ReplicatedSummingMergeTree('/path', '{replica}', n) ORDER BY k`
pub(crate) struct Engine<'a> {
    /// `SummingMergeTree`
    family: &'a str,
    /// The path in the keeper and the replica's name, in their quotes.
    pub keeper: Option<[&'a str; 2]>,
    /// `n`
    pub arguments: Vec<&'a str>,
    /// ` ORDER BY k`
    pub clauses: &'a str,
}

impl Engine<'_> {
    pub(crate) fn unreplicated(&self) -> String {
        format!("{}({})", self.family, self.arguments.join(", "))
    }

    /// Under the server's default path, which is another for each table.
    pub(crate) fn replicated(&self) -> String {
        format!("Replicated{}", self.unreplicated())
    }

    /// Under a path beside its own.
    pub(crate) fn replicated_beside(&self, suffix: &str) -> String {
        let Some([path, replica]) = self.keeper else { return self.replicated() };
        let path = format!("{}_{suffix}'", path.trim_end_matches('\'').trim_end_matches('/'));
        format!("Replicated{}({})", self.family, [&[&path, replica], &self.arguments[..]].concat().join(", "))
    }
}

impl TableFacts {
    pub(crate) fn engine_parts(&self) -> Engine<'_> {
        let rest = self.engine_clause.strip_prefix(&self.engine).unwrap_or_default();
        let (_, list, clauses) = clauses::call(rest).filter(|_| rest.starts_with('(')).unwrap_or(("", "", rest));
        let mut arguments: Vec<_> = clauses::split(list, ", ").into_iter().filter(|it| !it.is_empty()).collect();
        let keeper = arguments.first_chunk().copied().filter(|[path, _]| self.shares_parts() && path.starts_with('\''));
        arguments.drain(..if keeper.is_some() { 2 } else { 0 });
        let family = self.engine.trim_start_matches("Replicated").trim_start_matches("Shared");
        Engine { family, keeper, arguments, clauses }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TableName;

    fn table(engine: &str, rest: &str) -> TableFacts {
        let engine_clause = format!("{engine}{rest}");
        TableFacts { engine: engine.into(), engine_clause, ..TableFacts::named(TableName::bare("t")) }
    }

    #[test]
    fn replication_is_told_from_an_engines_own_arguments() {
        let shared = table("SharedReplacingMergeTree", "('/t/{uuid}/{shard}', '{replica}', v) ORDER BY f(k)");
        assert_eq!(shared.engine_parts().replicated(), "ReplicatedReplacingMergeTree(v)");
        assert_eq!(shared.engine_parts().clauses, " ORDER BY f(k)");
        let replicated = table("ReplicatedMergeTree", "('/t/', 'r') ORDER BY k");
        assert_eq!(replicated.engine_parts().replicated_beside("x"), "ReplicatedMergeTree('/t_x', 'r')");
        assert_eq!(table("MergeTree", " ORDER BY f(k)").engine_parts().unreplicated(), "MergeTree()");
        assert_eq!(table("GraphiteMergeTree", "('a')").engine_parts().unreplicated(), "GraphiteMergeTree('a')");
    }
}
