//! JSON columns, from text, from [their Struct](crate::convert::json_struct) and from objects in a Dynamic.
//!
//! The server would guess a type for each path of a text, and round, drop or respell what does not suit its guess.
//! So it gets none: every column is built here.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{Field, FieldRef};

use super::{Encoder, Incoming, nested, text};
use crate::bytes::{Cursor, Put};
use crate::convert::decode::array_of;
use crate::convert::infer::{member_type, zone_of};
use crate::error::{bail, error};
use crate::limits::{Budget, Depth};
use crate::native::column::{Column, Strings, StringsBuilder, mismatch};
use crate::types::{JsonType, Type, Zone};
use crate::value::binary::{self, NULL_DYNAMIC};
use crate::value::gather::gather;
use crate::value::json_parse::{Parser, at_path};
use crate::value::json_text::JsonText;
use crate::{ErrorKind, Result};

/// Puts the paths of one row after another together.
struct Objects<'a> {
    encoder: &'a Encoder,
    json: &'a JsonType,
    parser: Parser<'a>,
    rows: StringsBuilder,
    /// The open row's values, and each of its paths with the start and the end of its value.
    values: Vec<u8>,
    paths: Vec<(&'a [u8], usize, usize)>,
}

impl<'a> Objects<'a> {
    fn new(encoder: &'a Encoder, json: &'a JsonType, source: Incoming<'_>) -> Self {
        let (parser, rows) = (encoder.parser(&encoder.session), StringsBuilder::new(source.array.len()));
        Self { encoder, json, parser, rows, values: Vec::new(), paths: Vec::new() }
    }

    fn push(&mut self, path: &'a [u8], write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.values.len();
        if !self.parser.skips(self.json, &String::from_utf8_lossy(path))? {
            write(self)?;
            self.paths.push((path, start, self.values.len()));
        }
        Ok(())
    }

    fn push_text(&mut self, path: &'a [u8], text: &[u8]) -> Result<()> {
        self.push(path, |own| own.parser.parse_at(own.json, path, text, &mut own.values))
    }

    fn push_dynamic(&mut self, path: &'a [u8], value: &[u8]) -> Result<()> {
        match self.json.typed_path(path) {
            _ if value == [NULL_DYNAMIC] => Ok(()),
            Some(at) => self.push_declared(path, &self.json.typed_paths[at].1, value),
            None => self.push(path, |own| {
                own.values.put(value);
                Ok(())
            }),
        }
    }

    /// Converts a Dynamic value to the type that its path declares.
    fn push_declared(&mut self, path: &'a [u8], declared: &Type, value: &[u8]) -> Result<()> {
        let mut bytes = Cursor::new(value);
        let (own, session) = (Type::read_binary(&mut bytes, Depth::CHECKED)?, &self.encoder.session);
        let has_instants = |ty: &Type| ty.contains(&|part| matches!(part, Type::DateTime(_) | Type::DateTime64(..)));
        // The text of a time does not name its zone.
        if own == *declared || has_instants(&own) && has_instants(declared) {
            return self.push(path, |objects| {
                let column = gather(&own, &[bytes.rest()], &mut Budget::unlimited())?;
                let column = match own == *declared {
                    true => column,
                    false => {
                        let (field, array) = array_of(&own, column, session)?;
                        objects.encoder.column(declared, Incoming::new(&field, &array)).map_err(|e| at_path(e, path))?
                    }
                };
                binary::write(declared, &column, 0, session, &mut objects.values)
            });
        }
        let mut text = Vec::new();
        JsonText::new(session).value(&own, &mut bytes, &mut text)?;
        self.push_text(path, &text)
    }

    fn end_row(&mut self) -> Result<()> {
        self.paths.sort_unstable();
        if let Some(pair) = self.paths.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!(Value, "the JSON path {:.60?} occurs twice", String::from_utf8_lossy(pair[0].0));
        }
        self.rows.bytes.put_len(self.paths.len());
        for (path, start, end) in self.paths.drain(..) {
            self.rows.bytes.put_string(path);
            self.rows.bytes.put(&self.values[start..end]);
        }
        self.values.clear();
        self.rows.end_value();
        Ok(())
    }

    fn finish(self, ty: &Type) -> Result<Column> {
        gather(ty, &self.rows.finish().iter().collect::<Vec<_>>(), &mut Budget::unlimited())
    }
}

/// `fields` are those of the typed paths.
pub(super) fn from_struct(
    encoder: &Encoder,
    ty: &Type,
    json: &JsonType,
    fields: &[FieldRef],
    source: Incoming<'_>,
) -> Result<Column> {
    let array = source.array.as_struct();
    let encoder = &Encoder { session: zone_of(source.field).unwrap_or(encoder.session.clone()), ..encoder.clone() };
    let part = |at: usize| Incoming { field: &array.fields()[at], array: array.column(at), ..source };
    let others = nested::rows(ty, part(fields.len()))?;
    let pairs = others.values.as_struct();
    let side = |at: usize| Incoming::new(&pairs.fields()[at], pairs.column(at));
    let in_row = |error: crate::Error| error.map_row(|entry| others.offsets.row_of(entry));
    let Column::Strings(paths) = encoder.column(&Type::String, side(0)).map_err(in_row)? else {
        return Err(mismatch(ty));
    };
    // Where a union cannot go, the values are JSON text.
    let are_texts = side(1).array.data_type().is_string();
    let values =
        if are_texts { text::strings(ty, side(1))? } else { dynamic_values(encoder, side(1)).map_err(in_row)? };

    // A field goes to its declared path whole, unless its values have to be looked at one by one.
    let (mut whole, mut loose) = (Vec::new(), Vec::new());
    for (at, field) in fields.iter().enumerate() {
        let path = field.name().as_bytes();
        let declared = json.typed_path(path).filter(|typed| {
            let takes_nulls = json.typed_paths[*typed].1.holds_null() || array.column(at).logical_null_count() == 0;
            takes_nulls && paths.iter().all(|other| other != path)
        });
        match declared.map(|typed| (typed, encoder.column(&json.typed_paths[typed].1, part(at)))) {
            Some((typed, Ok(column))) => whole.push((typed, column)),
            Some((_, Err(error))) if error.kind() != ErrorKind::Unsupported => return Err(at_path(error, path)),
            _ => {
                let as_they_are = Encoder { text_is_json: false, ..encoder.clone() };
                loose.push((path, dynamic_values(&as_they_are, part(at)).map_err(|error| at_path(error, path))?));
            }
        }
    }
    let mut objects = Objects::new(encoder, json, source);
    for row in 0..array.len() {
        let mut push_row = || {
            if source.matters(row) {
                loose.iter().try_for_each(|(path, values)| objects.push_dynamic(path, values.value(row)))?;
            }
            for entry in others.offsets.range(row).filter(|entry| side(1).array.is_valid(*entry)) {
                match are_texts {
                    true => objects.push_text(paths.value(entry), values.value(entry))?,
                    false => objects.push_dynamic(paths.value(entry), values.value(entry))?,
                }
            }
            objects.end_row()
        };
        push_row().map_err(|error| error.at_row(row))?;
    }
    let mut column = objects.finish(ty)?;
    if let Column::Json(column) = &mut column {
        whole.into_iter().for_each(|(typed, values)| column.typed[typed] = values);
    }
    Ok(column)
}

/// From a source whose values each have their own type, which has to be JSON.
pub(super) fn from_dynamic(encoder: &Encoder, ty: &Type, json: &JsonType, source: Incoming<'_>) -> Result<Column> {
    let values = dynamic_values(encoder, source)?;
    let mut objects = Objects::new(encoder, json, source);
    for (row, value) in values.iter().enumerate() {
        let mut push_row = || {
            let mut bytes = Cursor::new(value);
            match Type::read_binary(&mut bytes, Depth::CHECKED)? {
                Type::Nothing if !source.matters(row) || encoder.null_as_default => {}
                Type::Json(own) => {
                    for path in binary::read_paths(&own, &mut bytes, Depth::CHECKED)? {
                        let Some(typed) = path.typed else {
                            objects.push_dynamic(path.name, path.value)?;
                            continue;
                        };
                        let (mut text, typed) = (Vec::new(), &own.typed_paths[typed].1);
                        JsonText::new(&encoder.session).value(typed, &mut Cursor::new(path.value), &mut text)?;
                        objects.push_text(path.name, &text)?;
                    }
                }
                Type::Nothing => bail!(Value, "NULL does not fit {ty:.200}"; super::NULL_ADVICE),
                other => return Err(error!(Value, "a value of {other:.200} is not an object, as JSON needs")),
            }
            objects.end_row()
        };
        push_row().map_err(|error| error.at_row(row))?;
    }
    objects.finish(ty)
}

/// Each row as the binary value of a Dynamic.
fn dynamic_values(encoder: &Encoder, source: Incoming<'_>) -> Result<Strings> {
    let column = encoder.column(&Type::DYNAMIC, source)?;
    let mut values = StringsBuilder::new(column.len());
    for row in 0..column.len() {
        binary::write(&Type::DYNAMIC, &column, row, &encoder.session, &mut values.bytes)?;
        values.end_value();
    }
    Ok(values.finish())
}

/// The JSON text of a source whose Arrow fields are only the encoding of its values.
pub(crate) fn json_texts(field: &Field, array: &ArrayRef) -> Result<Strings> {
    let encoder = Encoder::new(zone_of(field).unwrap_or_else(Zone::utc));
    let ty = member_type(&field.clone().with_data_type(array.data_type().clone()))?;
    let nulls = array.logical_nulls();
    let column = encoder.column(&ty, Incoming { mask: nulls.as_ref(), ..Incoming::new(field, array) })?;
    JsonText::new(&encoder.session).column(&ty, &column, None, &mut Budget::unlimited())
}
