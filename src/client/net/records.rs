//! Blocks that the client reads for itself: logs, profile events and settings.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};

use crate::convert::{BatchDecoder, Mapping};
use crate::error::error;
use crate::native::Block;
use crate::types::Zone;
use crate::{Limits, ReadOptions, Result, StringLayout};

pub(crate) struct Records(RecordBatch);

impl Records {
    pub(crate) fn new(block: Block, limits: &Limits) -> Result<Self> {
        let options = ReadOptions::default().strings(StringLayout::Binary).plain_dictionaries(true);
        BatchDecoder::new(Mapping::new(&options, Zone::utc()), &block.headers, limits)?.decode(block).map(Self)
    }

    pub(crate) fn texts(&self, name: &str) -> Result<Vec<String>> {
        let column = self.column(name, &DataType::Binary)?;
        let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
        Ok(column.as_binary::<i32>().iter().map(text).collect())
    }

    pub(crate) fn has_any(&self, name: &str, texts: &[&str]) -> Result<bool> {
        let column = self.column(name, &DataType::Binary)?;
        Ok(column.as_binary::<i32>().iter().flatten().any(|own| texts.iter().any(|text| text.as_bytes() == own)))
    }

    pub(crate) fn numbers(&self, name: &str) -> Result<Vec<i64>> {
        let column = self.column(name, &DataType::Int64)?;
        Ok(column.as_primitive::<Int64Type>().iter().map(Option::unwrap_or_default).collect())
    }

    fn column(&self, name: &str, target: &DataType) -> Result<ArrayRef> {
        let column = self.0.column_by_name(name).ok_or_else(|| error!(Malformed, "a block lacks the column {name}"))?;
        Ok(cast(column, target)?)
    }
}
