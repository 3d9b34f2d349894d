//! Advice, which names options in the words of the front end that shows it.
//!
//! It is a constant sentence with `<name>` or `<name=value>` for each option, so it never holds a user's text.

/// Where the user gives options.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FrontEnd {
    #[default]
    Rust,
    Command,
    Python,
    Adbc,
    /// A statement for DataFusion, which takes no options from the program that runs it.
    Sql,
}

impl FrontEnd {
    pub(super) fn word(self, advice: &'static str) -> String {
        let word = |(at, piece): (usize, &str)| if at % 2 == 0 { piece.to_owned() } else { self.option(piece) };
        advice.split(['<', '>']).enumerate().map(word).collect()
    }

    fn option(self, option: &str) -> String {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let flag = name.replace('_', "-");
        match (self, name, value) {
            (Self::Command, _, "" | "true") => format!("--{flag}"),
            (Self::Command, _, "false") => format!("--no-{flag}"),
            (Self::Command, ..) => format!("--{flag} {value}"),
            (Self::Python, "column_type", _) => "the option column_types".into(),
            (Self::Python, _, "true") => format!("the option {name}=True"),
            (Self::Python, _, "false") => format!("the option {name}=False"),
            (Self::Python | Self::Rust, _, "") => format!("the option {name}"),
            (Self::Python, ..) => format!("the option {name}=\"{value}\""),
            (Self::Rust, _, "partitions") => format!("the option {name}(Replace::Partitions)"),
            (Self::Rust, ..) => format!("the option {name}({value})"),
            (Self::Adbc, ..) => format!("the option arrowhouse.{name}"),
            (Self::Sql, "cast", _) => "CAST".into(),
            (Self::Sql, "truncate_time", _) => "date_trunc".into(),
            (Self::Sql, "null_as_default", _) => "COALESCE".into(),
            (Self::Sql, "column_type", _) => "a list of columns".into(),
            (Self::Sql, "input_format", _) => "STORED AS".into(),
            (Self::Sql, "header", _) => format!("OPTIONS (has_header {value})"),
            (Self::Sql, _, "") => format!("OPTIONS ({name} …)"),
            (Self::Sql, _, "true" | "false") => format!("OPTIONS ({name} {value})"),
            (Self::Sql, ..) => format!("OPTIONS ({name} '{value}')"),
        }
    }
}

pub(super) fn first_option(advice: &'static str) -> Option<&'static str> {
    advice.split(['<', '=', '>']).nth(1)
}
