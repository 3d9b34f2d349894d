//! The Native format: blocks of columns, held in memory as the wire lays them out.

mod block;
pub(crate) mod column;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use block::{Block, BlockReader, Header, write_block};
pub(crate) use column::Column;

use crate::Result;
use crate::bytes::{Cursor, Put};
use crate::limits::Depth;
use crate::protocol::revision::Revision;
use crate::types::Type;

/// What the bytes of a block depend on, but do not state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub revision: Revision,
    /// Whether types are in their binary encoding instead of names.
    pub binary_types: bool,
}

impl Dialect {
    #[cfg(feature = "store")]
    pub(crate) const FILE: Self = Self::new(Revision::FILE);

    pub(crate) const fn new(revision: Revision) -> Self {
        Self { revision, binary_types: false }
    }

    /// Reads a type, and returns it with its name.
    fn read_type(self, bytes: &mut Cursor<'_>, depth: Depth) -> Result<(String, Type)> {
        if self.binary_types {
            return Type::read_binary(bytes, depth).map(|ty| (ty.to_string(), ty));
        }
        let name = bytes.utf8()?;
        Ok((name.to_owned(), Type::parse(name, depth)?))
    }

    /// The same for a whole column. A block without rows can have one of a type that we do not know.
    fn read_column_type(self, bytes: &mut Cursor<'_>, depth: Depth) -> Result<(String, Type)> {
        if self.binary_types {
            return self.read_type(bytes, depth);
        }
        let name = bytes.utf8()?;
        Ok((name.to_owned(), Type::of_column(name, depth)?))
    }

    fn write_type(self, out: &mut impl Put, name: &str, ty: &Type) -> Result<()> {
        if self.binary_types {
            return ty.write_binary(out);
        }
        out.put_string(name);
        Ok(())
    }
}
