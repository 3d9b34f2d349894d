//! Keeps passwords out of messages that quote an argument, such as a URL in the wrong place.

/// Masks the password of every URL among the command's arguments.
pub fn hide(mut message: String) -> String {
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        if let Some(password) = login_password(&argument) {
            message = message.replace(&format!(":{password}@"), ":***@");
        }
        for (name, password) in password_options(&argument) {
            message = message.replace(&format!("{name}={password}"), &format!("{name}=***"));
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
    options
        .filter(|(name, _)| ["password", "passphrase", "secret"].iter().any(|word| name.to_lowercase().contains(word)))
}
