//! The choices in how ClickHouse's types become Arrow's.

use std::collections::HashMap;
use std::str::FromStr;

use crate::error::bail;
use crate::limits::Depth;
use crate::types::{JsonType, Type};
use crate::{Error, Result};

/// The Arrow type of String values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StringLayout {
    /// `Utf8`. A value that is not UTF-8 is an error.
    #[default]
    Utf8,
    /// `Utf8View`, over the same bytes.
    View,
    /// `LargeUtf8`, for more than 2 GiB of text in one column of a block.
    Large,
    /// `Binary`, for any bytes.
    Binary,
}

impl FromStr for StringLayout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "utf8" => Self::Utf8,
            "view" => Self::View,
            "large" => Self::Large,
            "binary" => Self::Binary,
            _ => bail!(Usage, "write utf8, view, large or binary"),
        })
    }
}

/// The Arrow type of JSON values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum JsonLayout {
    /// The text of each object.
    #[default]
    Text,
    /// A Struct with a typed field for each declared path, and last `other_paths`, a Map from the others to Dynamic.
    Struct,
}

impl FromStr for JsonLayout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "text" => Self::Text,
            "struct" => Self::Struct,
            _ => bail!(Usage, "write text or struct"),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Compact {
    RunEnds,
    Dictionary,
}

/// How ClickHouse's types become Arrow's.
///
/// ```
/// use arrowhouse::{ReadOptions, StringLayout};
///
/// let options = ReadOptions::default()
///     .strings(StringLayout::View)
///     .column_strings("payload", StringLayout::Binary)
///     .run_end_encoded("rarely_set")
///     .dynamic_type("Date")?;
/// # Ok::<(), arrowhouse::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    pub(super) strings: StringLayout,
    pub(super) column_strings: HashMap<String, StringLayout>,
    pub(super) plain_dictionaries: bool,
    pub(super) widen_decimals: bool,
    pub(super) compact: HashMap<String, Compact>,
    pub(super) dynamic_types: Vec<Type>,
    pub(super) json: JsonLayout,
    pub(super) json_paths: Vec<(String, Type)>,
    pub(super) portable: bool,
    pub(super) for_sql: bool,
}

impl ReadOptions {
    /// Types that hold every value of a column, for rows on their way into another table.
    pub(crate) fn for_any_value() -> Self {
        Self::default().strings(StringLayout::Binary).widen_decimals(true).json(JsonLayout::Struct)
    }

    /// Sets the layout of every String, at any depth.
    pub fn strings(mut self, layout: StringLayout) -> Self {
        self.strings = layout;
        self
    }

    /// Sets the layout of the Strings in one column.
    pub fn column_strings(mut self, column: impl Into<String>, layout: StringLayout) -> Self {
        self.column_strings.insert(column.into(), layout);
        self
    }

    /// Gives LowCardinality and Enum columns as plain values instead of dictionaries.
    pub fn plain_dictionaries(mut self, plain: bool) -> Self {
        self.plain_dictionaries = plain;
        self
    }

    /// Gives decimals the precision of their storage (10, 19, 38 or 76), because the server can hold
    /// more digits than a type declares.
    pub fn widen_decimals(mut self, widen: bool) -> Self {
        self.widen_decimals = widen;
        self
    }

    /// Gives only types that pandas, Polars, DuckDB and Spark all read. No value loses anything.
    ///
    /// Variant and Dynamic become JSON text, numbers of more than 38 digits become text, an interval becomes the count
    /// of its unit, and a fixed zone becomes UTC. There are no dictionaries, runs or views, whatever else is asked for.
    /// DataFusion's tables keep their own types.
    pub fn portable(mut self, portable: bool) -> Self {
        self.portable = portable;
        self
    }

    /// Sets the layout of every JSON value outside a Dynamic.
    pub fn json(mut self, layout: JsonLayout) -> Self {
        self.json = layout;
        self
    }

    /// Reads JSON as a Struct, with fields for these paths too. Write them as a type declares them:
    /// `user.id Int64, tags Array(Nullable(String))`.
    ///
    /// A field takes the values that have just its type. In other rows it is NULL, and the value stays in the Map.
    pub fn json_paths(mut self, paths: &str) -> Result<Self> {
        let name = if paths.trim().is_empty() { "JSON".into() } else { format!("JSON({paths})") };
        let listed = match Type::parse(&name, Depth::default()) {
            Ok(Type::Json(json))
                if *json == JsonType { typed_paths: json.typed_paths.clone(), ..JsonType::default() } =>
            {
                json
            }
            _ => bail!(Usage, "write each path with its type, as in `user.id Int64, name String`"),
        };
        for (path, ty) in listed.typed_paths {
            if ty.holds_null() || ty.holds_states() {
                bail!(Usage, "no value at the path {path} has the type {ty}; name one that does not hold NULL itself");
            }
            self.json_paths.retain(|(earlier, _)| *earlier != path);
            self.json_paths.push((path, ty));
        }
        Ok(self.json(JsonLayout::Struct))
    }

    /// Gives a column run-end encoded. Blocks in which it is sparse are then never expanded.
    pub fn run_end_encoded(mut self, column: impl Into<String>) -> Self {
        self.compact.insert(column.into(), Compact::RunEnds);
        self
    }

    /// Gives a column dictionary encoded. Blocks in which it is replicated are then never expanded.
    pub fn dictionary_encoded(mut self, column: impl Into<String>) -> Self {
        self.compact.insert(column.into(), Compact::Dictionary);
        self
    }

    /// Gives a ClickHouse type its own child in the union of every Dynamic, instead of `other`.
    pub fn dynamic_type(mut self, name: &str) -> Result<Self> {
        let ty = Type::parse(name, Depth::default())?;
        if ty.holds_null() || ty.contains(&|inner| matches!(inner, Type::Dynamic { .. })) {
            bail!(Usage, "{ty} cannot be a child of Dynamic, because it holds NULL or another Dynamic");
        }
        self.dynamic_types.push(ty);
        Ok(self)
    }

    /// The layout of the Strings in one column.
    pub(crate) fn strings_of(&self, column: &str) -> StringLayout {
        self.column_strings.get(column).copied().unwrap_or(self.strings)
    }

    /// Whether dictionaries are plain and decimals widened. Only these, strings and JSON change a type in SQL.
    #[cfg(feature = "ballista")]
    pub(crate) fn type_choices(&self) -> (bool, bool) {
        (self.plain_dictionaries, self.widen_decimals)
    }

    /// What [`json_paths`](Self::json_paths) takes to give the same, if JSON is read as a Struct.
    #[cfg(feature = "ballista")]
    pub(crate) fn json_choice(&self) -> Option<String> {
        let path = |(path, ty): &(String, Type)| format!("{} {ty}", crate::sql::quote::identifier(path));
        (self.json == JsonLayout::Struct).then(|| self.json_paths.iter().map(path).collect::<Vec<_>>().join(", "))
    }

    /// Switches to the types that DataFusion computes with correctly, without metadata.
    #[cfg(any(feature = "datafusion", fuzzing, test))]
    pub(crate) fn for_sql(mut self) -> Self {
        (self.for_sql, self.portable) = (true, false);
        self.compact.clear();
        if self.strings == StringLayout::Utf8 {
            self.strings = StringLayout::View;
        }
        self
    }
}
