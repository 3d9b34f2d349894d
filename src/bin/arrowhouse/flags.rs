//! The flags that stand for the options of the library's builders.

use std::marker::PhantomData;

use arrowhouse::store::{Export, FileOptions};
use arrowhouse::{CopyTable, Insert, OptionInfo, OptionKind, Options};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::Result;
use crate::args::assignment;

const NO_HEADER: &str = "no-header";

/// A builder whose options are flags.
pub trait HasFlags: Options {
    const LEFT_OUT: &[&str] = &[];

    fn flags() -> impl Iterator<Item = &'static OptionInfo> {
        Self::OPTIONS.iter().filter(|option| !Self::LEFT_OUT.contains(&option.name))
    }
}

impl HasFlags for Insert {
    /// The flag is that of the input, whose types reach the new table.
    const LEFT_OUT: &[&str] = &["column_types"];
}
impl HasFlags for CopyTable {}
impl HasFlags for FileOptions {}
impl HasFlags for Export {
    /// `--format` is for stdout too, and `--header` is about the input.
    const LEFT_OUT: &[&str] = &["format", "header"];
}

/// The flags that were given: each with its option, the name to set that by, and its value.
pub struct Flags<T>(Vec<(&'static OptionInfo, String, String)>, PhantomData<T>);

impl<T: HasFlags> Flags<T> {
    pub fn apply(&self, builder: T) -> Result<T> {
        self.0.iter().try_fold(builder, |builder, (option, name, value)| {
            builder.set(name, value).map_err(|error| format!("--{}: {error}", flag(option)).into())
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(option, ..)| option.name == name)
    }

    /// The first flag that was given, apart from the option `name`.
    pub fn other_than(&self, name: &str) -> Option<String> {
        self.0.iter().find(|(option, ..)| option.name != name).map(|(option, ..)| flag(option))
    }
}

impl<T: HasFlags> Args for Flags<T> {
    fn augment_args(mut command: Command) -> Command {
        for option in T::flags() {
            command = command.arg(argument(option));
            if option.name == "header" {
                let opposite = Arg::new(NO_HEADER).long(NO_HEADER).action(ArgAction::SetTrue).conflicts_with("header");
                command = command.arg(opposite.help("The first row is data, as with --header=false"));
            }
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: HasFlags> FromArgMatches for Flags<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for option in T::flags() {
            let name = option.name;
            if option.kind == OptionKind::ColumnTypes {
                let types = matches.get_many::<(String, String)>(name).into_iter().flatten();
                given.extend(types.map(|(column, ty)| (option, format!("{name}.{column}"), ty.clone())));
            } else if name == "header" && matches.get_flag(NO_HEADER) {
                given.push((option, name.into(), "false".into()));
            } else {
                for value in matches.get_many::<String>(name).into_iter().flatten() {
                    let value = if option.kind == OptionKind::Columns { value.trim() } else { value };
                    given.push((option, name.into(), value.into()));
                }
            }
        }
        Ok(Self(given, PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// `skip_rows` → `skip-rows`. The flag of `column_types` takes one at a time.
fn flag(option: &OptionInfo) -> String {
    let name = if option.kind == OptionKind::ColumnTypes { option.name.trim_end_matches('s') } else { option.name };
    name.replace('_', "-")
}

fn argument(option: &OptionInfo) -> Arg {
    let arg = Arg::new(option.name).long(&*flag(option).leak()).help(option.help).action(ArgAction::Set);
    let arg = arg.short((option.name == "jobs").then_some('j'));
    match option.kind {
        OptionKind::Flag => arg.num_args(0).default_missing_value("true"),
        OptionKind::Choice => arg.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true"),
        OptionKind::Number => arg.value_name("N"),
        OptionKind::Size => arg.value_name("SIZE"),
        OptionKind::Text(word) => arg.value_name(word),
        OptionKind::Columns => arg.value_name("COLUMN,…").value_delimiter(',').action(ArgAction::Append),
        OptionKind::ColumnTypes => arg.value_name("NAME=TYPE").value_parser(assignment).action(ArgAction::Append),
    }
}
