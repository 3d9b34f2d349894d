//! Writes JSON Lines: one object per row.

use std::io::Write;

use arrow::datatypes::SchemaRef;

use super::write::{Notation, Text};
use crate::Result;
use crate::bytes::put_first;
use crate::convert::print::{Style, Texts, json_key};

pub(crate) struct JsonLines {
    /// `{"a":`, `,"b":` and so on.
    keys: Vec<Vec<u8>>,
}

impl JsonLines {
    pub(crate) fn writer<W: Write>(schema: SchemaRef, out: W) -> Text<Self, W> {
        let key = |at, name| [if at == 0 { b"{" } else { b"," }, &json_key(name)[..]].concat();
        let keys = schema.fields().iter().enumerate().map(|(at, field)| key(at, field.name())).collect();
        Text::new(schema, Self { keys }, out)
    }
}

impl Notation for JsonLines {
    const STYLE: Style = Style::JSON;
    const ROW_END: &[u8] = b"}\n";

    fn before(&self, column: usize) -> &[u8] {
        &self.keys[column]
    }

    fn spell(&self, _: usize, texts: &Texts, cells: &mut Texts) -> Result<bool> {
        if texts.has_null() { cells.respell(texts, b"null", put_first).map(|()| true) } else { Ok(false) }
    }
}
