//! JSON as a Struct: a field for each path that has a type, and last a Map of the other paths.

use arrow::datatypes::{DataType, Field, FieldRef};

use super::infer::list_element;
use crate::types::{Element, JsonType, Type};

/// The name of the Map. It gets an underscore at its end for as long as a path has the same name.
const OTHER_PATHS: &str = "other_paths";

/// The Tuple that stands for a JSON type. The paths that were `asked` for follow the declared ones.
pub(super) fn layout(json: &JsonType, asked: &[(String, Type)]) -> Type {
    let asked = undeclared(json, asked).map(|(path, ty)| (path.clone(), Type::Nullable(Box::new(ty.clone()))));
    let mut fields: Vec<_> = json.typed_paths.iter().cloned().chain(asked).collect();
    let mut name = OTHER_PATHS.to_owned();
    while fields.iter().any(|(path, _)| *path == name) {
        name.push('_');
    }
    fields.push((name, Type::map(Type::String, Type::DYNAMIC)));
    Type::Tuple(fields.into_iter().map(|(name, ty)| Element { name: Some(name), ty }).collect())
}

pub(super) fn undeclared<'a>(json: &JsonType, asked: &'a [(String, Type)]) -> impl Iterator<Item = &'a (String, Type)> {
    asked.iter().filter(|(path, _)| json.typed_path(path.as_bytes()).is_none())
}

/// The fields of the typed paths, if this is such a Struct. It goes by shape, since frames and DataFusion drop metadata.
pub(crate) fn typed_fields(data_type: &DataType) -> Option<&[FieldRef]> {
    let DataType::Struct(fields) = data_type else { return None };
    fields.split_last().filter(|(last, _)| is_other_paths(last)).map(|(_, typed)| typed)
}

/// Whether a cast by the names of fields would drop a typed path of JSON, or make one up.
#[cfg(feature = "store")]
pub(crate) fn have_other_paths(from: &DataType, to: &DataType) -> bool {
    let (own, wanted) = (super::reshape::children(from), super::reshape::children(to));
    let mut pairs = own.iter().zip(&wanted);
    let are_objects = typed_fields(from).is_some() && typed_fields(to).is_some();
    are_objects && (own.len() != wanted.len() || pairs.clone().any(|(own, wanted)| own.name() != wanted.name()))
        || pairs.any(|(own, wanted)| have_other_paths(own.data_type(), wanted.data_type()))
}

/// Polars makes a list of pairs of a Map.
pub(super) fn is_other_paths(field: &Field) -> bool {
    let entry = match field.data_type() {
        DataType::Map(entry, _) => Some(&**entry),
        other => list_element(other),
    };
    field.name().trim_end_matches('_') == OTHER_PATHS
        && matches!(entry.map(Field::data_type), Some(DataType::Struct(pair)) if pair.len() == 2)
}
