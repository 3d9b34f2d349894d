//! Blocks.
//!
//! ```text
//! block  = [info]  var columns  var rows  column × columns
//! column = str name  str type  [u8 custom  [kinds]]  [prefixes  data]
//! ```

use std::sync::Arc;

use super::Dialect;
use super::column::{self, Column, MAX_ROWS};
use crate::Result;
use crate::bytes::{Cursor, Put};
use crate::error::bail;
use crate::io::{Input, Output};
use crate::limits::{Budget, Depth};
use crate::protocol::revision::Gate;
use crate::types::Type;

/// Not an overflow row, in no bucket.
const PLAIN_INFO: [u8; 8] = [1, 0, 2, 0xff, 0xff, 0xff, 0xff, 0];

#[derive(Debug, PartialEq)]
pub(crate) struct Header {
    pub name: String,
    /// As the server spelt it.
    pub type_name: String,
    pub ty: Type,
}

impl Header {
    pub(crate) fn new(name: &str, ty: Type) -> Arc<Self> {
        Arc::new(Self { name: name.to_owned(), type_name: ty.to_string(), ty })
    }
}

pub(crate) struct Block {
    pub rows: usize,
    pub headers: Vec<Arc<Header>>,
    /// Empty when there are no rows.
    pub columns: Vec<Column>,
    /// What is left for converting the columns.
    pub budget: Budget,
}

/// Reads the blocks of one result. It remembers the headers, so that types are parsed once.
#[derive(Default)]
pub(crate) struct BlockReader {
    known: Vec<(Vec<u8>, Arc<Header>)>,
}

impl BlockReader {
    pub(crate) async fn read(&mut self, input: &mut Input, dialect: Dialect) -> Result<Block> {
        let (count, rows) = input.parse(|bytes| read_shape(bytes, dialect)).await?;
        let (mut budget, depth) = (Budget::new(input.limits()), Depth::new(input.limits()));
        let (mut headers, mut columns) = (Vec::new(), Vec::new());
        while (headers.len() as u64) < count {
            let header = input.parse(|bytes| self.header(headers.len(), bytes, dialect, depth)).await?;
            budget.charge(1, size_of::<Column>() + header.name.len() + header.type_name.len())?;
            let column = column::read(input, dialect, &header.ty, rows, &mut budget).await;
            columns.extend(column.map_err(|e| e.in_column(&header.name))?);
            headers.push(header);
        }
        Ok(Block { rows, headers, columns, budget })
    }

    fn header(&mut self, index: usize, bytes: &mut Cursor<'_>, dialect: Dialect, depth: Depth) -> Result<Arc<Header>> {
        let start = bytes.rest();
        if let Some((encoded, header)) = self.known.get(index)
            && start.starts_with(encoded)
        {
            bytes.take(encoded.len() as u64)?;
            return Ok(header.clone());
        }
        let name = bytes.message()?;
        let (type_name, ty) = dialect.read_column_type(bytes, depth).map_err(|e| e.in_column(&name))?;
        let header = Arc::new(Header { name, type_name, ty });
        self.known.truncate(index);
        self.known.push((start[..start.len() - bytes.rest().len()].to_vec(), header.clone()));
        Ok(header)
    }
}

fn read_shape(bytes: &mut Cursor<'_>, dialect: Dialect) -> Result<(u64, usize)> {
    // The fields of the info matter only between servers.
    while dialect.revision.has(Gate::BlockInfo) {
        let len = match bytes.varint()? {
            0 => break,
            1 => 1,
            2 => 4,
            3 => bytes.varint()?.saturating_mul(4),
            field => bail!(Malformed, "a block has the unknown info field {field}"),
        };
        bytes.take(len)?;
    }
    let (columns, rows) = (bytes.varint()?, bytes.varint()?);
    if rows > MAX_ROWS as u64 {
        bail!(Limit, "a block claims {rows} rows, and the limit is {MAX_ROWS}");
    }
    if columns == 0 && rows > 0 {
        bail!(Malformed, "a block claims {rows} rows and has no column");
    }
    Ok((columns, rows as usize))
}

/// Writes a block. `columns` is not looked at when there are no rows.
pub(crate) fn write_block(
    out: &mut Output,
    dialect: Dialect,
    headers: &[Arc<Header>],
    columns: &[Column],
    rows: usize,
) -> Result<()> {
    if dialect.revision.has(Gate::BlockInfo) {
        out.put(&PLAIN_INFO);
    }
    out.put_len(headers.len());
    out.put_len(rows);
    for (i, header) in headers.iter().enumerate() {
        out.put_string(&header.name);
        dialect.write_type(out, &header.type_name, &header.ty)?;
        if dialect.revision.has(Gate::SerializationKinds) {
            out.put_u8(0);
        }
        if rows > 0 {
            column::write(out, dialect, &header.ty, &columns[i]).map_err(|e| e.in_column(&header.name))?;
        }
    }
    Ok(())
}
