//! Keeps passwords out of messages that quote an argument, such as a URL in the wrong place.

use std::sync::OnceLock;

static SQL: OnceLock<String> = OnceLock::new();

/// Has SQL from a file or stdin treated like an argument.
pub fn also_in(sql: &str) {
    SQL.get_or_init(|| sql.to_owned());
}

/// Whether a URL holds a password, or another way to log in.
pub fn is_in(url: &str) -> bool {
    login_password(url).is_some_and(|password| !password.is_empty())
        || password_options(url).next().is_some()
        || url.to_ascii_lowercase().contains("ssh_key")
}

/// Masks the password of every URL among the command's arguments.
pub fn hide(mut message: String) -> String {
    for argument in std::env::args_os().chain(SQL.get().map(Into::into)) {
        let argument = argument.to_string_lossy();
        // In SQL, a URL or a password is a quoted piece of the argument.
        let pieces: Vec<_> = argument.split('\'').collect();
        for url in [&*argument].iter().chain(&pieces) {
            if let Some(password) = login_password(url) {
                message = message.replace(&format!(":{password}@"), ":***@");
            }
            for (name, password) in password_options(url) {
                message = message.replace(&format!("{name}={password}"), &format!("{name}=***"));
            }
        }
        let words: Vec<_> = pieces.iter().filter(|piece| !piece.trim().is_empty()).collect();
        for pair in words.windows(2).filter(|pair| pair[0].split_whitespace().last().is_some_and(names_secret)) {
            message = message.replace(&format!("'{}'", pair[1]), "'***'");
        }
    }
    message
}

fn login_password(url: &str) -> Option<&str> {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    Some(after_scheme.rsplit_once('@')?.0.split_once(':')?.1)
}

fn password_options(url: &str) -> impl Iterator<Item = (&str, &str)> {
    let options = url.split(['?', '&']).skip(1).filter_map(|option| option.split_once('='));
    options.filter(|(name, _)| names_secret(name))
}

fn names_secret(name: &str) -> bool {
    ["password", "passphrase", "secret"].iter().any(|word| name.to_lowercase().contains(word))
}
