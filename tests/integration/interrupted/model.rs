//! What a table should hold after a job, worked out without a server.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

pub const KEYS_IN_PARTITION: u8 = 6;
pub const PARTITIONS: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub key: u8,
    pub value: i32,
    pub sign: i8,
}

/// As in a VALUES list.
impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{},{})", self.key, self.value, self.sign)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Plain,
    Replacing,
    Summing,
    Collapsing,
}

impl Engine {
    /// Whether merges can make rows vanish without a trace.
    pub fn cancels_rows(self) -> bool {
        matches!(self, Self::Summing | Self::Collapsing)
    }

    /// What `FINAL` shows, sorted, of rows that were inserted in this order.
    pub fn visible(self, rows: &[Row]) -> Vec<Row> {
        let mut histories = BTreeMap::<u8, Vec<Row>>::new();
        for row in rows {
            histories.entry(row.key).or_default().push(*row);
        }
        let mut visible: Vec<_> = histories.into_values().flat_map(|history| self.merged(history)).collect();
        visible.sort();
        visible
    }

    fn merged(self, history: Vec<Row>) -> Vec<Row> {
        let last = history[history.len() - 1];
        let sum = history.iter().map(|row| row.value).sum();
        match self {
            Self::Plain => history,
            Self::Replacing => vec![last],
            Self::Summing if sum != 0 => vec![Row { value: sum, ..last }],
            // The signs of a key take turns, so the last row decides.
            Self::Collapsing if last.sign == 1 => vec![last],
            Self::Summing | Self::Collapsing => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub engine: Engine,
    pub is_partitioned: bool,
    pub is_replicated: bool,
    pub deduplicates: bool,
}

impl Table {
    pub fn partition_of(self, key: u8) -> u8 {
        if self.is_partitioned { key / KEYS_IN_PARTITION } else { 0 }
    }

    pub fn partitions_of(self, rows: &[Row]) -> BTreeSet<u8> {
        rows.iter().map(|row| self.partition_of(row.key)).collect()
    }

    fn visible_in(self, partition: u8, rows: &[Row]) -> Vec<Row> {
        let mut visible = self.engine.visible(rows);
        visible.retain(|row| self.partition_of(row.key) == partition);
        visible
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Keys(Range<u8>),
    EvenValues,
}

impl Condition {
    pub fn sql(&self) -> String {
        match self {
            Self::Keys(keys) => format!("key >= {} AND key < {}", keys.start, keys.end),
            Self::EvenValues => "value % 2 = 0".into(),
        }
    }

    fn matches(&self, row: Row) -> bool {
        match self {
            Self::Keys(keys) => keys.contains(&row.key),
            Self::EvenValues => row.value % 2 == 0,
        }
    }
}

/// What a job does about the rows that the table has.
#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    Append,
    AppendWithToken,
    /// A plain copy, which fills the partitions that are empty.
    Fill,
    ReplacePartitions,
    ReplaceTable,
    ReplaceWhere(Condition),
}

impl Mode {
    pub fn appends(&self) -> bool {
        matches!(self, Self::Append | Self::AppendWithToken)
    }

    /// Whether a job with this input is asked to remove `row`.
    pub fn removes(&self, table: Table, input: &[Row], row: Row) -> bool {
        match self {
            Self::Append | Self::AppendWithToken | Self::Fill => false,
            Self::ReplacePartitions => table.partitions_of(input).contains(&table.partition_of(row.key)),
            Self::ReplaceTable => true,
            Self::ReplaceWhere(condition) => condition.matches(row),
        }
    }

    /// The visible rows after the job, or `None` if it has to be refused.
    pub fn apply(&self, table: Table, old: &[Row], input: &[Row]) -> Option<Vec<Row>> {
        let mut rows = table.engine.visible(old);
        rows.retain(|row| !self.removes(table, input, *row));
        match self {
            Self::ReplacePartitions if !table.is_partitioned => return None,
            Self::Fill => {
                for partition in table.partitions_of(input) {
                    let present = table.visible_in(partition, old);
                    let wanted = table.visible_in(partition, input);
                    if present.is_empty() {
                        rows.extend(wanted);
                    } else if present != wanted {
                        return None;
                    }
                }
            }
            _ => rows.extend(input),
        }
        Some(table.engine.visible(&rows))
    }
}
