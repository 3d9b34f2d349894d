//! What an append writes into its staging table's comment before it publishes, for a repeat to find.

use std::collections::BTreeMap;

use crate::TableName;
use crate::client::write::tally::Content;

const START: &str = "arrowhouse publishes to ";

/// Tells a repeat from another job.
#[derive(Clone, Debug)]
pub(crate) enum Input {
    /// A load's rows, how many each of its files had in the order in which those ended, and the columns that all have.
    Rows(Content, Vec<(String, u64)>, Vec<String>),
    /// A hash of what a copy reads, whose rows may change before it is repeated.
    Source(u128),
}

impl From<Content> for Input {
    fn from(content: Content) -> Self {
        Self::Rows(content, Vec::new(), Vec::new())
    }
}

/// The target as it was before any of the rows were published.
#[derive(Clone, Debug)]
pub(super) struct Mark {
    /// Each repeat counts one higher than the try that it takes over from.
    pub attempt: u32,
    pub table_uuid: String,
    /// The server's clock, in seconds.
    pub time: u64,
    /// Whether publishing takes the parts out of the staging table.
    pub moves: bool,
    /// The sum of the last block numbers of all partitions.
    pub blocks: i64,
    pub partitions: BTreeMap<String, Before>,
}

/// For a partition of the input: the target's last block number there, the target's rows, and the input's.
pub(super) type Before = (i64, u64, u64);

pub(in crate::jobs) fn is_mark(comment: &str) -> bool {
    comment.starts_with(START)
}

/// How the comments of all appends to `target` begin.
pub(super) fn start_for(target: &TableName) -> String {
    format!("{START}{target}: ")
}

fn heading(target: &TableName, input: &Input) -> String {
    match input {
        Input::Rows(content, ..) => format!("{}{content}, after ", start_for(target)),
        Input::Source(hash) => format!("{}a copy of {hash:032x}, after ", start_for(target)),
    }
}

impl Mark {
    pub(super) fn comment(&self, target: &TableName, input: &Input) -> String {
        let Self { attempt, table_uuid, time, moves, blocks, partitions } = self;
        format!(
            "{}{}",
            heading(target, input),
            serde_json::json!([attempt, table_uuid, time, moves, blocks, partitions])
        )
    }

    /// `None` if it is the comment of another job.
    pub(super) fn parse(comment: &str, target: &TableName, input: &Input) -> Option<Self> {
        let fields = comment.strip_prefix(&heading(target, input))?;
        let (attempt, table_uuid, time, moves, blocks, partitions) = serde_json::from_str(fields).ok()?;
        Some(Self { attempt, table_uuid, time, moves, blocks, partitions })
    }
}
