//! The paths of a JSON column, as the parts of [its Struct](crate::convert::json_struct).

use arrow::buffer::NullBuffer;

use super::Decoder;
use crate::Result;
use crate::bytes::Put;
use crate::convert::json_struct::undeclared;
use crate::io::vector;
use crate::native::column::{Column, DEFAULT_ROW, Dynamic, Json, Offsets, Strings, StringsBuilder, mismatch};
use crate::types::{JsonType, Type};
use crate::value::binary::{self, NULL_DYNAMIC};
use crate::value::gather::gather;
use crate::value::json_parse::{JsonRules, Parser};

/// A path that the caller asked for. Its field takes the values of just this type, and the Map takes any others.
struct Asked<'a> {
    path: &'a [u8],
    ty: &'a Type,
    /// What a Dynamic value of that type begins with.
    tag: Vec<u8>,
    /// The column of its path, and the member that has all such values.
    member: Option<(usize, usize)>,
    /// Otherwise each row that has one, with its value.
    loose: Vec<(usize, Vec<u8>)>,
}

/// A column for each field. The declared paths stay where they are, and so does an asked one that every row has.
pub(super) fn parts(decoder: &mut Decoder<'_>, ty: &Type, json: &JsonType, column: &Column) -> Result<Vec<Column>> {
    let column = match column {
        Column::Json(column) => column,
        Column::Strings(texts) => {
            let parsed = parsed(decoder, ty, texts)?;
            return parts(decoder, ty, json, &parsed);
        }
        _ => return Err(mismatch(ty)),
    };
    let mut asked = Vec::new();
    for (path, ty) in undeclared(json, decoder.json_paths) {
        let own = column.dynamic_paths.iter().position(|own| own == path.as_bytes());
        let member = own.and_then(|at| Some((at, only_member(&column.dynamic[at], ty)?)));
        let mut tag = Vec::new();
        ty.write_binary(&mut tag)?;
        asked.push(Asked { path: path.as_bytes(), ty, tag, member, loose: Vec::new() });
    }
    let others = other_paths(decoder, column, &mut asked)?;
    let mut parts = column.typed.clone();
    for asked in &asked {
        parts.push(asked_path(decoder, column, asked)?);
    }
    parts.push(others);
    Ok(parts)
}

/// For a server or a file that gives JSON as text.
fn parsed(decoder: &mut Decoder<'_>, ty: &Type, texts: &Strings) -> Result<Column> {
    let rules = JsonRules { escapes_dots: decoder.json.escaped_dots, ..JsonRules::default() };
    let (parser, mut values) = (Parser::new(decoder.json.session, rules), StringsBuilder::new(texts.offsets.len()));
    for text in texts.iter() {
        if !text.is_empty() {
            parser.parse(ty, text, &mut values.bytes)?;
        }
        values.end_value();
    }
    gather(ty, &values.finish().iter().collect::<Vec<_>>(), decoder.budget)
}

/// The member of this type, unless the shared variant could have more such values.
fn only_member(dynamic: &Dynamic, ty: &Type) -> Option<usize> {
    let mut members = dynamic.types.iter().zip(&dynamic.variant.members);
    let shares = members.any(|(ty, member)| ty.is_none() && member.len() > 0);
    dynamic.types.iter().position(|own| own.as_ref() == Some(ty)).filter(|_| !shares)
}

fn asked_path(decoder: &mut Decoder<'_>, json: &Json, asked: &Asked<'_>) -> Result<Column> {
    let rows = json.shared_ends.len();
    let (values, picks) = match asked.member {
        Some((path, member)) => {
            let variant = &json.dynamic[path].variant;
            let values = variant.members[member].clone();
            if values.len() == rows {
                return Ok(Column::Nullable(NullBuffer::new_valid(rows), Box::new(values)));
            }
            let places = variant.members_of_rows.iter().zip(&variant.positions);
            (values, places.map(|(own, at)| if usize::from(*own) == member { *at } else { DEFAULT_ROW }).collect())
        }
        None => {
            let mut picks = vec![DEFAULT_ROW; decoder.budget.charge(rows, 4)? / 4];
            asked.loose.iter().zip(0..).for_each(|((row, _), at)| picks[*row] = at);
            let values: Vec<_> = asked.loose.iter().map(|(_, value)| value.as_slice()).collect();
            (gather(asked.ty, &values, decoder.budget)?, picks)
        }
    };
    let is_present = vector::map(&picks, |pick: i32| u8::from(pick != DEFAULT_ROW));
    let nulls = NullBuffer::new(vector::pack_bits(&is_present, true));
    Ok(Column::Nullable(nulls, Box::new(values.take(&picks, decoder.budget)?)))
}

/// The Map, sorted by path in each row. It hands the values that were asked for to `asked`.
fn other_paths(decoder: &mut Decoder<'_>, json: &Json, asked: &mut [Asked<'_>]) -> Result<Column> {
    let mut own = Vec::new();
    for (at, (path, dynamic)) in json.dynamic_paths.iter().zip(&json.dynamic).enumerate() {
        let taken = asked.iter().find_map(|asked| asked.member.filter(|(own, _)| *own == at)).map(|(_, member)| member);
        let mut members = dynamic.variant.members.iter().enumerate();
        if members.any(|(member, values)| values.len() > 0 && Some(member) != taken) {
            own.push((path.as_slice(), dynamic, taken));
        }
    }
    let (mut bytes, mut entries) = (Vec::new(), Vec::new());
    let ends = if own.is_empty() && json.shared_ends.total() == 0 {
        json.shared_ends.clone()
    } else {
        let mut lengths = Vec::new();
        for row in 0..json.shared_ends.len() {
            let first = entries.len();
            let mut keep = |path, start: usize, bytes: &mut Vec<u8>| {
                let value = &bytes[start..];
                decoder.budget.charge(value.len() + <[u8]>::len(path) + 64, 1)?;
                binary::check(&Type::DYNAMIC, value, decoder.json.depth)?;
                match asked.iter_mut().find(|asked| asked.path == path && value.starts_with(&asked.tag)) {
                    Some(asked) => asked.loose.push((row, value[asked.tag.len()..].to_vec())),
                    None if value == [NULL_DYNAMIC] => {}
                    None => entries.push((path, start..bytes.len())),
                }
                Ok::<_, crate::Error>(())
            };
            for (path, dynamic, taken) in &own {
                if dynamic.variant.locate(row).is_some_and(|(member, _)| Some(member) != *taken) {
                    let start = bytes.len();
                    binary::write_dynamic(dynamic, row, decoder.json.session, &mut bytes)?;
                    keep(*path, start, &mut bytes)?;
                }
            }
            for at in json.shared_ends.range(row) {
                let start = bytes.len();
                bytes.put(json.shared_values.value(at));
                keep(json.shared_paths.value(at), start, &mut bytes)?;
            }
            entries[first..].sort_by_key(|(path, _)| *path);
            lengths.push(entries.len() - first);
        }
        Offsets::from_lengths(lengths.into_iter())
    };
    let paths = Column::Strings(Strings::gather(entries.iter().map(|(path, _)| *path)));
    let values: Vec<_> = entries.into_iter().map(|(_, range)| &bytes[range]).collect();
    Ok(Column::Array(ends, Box::new(Column::Tuple(vec![paths, gather(&Type::DYNAMIC, &values, decoder.budget)?]))))
}
