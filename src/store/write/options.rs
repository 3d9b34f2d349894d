//! The choices in how a format is written.

use crate::Result;
use crate::error::bail;
use crate::store::Format;

/// How a [`Writer`](super::Writer) or an [`Export`](crate::store::Export) writes text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WriteOptions {
    pub(crate) omits_header: bool,
    pub(crate) spreadsheet_safe: bool,
    pub(super) text_as_lines: bool,
}

impl WriteOptions {
    /// Whether CSV and TSV begin with the names of the columns, as they do by default.
    pub fn header(mut self, header: bool) -> Self {
        self.omits_header = !header;
        self
    }

    /// Puts `'` before text in a CSV that a spreadsheet would run as a formula. Any other reader then sees that `'`.
    pub fn spreadsheet_safe(mut self, safe: bool) -> Self {
        self.spreadsheet_safe = safe;
        self
    }

    /// Makes [`Format::Table`] print a result of nothing but text as plain lines, which suits a plan or a `CREATE`.
    #[doc(hidden)]
    pub fn text_as_lines(mut self, as_lines: bool) -> Self {
        self.text_as_lines = as_lines;
        self
    }

    /// Fails if `format` would not keep what these options promise.
    pub fn check(&self, format: Format) -> Result<()> {
        if self.spreadsheet_safe && format != Format::Csv {
            bail!(Usage, "only csv can be made safe for a spreadsheet, and the format is {format}");
        }
        Ok(())
    }
}
