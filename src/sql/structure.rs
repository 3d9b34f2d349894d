//! The keys, skip indexes and projections of a MergeTree table, as the server prints them.

use std::collections::BTreeSet;

use super::tokens::{Placed, Token, tokens};

/// The clauses that can follow `ORDER BY` in a table's definition.
const AFTER_THE_KEY: [&str; 6] = ["PRIMARY", "UNIQUE", "SAMPLE", "TTL", "SETTINGS", "COMMENT"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Structure {
    pub partition_key: Vec<Expression>,
    pub sorting_key: Vec<Expression>,
    pub indexes: Vec<Expression>,
    pub projections: Vec<Projection>,
    /// Whether a lightweight `DELETE` is meant to rebuild the projections.
    pub rebuilds_projections: bool,
    /// The mutations that have cleared or dropped a column.
    resets: Vec<Expression>,
}

/// One part of a key or of an index.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    names: Vec<String>,
    pub functions: Vec<String>,
    is_bare: bool,
    pub has_minus: bool,
    pub is_descending: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Projection {
    /// Whether it holds the rows in another order, and not groups of them.
    pub is_sorted: bool,
    /// Whether it is a `SELECT *`, which also stands for the columns that are added later.
    pub has_all_columns: bool,
    /// The arguments of its calls of `count`.
    pub counted: Vec<Expression>,
}

/// What the text of a view, a query or an engine tells of the tables that it reads.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outline {
    /// Those of the tables and their databases are among them.
    pub names: BTreeSet<String>,
    /// The names that follow `AS`.
    pub aliases: BTreeSet<String>,
    pub has_final: bool,
}

impl Outline {
    pub(crate) fn new(text: &str) -> Self {
        let tokens = tokens(text);
        let after = |keywords: &'static [&str], symbols: &'static str| {
            let pairs = tokens.windows(2).filter(move |pair| pair[0].is_any(keywords) || pair[0].is_symbol(symbols));
            pairs.filter_map(|pair| pair[1].token.text().map(str::to_owned)).collect()
        };
        Self {
            names: after(&["FROM", "JOIN", "TO"], ".,("),
            aliases: after(&["AS"], ""),
            has_final: tokens.iter().any(|token| token.is("FINAL")),
        }
    }
}

impl Structure {
    /// `definition` is the `CREATE TABLE`. It may be empty if it has no index, projection or descending key.
    pub(crate) fn new(partition_key: &str, sorting_key: &str, definition: &str) -> Self {
        let definition = tokens(definition);
        let mut structure = Self {
            partition_key: expressions(&tokens(partition_key)),
            sorting_key: expressions(order_by(&definition).unwrap_or(&tokens(sorting_key))),
            rebuilds_projections: definition.windows(3).any(|setting| {
                setting[0].is("lightweight_mutation_projection_mode") && setting[2].token.text() == Some("rebuild")
            }),
            ..Self::default()
        };
        for element in parts(first_brackets(&definition)) {
            match element {
                [word, _, rest @ ..] if word.is("INDEX") => {
                    let end = rest.iter().rposition(|token| token.is("TYPE") && token.depth == word.depth);
                    structure.indexes.extend(expressions(&rest[..end.unwrap_or(rest.len())]));
                }
                [word, _, rest @ ..] if word.is("PROJECTION") => structure.projections.push(Projection::new(rest)),
                _ => {}
            }
        }
        structure
    }

    pub(crate) fn add_reset(&mut self, mutation: &str) {
        self.resets.push(Expression::new(&tokens(mutation)));
    }

    /// Whether a projection may still hold values that the column has lost.
    pub(crate) fn may_have_reset(&self, column: &str) -> bool {
        self.resets.iter().any(|mutation| mutation.mentions(column))
    }

    /// Adds the keys and indexes of another table whose rows the same view reads.
    pub(crate) fn join(&mut self, other: Self) {
        self.partition_key.extend(other.partition_key);
        self.sorting_key.extend(other.sorting_key);
        self.indexes.extend(other.indexes);
    }

    /// The expressions that the server may skip rows by.
    pub(crate) fn indexed(&self) -> impl Iterator<Item = &Expression> {
        self.partition_key.iter().chain(&self.sorting_key).chain(&self.indexes)
    }
}

impl Expression {
    fn new(tokens: &[Placed]) -> Self {
        let (tokens, is_descending) = match tokens {
            [rest @ .., last] if last.is("DESC") && !rest.is_empty() => (rest, true),
            [rest @ .., last] if last.is("ASC") && !rest.is_empty() => (rest, false),
            all => (all, false),
        };
        let (mut names, mut functions) = (Vec::new(), Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            let is_call = tokens.get(at + 1).is_some_and(|next| next.is_symbol("("));
            let list = if is_call { &mut functions } else { &mut names };
            list.extend(token.name().map(str::to_owned));
        }
        let is_bare = tokens.iter().all(|token| !matches!(token.token, Token::Symbol(symbol) if symbol != '.'));
        let has_minus = tokens.iter().any(|token| token.is_symbol("-"));
        Self { names, functions, is_bare, has_minus, is_descending }
    }

    pub(crate) fn mentions(&self, column: &str) -> bool {
        let has = |wanted: &str| self.names.iter().any(|name| name == wanted);
        has(column) || column.split('.').all(has)
    }

    /// Whether it is one function of just that column.
    pub(crate) fn is_call_on(&self, column: &str) -> bool {
        self.functions.len() == 1 && self.names.join(".") == column
    }

    /// Whether it is that column and nothing more.
    pub(crate) fn is(&self, column: &str) -> bool {
        self.is_bare && self.names.join(".") == column
    }
}

impl Projection {
    fn new(tokens: &[Placed]) -> Self {
        let calls = (1..tokens.len()).filter(|at| tokens[at - 1].is("count") && tokens[*at].is_symbol("("));
        Self {
            is_sorted: tokens.iter().any(|token| token.is("ORDER")),
            has_all_columns: tokens
                .windows(2)
                .any(|pair| (pair[0].is("SELECT") || pair[0].is_symbol(",")) && pair[1].is_symbol("*")),
            counted: calls.flat_map(|at| expressions(first_brackets(&tokens[at..]))).collect(),
        }
    }
}

/// The sorting key with its directions, which only the definition has.
fn order_by<'t, 'a>(definition: &'t [Placed<'a>]) -> Option<&'t [Placed<'a>]> {
    let start = definition.windows(2).position(|pair| pair[0].depth == 0 && pair[0].is("ORDER") && pair[1].is("BY"))?;
    let key = &definition[start + 2..];
    let end = (1..key.len()).find(|at| key[*at].depth == 0 && key[*at].is_any(&AFTER_THE_KEY));
    Some(&key[..end.unwrap_or(key.len())])
}

/// What stands inside the first round brackets.
fn first_brackets<'t, 'a>(tokens: &'t [Placed<'a>]) -> &'t [Placed<'a>] {
    let Some(open) = tokens.iter().position(|token| token.is_symbol("(")) else { return &[] };
    let inside = &tokens[open + 1..];
    &inside[..inside.iter().take_while(|token| token.depth > tokens[open].depth).count()]
}

/// What stands between the outermost commas.
fn parts<'t, 'a>(tokens: &'t [Placed<'a>]) -> impl Iterator<Item = &'t [Placed<'a>]> {
    let depth = tokens.first().map(|first| first.depth);
    tokens.split(move |token| Some(token.depth) == depth && token.is_symbol(",")).filter(|part| !part.is_empty())
}

/// The members of a list or of a tuple.
fn expressions(tokens: &[Placed]) -> Vec<Expression> {
    let list = if tokens.first().is_some_and(|first| first.is("tuple")) { &tokens[1..] } else { tokens };
    let inside = first_brackets(list);
    let is_tuple = inside.len() + 2 == list.len() && list[0].is_symbol("(");
    parts(if is_tuple { inside } else { tokens }).map(Expression::new).collect()
}
