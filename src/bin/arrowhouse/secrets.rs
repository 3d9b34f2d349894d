//! Keeps passwords out of messages that quote an argument, such as a URL in the wrong place.

use std::sync::OnceLock;

use arrowhouse::Config;

static SQL: OnceLock<String> = OnceLock::new();

/// Has SQL from a file or stdin treated like an argument.
pub fn also_in(sql: &str) {
    SQL.get_or_init(|| sql.to_owned());
}

/// Masks the password of every URL among the command's arguments.
pub fn hide(mut message: String) -> String {
    for argument in std::env::args_os().chain(SQL.get().map(Into::into)) {
        let argument = argument.to_string_lossy();
        message = Config::hide_secrets_of_sql(&Config::hide_secrets(&message, &argument), &argument);
    }
    message
}
