//! The serializations that can wrap a column or an element of its Tuple, outermost first.
//!
//! ```text
//! detached      var size | compression frames that hold the prefixes and the data
//! replicated    var n | u8 width | index × n | var m | m values
//! sparse        var gap × m | var (2^62 + trailing defaults) | m values
//! ```

use std::collections::VecDeque;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::NullBuffer;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::{Column, DEFAULT_ROW, Fixed, MAX_ROWS, OffsetsBuilder, Reader, Strings, dictionary};
use crate::Result;
use crate::bytes::Cursor;
use crate::error::bail;
use crate::io::{Input, Origin, Pooled};
use crate::limits::{Budget, Depth};
use crate::native::Dialect;
use crate::protocol::revision::Gate;
use crate::types::Type;

const LAST_GAP: u64 = 1 << 62;

#[derive(Clone, Copy, Default)]
pub(super) struct Kinds {
    sparse: bool,
    replicated: bool,
    detached: bool,
}

/// The rows that do not hold the default, which is zero, empty or NULL.
#[derive(Clone, Debug)]
pub(crate) struct Sparse {
    pub rows: usize,
    /// Increasing.
    pub positions: Vec<i32>,
    pub values: Column,
}

/// Reads the kinds of a column and of the elements of its Tuples. None means all default.
pub(super) async fn read(input: &mut Input, dialect: Dialect, ty: &Type) -> Result<VecDeque<Kinds>> {
    if !dialect.revision.has(Gate::SerializationKinds) {
        return Ok(VecDeque::new());
    }
    input
        .parse(|bytes| {
            let mut all = VecDeque::new();
            match bytes.u8()? {
                0 => {}
                1 => read_tree(bytes, ty, &mut all)?,
                flag => bail!(Malformed, "the serialization flag is {flag}"),
            }
            Ok(all)
        })
        .await
}

fn read_tree(bytes: &mut Cursor<'_>, ty: &Type, all: &mut VecDeque<Kinds>) -> Result<()> {
    // The list form has codes of its own: 1 sparse, 2 detached, 3 replicated.
    let stack: &[u8] = match bytes.u8()? {
        0 => &[0],
        1 => &[0, 1],
        2 => &[0, 2],
        3 => &[0, 1, 2],
        4 => &[0, 3],
        5 => bytes.string()?,
        kind => bail!(Unsupported, "the serialization kind {kind} is unknown"),
    };
    let has = |code| stack.contains(&code);
    if !stack.iter().eq([0, 1, 3, 2].iter().filter(|code| has(**code))) {
        bail!(Unsupported, "the serialization kinds {:?} are unknown", &stack[..stack.len().min(8)]);
    }
    all.push_back(Kinds { sparse: has(1), replicated: has(3), detached: has(2) });
    ty.elements().iter().try_for_each(|element| read_tree(bytes, &element.ty, all))
}

/// Reads the prefixes and the data of a whole column.
pub(super) async fn read_column(reader: &mut Reader<'_>, ty: &Type, rows: usize) -> Result<Column> {
    if !reader.kinds.front_mut().is_some_and(|kinds| std::mem::take(&mut kinds.detached)) {
        return read_attached(reader, ty, rows).await;
    }
    let size = usize::try_from(reader.input.varint().await?).unwrap_or(usize::MAX);
    let frames = std::io::Cursor::new(reader.buffer(size, 1).await?);
    let mut input = Input::new(frames, Origin::File, *reader.input.limits());
    input.enter_frames();
    let (kinds, prefixes) = (std::mem::take(&mut reader.kinds), VecDeque::new());
    let mut inner = Reader { input: &mut input, dialect: reader.dialect, budget: reader.budget, kinds, prefixes };
    let column = read_attached(&mut inner, ty, rows).await?;
    input.leave_frames().map(|()| column)
}

async fn read_attached(reader: &mut Reader<'_>, ty: &Type, rows: usize) -> Result<Column> {
    if ty.width().is_none() {
        reader.prefix(ty, Depth::new(reader.input.limits())).await?;
    }
    if reader.kinds.is_empty() { reader.data(ty, rows).await } else { read_wrapped(reader, ty, rows).await }
}

fn read_wrapped<'a>(reader: &'a mut Reader<'_>, ty: &'a Type, rows: usize) -> BoxFuture<'a, Result<Column>> {
    async move {
        let kinds = reader.kinds.pop_front().unwrap_or_default();
        if kinds.detached {
            bail!(Unsupported, "an element of a Tuple is detached");
        }
        if !kinds.replicated || rows == 0 {
            return read_unreplicated(reader, ty, kinds.sparse && rows > 0, rows).await;
        }
        let (count, width) = reader.input.parse(|bytes| Ok((bytes.varint()?, bytes.u8()?))).await?;
        if count != rows as u64 {
            bail!(Malformed, "a replicated column has {count} rows instead of {rows}");
        }
        let (indexes, needed) = dictionary::read_indexes(reader, rows, width.into()).await?;
        let size = reader.input.varint().await?;
        if !(needed..=MAX_ROWS as u64).contains(&size) {
            bail!(Malformed, "an index of a replicated column lies outside its {size} values");
        }
        let values = read_unreplicated(reader, ty, kinds.sparse, size as usize).await?;
        Ok(Column::Replicated(indexes, Box::new(values.expand(reader.budget)?)))
    }
    .boxed()
}

async fn read_unreplicated(reader: &mut Reader<'_>, ty: &Type, sparse: bool, rows: usize) -> Result<Column> {
    if !sparse {
        return read_values(reader, ty, rows).await;
    }
    let positions = read_positions(reader, rows).await?;
    let values = match ty.storage() {
        // The default is NULL, so the stored values have no null map.
        Type::Nullable(inner) => {
            let values = reader.data(inner, positions.len()).await?;
            Column::Nullable(NullBuffer::new_valid(positions.len()), Box::new(values))
        }
        _ => read_values(reader, ty, positions.len()).await?,
    };
    Ok(Column::Sparse(Box::new(Sparse { rows, positions, values })))
}

async fn read_values(reader: &mut Reader<'_>, ty: &Type, rows: usize) -> Result<Column> {
    let mut columns = Vec::new();
    for element in ty.elements() {
        columns.push(read_wrapped(reader, &element.ty, rows).await?.expand(reader.budget)?);
    }
    if columns.is_empty() { reader.data(ty, rows).await } else { Ok(Column::Tuple(columns)) }
}

async fn read_positions(reader: &mut Reader<'_>, rows: usize) -> Result<Vec<i32>> {
    let (mut positions, mut next) = (Vec::new(), 0_u64);
    // Returns whether this was the last gap.
    let mut add = |gap: u64| {
        let (last, position) = (gap & LAST_GAP != 0, next.saturating_add(gap & !LAST_GAP));
        if if last { position != rows as u64 } else { position >= rows as u64 } {
            bail!(Malformed, "the gaps of a sparse column do not add up to its {rows} rows");
        }
        positions.extend((!last).then_some(position as i32));
        next = position + 1;
        Ok(last)
    };
    let mut done = false;
    while !done {
        done = add(reader.input.varint().await?)?;
        let mut window = Cursor::new(reader.input.buffered());
        while !done && window.rest().len() >= 10 {
            done = add(window.varint()?)?;
        }
        reader.input.consume(reader.input.buffered().len() - window.rest().len());
    }
    reader.budget.charge(positions.len(), 4)?;
    Ok(positions)
}

impl Column {
    /// Gives a sparse or replicated column a value for each row.
    pub(crate) fn expand(self, budget: &mut Budget) -> Result<Self> {
        match self {
            Self::Sparse(sparse) => scatter(&sparse.values, &sparse.positions, sparse.rows, budget),
            Self::Replicated(indexes, values) => values.take(&indexes, budget),
            plain => Ok(plain),
        }
    }
}

fn scatter(values: &Column, positions: &[i32], rows: usize, budget: &mut Budget) -> Result<Column> {
    Ok(match values {
        Column::Fixed(fixed) => {
            let mut bytes = Pooled::zeroed(budget.charge(rows, fixed.width)?);
            let target = bytes.bytes_mut();
            for (position, value) in positions.iter().zip(fixed.bytes.chunks_exact(fixed.width)) {
                target[*position as usize * fixed.width..][..fixed.width].copy_from_slice(value);
            }
            Column::Fixed(Fixed { width: fixed.width, bytes: bytes.freeze() })
        }
        // The defaults are empty, so the bytes stay where they are.
        Column::Strings(strings) => {
            budget.charge(rows + 1, 8)?;
            let mut offsets = OffsetsBuilder::new(rows);
            for (position, range) in positions.iter().zip(strings.offsets.ranges()) {
                offsets.pad_to(*position as usize);
                offsets.push(range.end);
            }
            offsets.pad_to(rows);
            Column::Strings(Strings::new(offsets.finish(), strings.bytes().clone()))
        }
        Column::Nullable(_, inner) => {
            let inner = scatter(inner, positions, rows, budget)?;
            let mut valid = BooleanBufferBuilder::new(rows);
            valid.append_n(rows, false);
            positions.iter().for_each(|position| valid.set_bit(*position as usize, true));
            Column::Nullable(NullBuffer::new(valid.finish()), Box::new(inner))
        }
        _ => {
            let mut indexes = vec![DEFAULT_ROW; budget.charge(rows, 4)? / 4];
            positions.iter().zip(0..).for_each(|(position, index)| indexes[*position as usize] = index);
            values.take(&indexes, budget)?
        }
    })
}
