//! Single values: their binary form, as in RowBinary, and their text. Every scalar is printed and parsed here.
//!
//! Dynamic and JSON columns keep their rarer types in the binary form, and reach Arrow as JSON text.

pub(crate) mod binary;
pub(crate) mod digits;
pub(crate) mod gather;
mod json_infer;
mod json_node;
pub(crate) mod json_parse;
mod json_printer;
mod json_rows;
pub(crate) mod json_text;
pub(crate) mod row_pattern;
pub(crate) mod scalar;
#[cfg_attr(not(feature = "store"), allow(dead_code, unused_imports, reason = "files use the rest"))]
pub(crate) mod spelling;
#[cfg_attr(not(feature = "store"), allow(dead_code, reason = "files use the rest"))]
pub(crate) mod texts;
pub(crate) mod time_parse;
pub(crate) mod time_text;
pub(crate) mod wide;
