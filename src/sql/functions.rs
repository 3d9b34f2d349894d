//! Which functions a statement calls, and which of them tell the time.

use super::tokens::Placed;

/// How the names begin of the clocks whose value depends on the session's zone.
const LOCAL: [&str; 7] = ["now", "today", "yesterday", "curdate", "current_date", "current_time", "localtime"];
const IN_UTC: [&str; 2] = ["UTCTime", "UTC_time"];

pub(crate) fn is_clock(name: &str) -> bool {
    begins_with(name, &LOCAL) || begins_with(name, &IN_UTC)
}

/// A bare word counts too, since it may be a call without brackets.
pub(crate) fn reads_local_time(tokens: &[Placed<'_>]) -> bool {
    functions(tokens).any(|name| begins_with(name, &LOCAL)) || tokens.iter().any(|it| it.is_any(&LOCAL))
}

pub(crate) fn begins_with(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start)))
}

/// The names that may be those of functions. Some need no parentheses, as `APPLY f` and `current_date` show.
pub(crate) fn functions<'t>(tokens: &'t [Placed<'t>]) -> impl Iterator<Item = &'t str> {
    tokens.iter().enumerate().skip(1).filter_map(move |(at, it)| {
        let is_called = tokens.get(at + 1).is_some_and(|next| next.is_symbol("("))
            || tokens[at.saturating_sub(2)..at].iter().any(|before| before.is("APPLY"))
            || it.is_any(&["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"]);
        it.name().filter(|_| is_called)
    })
}
