//! The profile that `AWS_PROFILE` names, from AWS's two files of settings.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs, io};

use object_store::aws::AwsCredential;

use crate::Result;
use crate::error::{bail, error};

/// Settings under which a profile's own keys, if it has any, are not the ones to use.
const OTHER_SOURCES: [&str; 5] =
    ["role_arn", "sso_session", "sso_start_url", "web_identity_token_file", "credential_process"];
const EXPORT_ADVICE: &str =
    "put its keys in the environment, as `aws configure export-credentials --format env` prints them";

pub(super) struct Profile {
    name: String,
    /// `None` if neither file has it.
    settings: Option<HashMap<String, String>>,
}

impl Profile {
    pub(super) fn from_env() -> Result<Option<Self>> {
        let Some(name) = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE")) else { return Ok(None) };
        let is_in_config = |title: &str| match title.split_once(char::is_whitespace) {
            Some(("profile", own)) => own.trim().trim_matches(['"', '\'']) == name,
            _ => title == "default" && name == "default",
        };
        let config = section(&read("AWS_CONFIG_FILE", "config")?, is_in_config);
        let credentials = section(&read("AWS_SHARED_CREDENTIALS_FILE", "credentials")?, |title| title == name);
        let settings = match (config, credentials) {
            (Some(mut config), Some(credentials)) => {
                // A token belongs to the keys beside it.
                if credentials.contains_key("aws_access_key_id") {
                    config.remove("aws_session_token");
                }
                config.extend(credentials);
                Some(config)
            }
            (config, credentials) => config.or(credentials),
        };
        Ok(Some(Self { name, settings }))
    }

    pub(super) fn get(&self, setting: &str) -> Option<&str> {
        self.settings.as_ref()?.get(setting).map(String::as_str)
    }

    pub(super) fn endpoint(&self) -> Result<Option<&str>> {
        if self.get("services").is_some() {
            bail!(
                Unsupported,
                "AWS_PROFILE names `{}`, whose `services` are not read; set AWS_ENDPOINT_URL",
                self.name
            );
        }
        Ok(self.get("s3.endpoint_url").or_else(|| self.get("endpoint_url")))
    }

    pub(super) fn credential(&self) -> Result<AwsCredential> {
        let name = &self.name;
        if self.settings.is_none() {
            bail!(Usage, "AWS_PROFILE names `{name}`, which is in neither AWS's credentials file nor its config file");
        }
        if let Some(source) = OTHER_SOURCES.iter().find(|source| self.get(source).is_some()) {
            bail!(Unsupported, "AWS_PROFILE names `{name}`, whose {source} is not supported; {EXPORT_ADVICE}");
        }
        let needed = |setting: &str| {
            let missing = || error!(Usage, "AWS_PROFILE names `{name}`, which has no {setting}; {EXPORT_ADVICE}");
            self.get(setting).map(str::to_owned).ok_or_else(missing)
        };
        Ok(AwsCredential {
            key_id: needed("aws_access_key_id")?,
            secret_key: needed("aws_secret_access_key")?,
            token: self.get("aws_session_token").map(str::to_owned),
        })
    }
}

/// An empty one counts as not set.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

/// The text of the file that a variable names, or else of that in `~/.aws`. A missing file is empty.
fn read(path_variable: &str, usual_name: &str) -> Result<String> {
    let text = variable(path_variable).unwrap_or_else(|| format!("~/.aws/{usual_name}"));
    let path = match (text.strip_prefix("~/"), env::home_dir()) {
        (Some(below), Some(home)) => home.join(below),
        _ => PathBuf::from(text),
    };
    match fs::read_to_string(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        outcome => outcome.map_err(|cause| error!(Storage, "AWS_PROFILE needs {}: {cause}", path.display())),
    }
}

/// The settings under the wanted title. Those indented below `s3 =` are called `s3.name`.
fn section(text: &str, is_wanted: impl Fn(&str) -> bool) -> Option<HashMap<String, String>> {
    let mut settings: Option<HashMap<_, _>> = None;
    let mut is_inside = false;
    let mut group: Option<(String, usize)> = None;
    for line in text.trim_start_matches('\u{feff}').lines() {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = is_wanted(title.trim());
            group = None;
        }
        if !is_inside || line.starts_with(['#', ';']) {
            continue;
        }
        let settings = settings.get_or_insert_default();
        let Some((name, value)) = line.split_once('=') else { continue };
        let name = name.trim().to_ascii_lowercase();
        group.take_if(|(_, outer)| indent <= *outer);
        match (&group, value.split_whitespace().next()) {
            (Some((group, _)), Some(value)) => _ = settings.insert(format!("{group}.{name}"), value.to_owned()),
            (None, Some(value)) => _ = settings.insert(name, value.to_owned()),
            (None, None) => group = Some((name, indent)),
            (Some(_), None) => {}
        }
    }
    settings
}
