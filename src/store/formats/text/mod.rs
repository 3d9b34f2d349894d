//! CSV, TSV and JSON Lines. One reader serves all three, wherever they are used.
//!
//! ```text
//! Survey::new        the delimiter, the header and the conventions, from the first rows
//! Survey::guess      types from all rows, if there is no table to give them
//! TextFile::read     chunks of whole rows → cells → columns
//! ```

mod agreement;
mod backslashes;
mod broken;
mod cells;
mod conventions;
pub(crate) mod csv;
mod dates;
mod guess;
pub(crate) mod jsonl;
mod layout;
mod marks;
mod names;
mod plan;
mod read;
mod records;
mod source;
mod survey;
#[cfg(test)]
mod tests;
pub(crate) mod tsv;
pub(crate) mod write;

pub(crate) use agreement::agree;
pub(crate) use guess::Object as Guesses;
pub(crate) use names::leaves;
pub(crate) use plan::{TextFile, add_to_target, inferred};
pub(crate) use survey::Survey;
