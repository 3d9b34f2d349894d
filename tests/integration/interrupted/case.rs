//! What a seed stands for: a table, a job and a fault.

use fastrand::Rng;

use super::model::{Condition, Engine, KEYS_IN_PARTITION, Mode, PARTITIONS, Row, Table};
use super::trap::{Moment, Place};
use crate::support::{LONG_TERM, NEWEST};

const KEYS: u8 = PARTITIONS * KEYS_IN_PARTITION;

/// The rows of each file, or of each part of a table.
pub type Input = Vec<Vec<Row>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Insert,
    Copy,
    /// `CreateTable::ingest`, which is ADBC's way in.
    Ingest,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    KillClient,
    KillServer,
    LoseConnection,
    SameJob,
    OtherJob(Input),
    /// A plain insert, of keys that no other row has.
    OtherRows(Vec<Row>),
    AddView,
}

/// What somebody does to the table before a failed job is repeated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meddling {
    Optimize,
    Truncate,
    AddColumn,
    AddView,
}

/// Where the target is. On shards, it is a Distributed table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nodes {
    One,
    PlainShards,
    /// Two shards of two replicas.
    ReplicatedShards,
}

#[derive(Debug)]
pub struct Case {
    pub seed: u64,
    pub release: &'static str,
    pub nodes: Nodes,
    pub table: Table,
    pub has_view: bool,
    pub view_deduplicates: bool,
    pub has_second_replica: bool,
    pub old: Input,
    pub verb: Verb,
    pub mode: Mode,
    pub input: Input,
    pub fault: Fault,
    pub meddling: Option<Meddling>,
    moment: Moment,
    /// How far into the job's statements the fault comes, from 0 to 1.
    pub depth: f64,
}

impl Case {
    pub fn draw(seed: u64, nodes: Nodes) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let release = match nodes {
            Nodes::One => pick(rng, [NEWEST, LONG_TERM[0], LONG_TERM[1]]),
            _ => pick(rng, LONG_TERM),
        };
        let engine = pick(rng, [Engine::Plain, Engine::Replacing, Engine::Summing, Engine::Collapsing]);
        let (verb, mode) = draw_job(rng, engine);
        let is_replicated =
            nodes == Nodes::ReplicatedShards || (nodes == Nodes::One && release != NEWEST && rng.bool());
        let table = Table {
            engine,
            is_partitioned: !one_in(rng, if mode == Mode::ReplacePartitions { 10 } else { 3 }),
            is_replicated,
            deduplicates: is_replicated || mode == Mode::AppendWithToken || one_in(rng, 4),
        };

        // The odd keys are kept for rivals.
        let even_keys: Vec<_> = (0..KEYS).step_by(2).collect();
        let keys = draw_keys(rng, &mode, &even_keys);
        let mut old = Rows { engine, keys: &even_keys, is_even: false }.files(rng, &[]);
        let has_view = one_in(rng, if matches!(mode, Mode::Fill | Mode::AppendWithToken) { 3 } else { 16 });
        if mode == Mode::Fill {
            let is_filled = |row: &Row| keys.iter().any(|key| table.partition_of(*key) == table.partition_of(row.key));
            old.iter_mut().for_each(|part| part.retain(|row| !has_view && nodes == Nodes::One && !is_filled(row)));
        }
        let earlier = if mode.appends() { old.concat() } else { Vec::new() };
        let input = Rows::of_job(engine, &mode, &keys).files(rng, &earlier);

        let meddlings = [Meddling::Optimize, Meddling::Truncate, Meddling::AddColumn, Meddling::AddView];
        let fault = draw_fault(rng, engine, &mode, &even_keys);
        Self {
            seed,
            release,
            nodes,
            table,
            has_view,
            view_deduplicates: fault != Fault::AddView && !one_in(rng, 4),
            has_second_replica: nodes == Nodes::One && is_replicated && verb != Verb::Ingest && rng.bool(),
            fault,
            meddling: rng.bool().then(|| pick(rng, meddlings)),
            moment: pick(rng, [Moment::Before, Moment::During, Moment::After]),
            // Any statement can be hit, and the later ones, which publish, more often.
            depth: rng.f64().sqrt(),
            old,
            verb,
            mode,
            input,
        }
    }

    /// Whether the job is a copy that does without a staging table if its target has a view.
    pub fn can_copy_directly(&self) -> bool {
        self.verb == Verb::Copy && matches!(self.mode, Mode::Fill | Mode::Append)
    }

    /// Any other job has to refuse a table with a view.
    pub fn feeds_views(&self) -> bool {
        self.can_copy_directly() || (self.mode == Mode::AppendWithToken && self.view_deduplicates)
    }

    /// Where the fault comes, in a job of so many statements.
    pub fn place(&self, statements: usize) -> Place {
        let statement = (self.depth * statements as f64) as usize;
        // An append without a token is complete once its last statement is sent, and a repeat is then a new load.
        let is_too_late = self.mode == Mode::Append && self.fault == Fault::KillClient && statement + 1 == statements;
        Place { statement, moment: if is_too_late { Moment::Before } else { self.moment } }
    }
}

fn draw_job(rng: &mut Rng, engine: Engine) -> (Verb, Mode) {
    let start = rng.u8(..KEYS - 2);
    let condition = match !engine.cancels_rows() && one_in(rng, 3) {
        true => Condition::EvenValues,
        false => Condition::Keys(start..rng.u8(start + 2..=KEYS)),
    };
    let jobs = [
        (Verb::Insert, Mode::AppendWithToken),
        (Verb::Insert, Mode::Append),
        (Verb::Insert, Mode::ReplacePartitions),
        (Verb::Insert, Mode::ReplaceTable),
        (Verb::Insert, Mode::ReplaceWhere(condition.clone())),
        (Verb::Copy, Mode::Fill),
        (Verb::Copy, Mode::Append),
        (Verb::Copy, Mode::ReplacePartitions),
        (Verb::Copy, Mode::ReplaceTable),
        (Verb::Copy, Mode::ReplaceWhere(condition)),
        (Verb::Ingest, Mode::ReplaceTable),
    ];
    pick(rng, jobs)
}

fn draw_fault(rng: &mut Rng, engine: Engine, mode: &Mode, even_keys: &[u8]) -> Fault {
    let odd_keys: Vec<_> = even_keys.iter().map(|key| key + 1).collect();
    // Where the signs of a key do not take turns, the server's own answer depends on its merges.
    let needs_own_keys = engine == Engine::Collapsing && mode.appends();
    match rng.u8(..20) {
        0..5 => Fault::KillClient,
        5..9 => Fault::KillServer,
        9..13 => Fault::LoseConnection,
        13..15 if !(needs_own_keys && *mode == Mode::Append) => Fault::SameJob,
        13..17 => {
            let keys = draw_keys(rng, mode, if needs_own_keys { &odd_keys } else { even_keys });
            Fault::OtherJob(Rows::of_job(engine, mode, &keys).files(rng, &[]))
        }
        17..19 => {
            let row = |key| Row { key, value: rng.i32(1..10_000), sign: 1 };
            Fault::OtherRows(odd_keys.into_iter().step_by(2).map(row).collect())
        }
        _ => Fault::AddView,
    }
}

/// A few of the keys that the job may write.
fn draw_keys(rng: &mut Rng, mode: &Mode, keys: &[u8]) -> Vec<u8> {
    let mut keys = keys.to_vec();
    if let Mode::ReplaceWhere(Condition::Keys(range)) = mode {
        keys.retain(|key| range.contains(key));
    }
    rng.shuffle(&mut keys);
    keys.truncate(rng.usize(2..=5));
    keys
}

/// Makes rows that repeat their keys, sum to zero and cancel each other.
struct Rows<'a> {
    engine: Engine,
    keys: &'a [u8],
    is_even: bool,
}

impl<'a> Rows<'a> {
    fn of_job(engine: Engine, mode: &Mode, keys: &'a [u8]) -> Self {
        Self { engine, keys, is_even: *mode == Mode::ReplaceWhere(Condition::EvenValues) }
    }

    fn files(&self, rng: &mut Rng, earlier: &[Row]) -> Input {
        let mut history = earlier.to_vec();
        let mut files = Input::new();
        for _ in 0..rng.usize(2..=3) {
            let start = history.len();
            for _ in 0..rng.usize(1..=5) {
                history.push(self.row(rng, &history));
            }
            files.push(history[start..].to_vec());
        }
        // A table that deduplicates must not take a like file for a repeat.
        if self.engine != Engine::Collapsing && one_in(rng, 5) {
            files.push(files[0].clone());
        }
        files
    }

    fn row(&self, rng: &mut Rng, history: &[Row]) -> Row {
        let key = self.keys[rng.usize(..self.keys.len())];
        let present = self.engine.visible(history).into_iter().find(|row| row.key == key);
        match (self.engine, present) {
            (Engine::Collapsing, Some(row)) => Row { sign: -1, ..row },
            (Engine::Summing, Some(row)) if rng.bool() => Row { value: -row.value, ..row },
            _ => Row { key, value: rng.i32(1..10_000) * if self.is_even { 2 } else { 1 }, sign: 1 },
        }
    }
}

fn pick<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).unwrap()
}

fn one_in(rng: &mut Rng, count: u8) -> bool {
    rng.u8(..count) == 0
}
