//! The statements whose whole effect lasts only as long as their connection.

use super::tokens::{Lexer, Token};
use crate::Error;
use crate::error::error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ConnectionState {
    Database,
    Setting,
    Role,
    User,
    TemporaryObject,
    Transaction,
}

impl ConnectionState {
    /// What the statement changes, if it is of this kind.
    pub(crate) fn changed_by(sql: &str) -> Option<Self> {
        let tokens = Lexer::new(sql).map(|it| it.token).take_while(|token| *token != Token::Symbol(';'));
        let word = |token| if let Token::Word(word) = token { word.to_ascii_uppercase() } else { String::new() };
        let words: Vec<_> = tokens.take(6).map(word).collect();
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["USE", _, ..] => Some(Self::Database),
            // This one is stored with the user.
            ["SET", "DEFAULT", "ROLE", ..] => None,
            ["SET", "ROLE", ..] => Some(Self::Role),
            ["SET", "TRANSACTION", ..]
            | ["BEGIN" | "START", "TRANSACTION", ..]
            | ["BEGIN" | "COMMIT" | "ROLLBACK", ..] => Some(Self::Transaction),
            ["SET", _, ..] => Some(Self::Setting),
            // With a statement after the user's name, it holds for that statement alone.
            ["EXECUTE", "AS", _] | ["EXECUTE", "AS", _, "", _] => Some(Self::User),
            ["CREATE" | "REPLACE" | "ATTACH", "TEMPORARY" | "HYPOTHETICAL", ..]
            | ["CREATE", "OR", "REPLACE", "TEMPORARY", ..] => Some(Self::TemporaryObject),
            _ => None,
        }
    }

    /// Why a pool does not run the statement.
    pub(crate) fn refusal(self) -> Error {
        let (subject, other_way) = match self {
            Self::Database => ("USE", ", or name the database in the URL"),
            Self::Setting => ("SET", ", or give the setting in the URL or as an option"),
            Self::Role => ("SET ROLE", ""),
            Self::User => ("EXECUTE AS", ""),
            Self::TemporaryObject => ("a temporary table, view or index", ""),
            Self::Transaction => ("a transaction", ""),
        };
        error!(
            Usage,
            "{subject} lasts only for one connection, and the next statement may get another; \
             run them in a `session` or as one script of the command{other_way}"
        )
    }
}
