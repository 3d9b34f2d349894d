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
        // In SQL, a URL or a password is a quoted piece of the argument.
        let pieces: Vec<_> = argument.split('\'').collect();
        for url in [&*argument].iter().chain(&pieces) {
            message = Config::hide_secrets(&message, url);
        }
        let words: Vec<_> = pieces.iter().filter(|piece| !piece.trim().is_empty()).collect();
        for pair in words.windows(2).filter(|pair| pair[0].split_whitespace().last().is_some_and(names_secret)) {
            message = message.replace(&format!("'{}'", pair[1]), "'***'");
        }
    }
    message
}

fn names_secret(name: &str) -> bool {
    ["password", "passphrase", "secret"].iter().any(|word| name.to_lowercase().contains(word))
}
