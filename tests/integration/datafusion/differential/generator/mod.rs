//! Random queries whose answers do not depend on the order of evaluation.

mod expression;
mod grammar;
mod select;
mod source;
mod subquery;

use fastrand::Rng;

use grammar::{KINDS, Kind};

pub struct Query {
    pub sql: String,
    pub is_ordered: bool,
    /// `None` if it may use what DuckDB lacks.
    pub for_duckdb: Option<DuckDbQuery>,
}

pub struct DuckDbQuery {
    pub sql: String,
    pub zone: &'static str,
}

/// It reads at least one ClickHouse table.
pub fn query(seed: u64) -> Query {
    let mut rng = Rng::with_seed(seed);
    let vocabulary = rng.choice(VOCABULARIES).unwrap();
    let mut generator = Generator { rng, vocabulary, aliases: 0, reads_server: false };
    loop {
        let kinds = generator.kinds();
        let (sql, is_ordered) = generator.query(&kinds, 2);
        if generator.reads_server {
            let for_duckdb = vocabulary.zone.map(|zone| DuckDbQuery { sql: spelt(&sql, DUCKDB, OURS), zone });
            return Query { sql: spelt(&sql, OURS, DUCKDB), is_ordered, for_duckdb };
        }
    }
}

/// The marks around text that only one engine sees.
const OURS: [char; 2] = ['‹', '›'];
const DUCKDB: [char; 2] = ['«', '»'];

fn spelt(sql: &str, kept: [char; 2], [opens, closes]: [char; 2]) -> String {
    let mut depth = 0;
    let mut is_seen = |letter: &char| {
        depth += i32::from(*letter == opens) - i32::from(*letter == closes);
        depth == 0 && *letter != closes && !kept.contains(letter)
    };
    sql.chars().filter(|letter| is_seen(letter)).collect()
}

/// Which of the grammar's marked choices a query may use.
#[derive(Clone, Copy)]
struct Vocabulary {
    marks: &'static [&'static str],
    /// Of DuckDB's session, where all timestamps share one.
    zone: Option<&'static str>,
}

const ALL_MARKS: &[&str] = &["!", "U:", "N:"];
const IN_UTC: Vocabulary = Vocabulary { marks: &["U:"], zone: Some("UTC") };
const IN_NEW_YORK: Vocabulary = Vocabulary { marks: &["N:"], zone: Some("America/New_York") };
const VOCABULARIES: [Vocabulary; 5] =
    [IN_UTC, IN_UTC, IN_NEW_YORK, IN_NEW_YORK, Vocabulary { marks: ALL_MARKS, zone: None }];

/// The expressions that a clause can name, each with the letter of its kind.
type Scope = Vec<(char, String)>;

/// In a scope, the letter of a table's unique column. A subquery has none, and an empty entry says so.
const ROW_KEY: char = 'r';

/// Sort keys in which no two rows tie.
fn row_keys(scope: &Scope) -> Option<String> {
    let keys: Vec<_> = scope.iter().filter(|(letter, _)| *letter == ROW_KEY).map(|(_, sql)| sql.as_str()).collect();
    (!keys.contains(&"")).then(|| keys.join(", "))
}

struct Generator {
    rng: Rng,
    vocabulary: Vocabulary,
    aliases: usize,
    reads_server: bool,
}

impl Generator {
    fn choices(&self, list: &'static str) -> Vec<&'static str> {
        let allowed = |choice: &'static str| match ALL_MARKS.iter().find(|mark| choice.starts_with(**mark)) {
            Some(mark) => self.vocabulary.marks.contains(mark).then(|| &choice[mark.len()..]),
            None => Some(choice),
        };
        list.split(" | ").map(str::trim).filter_map(allowed).collect()
    }

    fn pick(&mut self, list: &'static str) -> &'static str {
        let choices = self.choices(list);
        self.rng.choice(choices).unwrap()
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn kind(&mut self) -> Kind {
        self.rng.choice(KINDS).unwrap()
    }

    fn kinds(&mut self) -> Vec<Kind> {
        (0..self.rng.usize(1..4)).map(|_| self.kind()).collect()
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("r{}", self.aliases)
    }
}
