//! Lists of settings and of parameters. An empty name ends a list.
//!
//! ```text
//! str name | var flags | str value
//! str name | the value in its type's own form      before revision 54429
//! ```

use std::collections::HashMap;

use super::revision::Gate;
use crate::bytes::{Cursor, Put};
use crate::error::{bail, error};
use crate::limits::within;
use crate::{Limits, Result};

/// With this flag a server refuses a name that it does not know, instead of skipping it.
const IMPORTANT: u8 = 1;
const CUSTOM: u8 = 2;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Setting {
    pub name: String,
    pub value: String,
    /// Whether a server that does not know it may skip it.
    pub optional: bool,
}

impl Setting {
    pub(crate) fn new(name: impl Into<String>, value: impl ToString) -> Self {
        Self { name: name.into(), value: value.to_string(), optional: false }
    }

    pub(crate) fn optional(name: &str, value: impl ToString) -> Self {
        Self { optional: true, ..Self::new(name, value) }
    }
}

/// The value that counts among settings that may repeat a name.
pub(crate) fn last<'a>(settings: &'a [Setting], name: &str) -> Option<&'a str> {
    settings.iter().rfind(|setting| setting.name == name).map(|setting| setting.value.as_str())
}

pub(crate) fn is_on(value: &str) -> bool {
    value == "1" || value.eq_ignore_ascii_case("true")
}

/// A setting's form before revision 54429.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BinaryForm {
    Unsigned,
    ZigZag,
    Text,
    /// Of a type that is younger than this encoding.
    Unknown,
}

impl BinaryForm {
    /// From a row of `system.settings`, which states no type on the oldest servers.
    pub(crate) fn of(name: &str, value: &str, type_name: Option<&str>) -> Self {
        const SIGNED: [&str; 3] = ["_compression_level", "distributed_ddl_task_timeout", "os_thread_priority"];
        const FLOAT: [&str; 4] = ["_ratio", "_probability", "totals_auto_threshold", "_multiplier_for_merge_tables"];
        match type_name.map(|name| name.trim_start_matches("Setting")) {
            Some("Int32" | "Int64") => Self::ZigZag,
            Some("Bool" | "UInt32" | "UInt64" | "NonZeroUInt64" | "MaxThreads" | "Seconds" | "Milliseconds") => {
                Self::Unsigned
            }
            Some("Map" | "BoolForce") => Self::Unknown,
            // This encoding has no way to write `auto`.
            Some(name) if name.ends_with("Auto") => Self::Unknown,
            Some(_) => Self::Text,
            None if SIGNED.iter().any(|end| name.ends_with(end)) => Self::ZigZag,
            None if FLOAT.iter().any(|end| name.ends_with(end)) => Self::Text,
            None if value.parse::<u64>().is_ok() || value.contains("auto") => Self::Unsigned,
            None => Self::Text,
        }
    }
}

pub(super) fn write(out: &mut Vec<u8>, settings: &[Setting]) -> Result<()> {
    for setting in settings {
        put_name(out, &setting.name)?;
        out.put_u8(if setting.optional { 0 } else { IMPORTANT });
        out.put_string(&setting.value);
    }
    out.put_string("");
    Ok(())
}

pub(super) fn write_binary(out: &mut Vec<u8>, settings: &[Setting], forms: &HashMap<String, BinaryForm>) -> Result<()> {
    for Setting { name, value, optional } in settings {
        let form = match forms.get(name) {
            Some(form) => form,
            None if *optional => continue,
            None => bail!(Usage, "the server has no setting {name}"),
        };
        let not_a_number = |_| error!(Usage, "the setting {name} takes a whole number on this server");
        put_name(out, name)?;
        match (form, value.to_ascii_lowercase().as_str()) {
            (BinaryForm::Unknown, _) => {
                bail!(Unsupported, "the setting {name} needs revision {}", Gate::SettingsAsStrings as u64)
            }
            (BinaryForm::Text, _) => out.put_string(value),
            (BinaryForm::Unsigned, "true") => out.put_varint(1),
            (BinaryForm::Unsigned, "false" | "auto") => out.put_varint(0),
            (BinaryForm::Unsigned, number) => out.put_varint(number.parse().map_err(not_a_number)?),
            (BinaryForm::ZigZag, number) => {
                let number: i64 = number.parse().map_err(not_a_number)?;
                out.put_varint(((number << 1) ^ (number >> 63)) as u64);
            }
        }
    }
    out.put_string("");
    Ok(())
}

/// The values are string literals.
pub(super) fn write_parameters(out: &mut Vec<u8>, parameters: &[(String, String)]) -> Result<()> {
    for (name, literal) in parameters {
        put_name(out, name)?;
        out.put_u8(CUSTOM);
        out.put_string(literal);
    }
    out.put_string("");
    Ok(())
}

fn put_name(out: &mut Vec<u8>, name: &str) -> Result<()> {
    if name.is_empty() {
        bail!(Usage, "a setting or a parameter has an empty name");
    }
    out.put_string(name);
    Ok(())
}

pub(super) fn read(bytes: &mut Cursor<'_>, limits: &Limits) -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    loop {
        let name = bytes.message()?;
        if name.is_empty() {
            return Ok(settings);
        }
        let _flags = bytes.varint()?;
        settings.push(Setting::new(name, bytes.message()?));
        within(settings.len() as u64, limits.max_list_entries, "max_list_entries")?;
    }
}
