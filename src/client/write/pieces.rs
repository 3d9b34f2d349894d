//! Rows and frames of a front end as batches, by the types of the insert's table.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, NullArray, RecordBatch, RecordBatchOptions, StringArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Schema};
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::columns::is_part_of;
use super::insert::Insert;
use crate::client::catalog::ColumnKind;
use crate::convert::frames::{Content, Naming, Piece, PieceColumn, new_column};
use crate::convert::print::{Style, text_array};
use crate::convert::values::{Arrays, Place, Value, Values};
use crate::convert::{Encoder, omission_flag};
use crate::error::{bail, error};
use crate::misfits::{Description, marked_field, sift};
use crate::types::Type;
use crate::{BoxError, Error, ErrorKind, Result};

/// Few enough rows that the server works on one block while the next is encoded.
const BLOCK_ROWS: usize = 1 << 17;

/// The description of each row of a piece that is rejected.
type Misfits = BTreeMap<usize, String>;

/// A column that takes values.
struct Target {
    name: String,
    ty: Type,
    kind: ColumnKind,
    /// Whether the table has yet to get it.
    is_new: bool,
}

struct Fitter {
    insert: Insert,
    encoder: Encoder,
    chosen: Option<Vec<String>>,
    has_more_parts: bool,
    targets: Vec<Target>,
    lacks_table: bool,
    /// The columns of the statement, once a mapping may come that has others than the first.
    sent: Option<Vec<String>>,
    /// How many rows have been taken. `None` before the first piece.
    rows: Option<usize>,
}

impl Insert {
    /// The batches for `pieces`. `chosen` names their columns by position, or picks among those that have names.
    ///
    /// Without `has_more_parts`, the first piece shows which columns come, and whether they need their types.
    #[doc(hidden)]
    pub fn batches_of(
        &self,
        pieces: BoxStream<'static, Result<Piece, BoxError>>,
        chosen: Option<Vec<String>>,
        has_more_parts: bool,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let encoder = self.conversions.encoder(&self.settings());
        let (insert, targets) = (self.clone(), Vec::new());
        let fitter =
            Fitter { insert, encoder, chosen, has_more_parts, targets, lacks_table: false, sent: None, rows: None };
        let start = (fitter, pieces.fuse(), None::<(Piece, usize)>);
        stream::try_unfold(start, |(mut fitter, mut pieces, open)| async move {
            let (piece, start) = match open {
                Some(open) => open,
                None => match pieces.next().await.transpose().map_err(Error::from_source)? {
                    Some(piece) => (fitter.prepare(piece).await?, 0),
                    None => return Ok(None),
                },
            };
            let end = piece.rows.min(start + BLOCK_ROWS);
            let batch = fitter.batch(&piece, start..end)?;
            Ok(Some((batch, (fitter, pieces, (end < piece.rows).then_some((piece, end))))))
        })
        .boxed()
    }
}

impl Fitter {
    fn target(&self, name: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.name == name)
    }

    /// Whether the insert gives the table this column.
    fn is_new(&self, name: &str) -> bool {
        self.lacks_table || (self.insert.load.adds_columns && self.target(name).is_none())
    }

    /// Later it would be too late to ask: a session's one connection is then busy with the insert.
    async fn describe(&mut self) -> Result<()> {
        let described = match self.insert.described().await {
            Err(missing) if self.insert.creates_after(&missing) => {
                self.lacks_table = true;
                return Ok(());
            }
            described => described?,
        };
        for column in described.into_iter().filter(|column| !column.is_computed()) {
            let ty = column.ty(self.insert.client.config().limits())?;
            self.targets.push(Target { name: column.name, ty, kind: column.kind, is_new: false });
        }
        Ok(())
    }

    /// Gives a piece the columns of the statement, and each of those a target if it needs one.
    async fn prepare(&mut self, mut piece: Piece) -> Result<Piece> {
        let load = &self.insert.load;
        let needs_type = |column: &PieceColumn| column.nan_is_null || matches!(column.content, Content::Values(_));
        let needs_types = piece.naming != Naming::Frame || piece.columns.iter().any(needs_type);
        if self.rows.is_none() && (needs_types || self.has_more_parts || load.creates || load.adds_columns) {
            self.describe().await?;
        }
        match piece.naming {
            Naming::Position => self.name_by_position(&mut piece)?,
            _ => self.pick(&mut piece)?,
        }
        if self.insert.skips_unknown && !self.lacks_table && !self.targets.is_empty() {
            let is_known = |name: &str| self.targets.iter().any(|it| it.name == name || is_part_of(&it.name, name));
            piece.columns.retain(|column| is_known(&column.name));
        }
        if piece.naming == Naming::Keys && self.has_more_parts {
            self.complete(&mut piece);
        }
        for column in &mut piece.columns {
            match &mut column.content {
                Content::Array(field, array) if self.rows.is_none() && self.is_new(&column.name) => {
                    *field = new_column(field, array)?
                }
                Content::Array(..) => {}
                Content::Values(values) => self.type_values(&column.name, values, column.nan_is_null)?,
            }
        }
        Ok(piece)
    }

    fn name_by_position(&self, piece: &mut Piece) -> Result<()> {
        let names = match &self.chosen {
            Some(names) => names.iter().collect(),
            None if self.lacks_table => bail!(Usage, "the rows name no columns for the new table"; "give <columns>"),
            None => {
                Vec::from_iter(self.targets.iter().filter(|it| it.kind != ColumnKind::Ephemeral).map(|it| &it.name))
            }
        };
        let (row, given, wanted) = (self.rows.unwrap_or(0), piece.columns.len(), names.len());
        if given != wanted {
            let error = error!(Value, "row {row} has {given} values for {wanted} columns").at_row(row);
            return Err(if self.chosen.is_some() { error } else { error.advise("<columns> says which those are") });
        }
        piece.columns.iter_mut().zip(names).for_each(|(column, name)| column.name.clone_from(name));
        Ok(())
    }

    fn pick(&self, piece: &mut Piece) -> Result<()> {
        let Some(chosen) = &self.chosen else { return Ok(()) };
        let mut all = std::mem::take(&mut piece.columns);
        for name in chosen {
            piece.columns.push(match all.iter().position(|column| column.name == *name) {
                Some(at) => all.swap_remove(at),
                None if piece.naming == Naming::Keys => omitted(name, piece.rows),
                None => bail!(Usage, "the input has no column `{name}`"; "<columns> names it"),
            });
        }
        Ok(())
    }

    /// Any later mapping may have a key that these lack, so each column of the table is sent.
    fn complete(&mut self, piece: &mut Piece) {
        let sent = self.sent.get_or_insert_with(|| {
            let given = piece.columns.iter().map(|column| &column.name);
            let is_open = |target: &&Target| {
                let is_opaque = target.ty.holds_states() || matches!(target.ty, Type::Unknown(_));
                self.chosen.is_none() && !is_opaque && !given.clone().any(|name| is_part_of(&target.name, name))
            };
            self.targets.iter().filter(is_open).map(|target| &target.name).chain(given.clone()).cloned().collect()
        });
        for name in sent {
            if piece.columns.iter().all(|column| column.name != *name) {
                piece.columns.push(omitted(name, piece.rows));
            }
        }
    }

    fn type_values(&mut self, name: &str, values: &mut Values, nan_is_null: bool) -> Result<()> {
        let given = self.insert.load.layout.type_of(name)?.filter(|_| self.lacks_table);
        let known = self.target(name).map(|target| &target.ty).or(given.as_ref());
        if nan_is_null && !known.is_some_and(|ty| self.keeps_nan(ty) || holds_any_float(ty)) {
            values.nan_to_null();
        }
        if self.target(name).is_none() {
            let inferred = || Arrays { name, values, encoder: &self.encoder }.column_type(&values.cells);
            let ty = given.map_or_else(inferred, Ok).map_err(|error| self.placed(error, name))?;
            self.targets.push(Target { name: name.into(), ty, kind: ColumnKind::Plain, is_new: true });
        }
        Ok(())
    }

    /// Whether a NaN that stands for a missing value stays one.
    fn keeps_nan(&self, ty: &Type) -> bool {
        ty.base().is_float() && !ty.holds_null() && !self.encoder.null_as_default
    }

    fn placed(&self, error: Error, name: &str) -> Error {
        let error = error.map_row(|row| self.rows.unwrap_or(0) + row);
        if error.column().is_some() { error } else { error.in_column(name) }
    }

    fn batch(&mut self, piece: &Piece, rows: Range<usize>) -> Result<RecordBatch> {
        let columns = match self.columns(piece, rows.clone(), &Misfits::new()) {
            Err(error) if self.insert.load.rejects.is_some() && error.row().is_some() => {
                let misfits = self.misfits(piece, rows.clone())?;
                let marks = StringArray::from_iter(rows.clone().map(|row| misfits.get(&row)));
                let mut columns = self.columns(piece, rows.clone(), &misfits)?;
                columns.push((marked_field().into(), Arc::new(marks)));
                columns
            }
            columns => columns?,
        };
        self.rows = Some(self.rows.unwrap_or(0) + rows.len());
        let (fields, arrays): (Vec<FieldRef>, _) = columns.into_iter().unzip();
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &options)?)
    }

    /// The rows of `misfits` are left blank.
    fn columns(&self, piece: &Piece, rows: Range<usize>, misfits: &Misfits) -> Result<Vec<(FieldRef, ArrayRef)>> {
        let mut columns = Vec::new();
        for column in &piece.columns {
            let name = &column.name;
            let (field, array) = match &column.content {
                Content::Array(field, array) => self.array(column, field, array.slice(rows.start, rows.len())),
                Content::Values(values) => {
                    let mut cells = Cow::from(&values.cells[rows.clone()]);
                    misfits.keys().for_each(|row| cells.to_mut()[row - rows.start] = Value::Omitted);
                    self.values(name, values, &cells, false)
                }
            }
            .map_err(|error| self.placed(error, name))?;
            columns.push((Arc::new(field.with_name(name)), array));
            columns.extend(self.omissions(piece, column, rows.clone()));
        }
        Ok(columns)
    }

    /// The rows that have no batch to be found in, and any others whose values do not fit.
    fn misfits(&self, piece: &Piece, rows: Range<usize>) -> Result<Misfits> {
        let mut misfits = Misfits::new();
        for PieceColumn { name, content, .. } in &piece.columns {
            let Content::Values(values) = content else { continue };
            let attempt = |rows: Range<usize>| self.values(name, values, &values.cells[rows], true).map(drop);
            sift(rows.clone(), &attempt, &mut |row, error| {
                let error = self.placed(error, name);
                let number = self.rows.unwrap_or(0) + row - rows.start;
                let describe = || Description::new(&error).with("row", number).with_values(self.shown(piece, row)).0;
                misfits.entry(row).or_insert_with(describe);
                if error.kind() == ErrorKind::Value { Ok(()) } else { Err(error) }
            })?;
        }
        Ok(misfits)
    }

    /// The names of a row with their values as JSON. A value that has no JSON is null.
    fn shown<'a>(&self, piece: &'a Piece, row: usize) -> impl Iterator<Item = (&'a str, String)> {
        piece.columns.iter().filter_map(move |PieceColumn { name, content, .. }| {
            let json = match content {
                Content::Values(values) if matches!(values.cells[row], Value::Omitted) => return None,
                Content::Values(values) => {
                    let (arrays, mut text) = (Arrays { name, values, encoder: &self.encoder }, Vec::new());
                    let written = arrays.write_json(&values.cells[row], Place::Text, &mut text);
                    written.map(|()| String::from_utf8_lossy(&text).into_owned())
                }
                Content::Array(field, array) => text_array(field, &array.slice(row, 1), Style::JSON, false)
                    .map(|texts| texts.as_string::<i32>().value(0).replace(['\n', '\r'], " ")),
            };
            Some((name.as_str(), json.unwrap_or_else(|_| "null".into())))
        })
    }

    fn array(&self, column: &PieceColumn, field: &Field, array: ArrayRef) -> Result<(Field, ArrayRef)> {
        if !column.nan_is_null {
            return Ok((field.clone(), array));
        }
        let given = self.insert.load.layout.type_of(&column.name)?.filter(|_| self.lacks_table);
        let array: ArrayRef = match self.target(&column.name).map(|target| &target.ty).or(given.as_ref()) {
            Some(ty) if self.keeps_nan(ty) => {
                let floats = cast(&array, &DataType::Float64)?;
                let floats = floats.as_primitive::<Float64Type>().iter().map(|float| float.unwrap_or(f64::NAN));
                Arc::new(Float64Array::from_iter_values(floats))
            }
            // Only a new column takes its type from such an array.
            ty if array.null_count() == array.len() && (ty.is_some() || self.rows.is_some()) => {
                Arc::new(NullArray::new(array.len()))
            }
            _ => array,
        };
        Ok((field.clone().with_data_type(array.data_type().clone()), array))
    }

    /// With `checks_all`, it also fails for the values that the insert would refuse later.
    fn values(&self, name: &str, values: &Values, cells: &[Value], checks_all: bool) -> Result<(Field, ArrayRef)> {
        let target = self.target(name).ok_or_else(|| error!(Usage, "the table has no such column"))?;
        let encoder = Encoder { cast: self.insert.casts(name), ..self.encoder.clone() };
        let arrays = Arrays { name, values, encoder: &encoder };
        if target.is_new || checks_all {
            arrays.typed_array(&target.ty, cells)
        } else {
            arrays.array(&target.ty, cells)
        }
    }

    /// Says in which rows a column takes its `DEFAULT` expression. The default of its type needs no such flag.
    fn omissions(&self, piece: &Piece, column: &PieceColumn, rows: Range<usize>) -> Option<(FieldRef, ArrayRef)> {
        let (Content::Values(values), Naming::Keys) = (&column.content, piece.naming) else { return None };
        self.target(&column.name).filter(|target| target.kind != ColumnKind::Plain)?;
        let is_omitted = |cell: &Value| matches!(cell, Value::Omitted);
        (self.has_more_parts || values.cells.iter().any(is_omitted)).then(|| {
            let flags = BooleanArray::new(values.cells[rows].iter().map(is_omitted).collect(), None);
            (omission_flag(&column.name).into(), Arc::new(flags) as ArrayRef)
        })
    }
}

/// There NULL is read as None, so a NaN among objects is meant.
fn holds_any_float(ty: &Type) -> bool {
    matches!(ty.base(), Type::Dynamic { .. })
        || matches!(ty.base(), Type::Variant(members) if members.iter().any(|member| member.base().is_float()))
}

fn omitted(name: &str, rows: usize) -> PieceColumn {
    let mut values = Values::default();
    values.cells.resize(rows, Value::Omitted);
    PieceColumn { name: name.into(), content: Content::Values(values), nan_is_null: false }
}
