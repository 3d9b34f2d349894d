//! Arrays as Python's own values.

use std::collections::HashMap;

use arrowhouse::arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, RecordBatch, StructArray};
use arrowhouse::arrow::compute::cast;
use arrowhouse::arrow::datatypes::{self as types, DataType, Field, TimeUnit};
use arrowhouse::{ErrorKind, frames};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use crate::error::{Failure, Result, failure};

type Values<'py> = Vec<Bound<'py, PyAny>>;

pub fn of_batches<'py>(py: Python<'py>, batches: &[RecordBatch]) -> Result<Bound<'py, PyList>> {
    let (rows, maker) = (PyList::empty(py), Maker { py, values: py.import("arrowhouse._values")? });
    for batch in batches {
        py.check_signals()?;
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns =
            columns.map(|(field, array)| maker.column(field, array).map_err(|error| maker.in_column(field, error)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            rows.append(PyTuple::new(py, columns.iter().map(|column| &column[row]))?)?;
        }
    }
    Ok(rows)
}

pub fn of_column<'py>(py: Python<'py>, field: &Field, chunks: &[&ArrayRef]) -> Result<Bound<'py, PyList>> {
    let (mut values, maker) = (Vec::new(), Maker { py, values: py.import("arrowhouse._values")? });
    for chunk in chunks {
        py.check_signals()?;
        values.extend(maker.column(field, chunk).map_err(|error| maker.in_column(field, error))?);
    }
    Ok(PyList::new(py, values)?)
}

struct Maker<'py> {
    py: Python<'py>,
    /// The module that makes the values of the standard library's classes.
    values: Bound<'py, PyModule>,
}

impl<'py> Maker<'py> {
    fn in_column(&self, field: &Field, error: Failure) -> Failure {
        match error {
            Failure::Python(error) if !error.is_instance_of::<pyo3::exceptions::PyException>(self.py) => error.into(),
            other => failure(ErrorKind::Value, format!("column `{}` has no value in Python: {other}", field.name())),
        }
    }

    /// Only the metadata of `field` counts, so it also serves for the values of a dictionary.
    fn column(&self, field: &Field, array: &ArrayRef) -> Result<Values<'py>> {
        use DataType as D;
        let declared = frames::value_type_name(field).unwrap_or_default();
        let plain = |to: DataType| self.column(field, &cast(array, &to)?);
        let made = |function: &str, to: DataType| {
            self.mapped(
                self.column(&Field::new("", to.clone(), true), &cast(array, &to)?)?,
                &self.values.getattr(function)?,
            )
        };
        match (array.data_type(), declared.as_str()) {
            (D::Null, _) => Ok(vec![self.none(); array.len()]),
            (D::Dictionary(..), _) => {
                let dictionary = array.as_any_dictionary();
                let values = self.column(field, dictionary.values())?;
                let keys = if values.is_empty() { Vec::new() } else { dictionary.normalized_keys() };
                self.each(array, |row| Ok(values[keys[row]].clone()))
            }
            (D::RunEndEncoded(_, values), _) => plain(values.data_type().clone()),
            (D::UInt32, "IPv4") => made("ipv4", D::UInt32),
            (D::FixedSizeBinary(_), "IPv6") => made("ipv6", D::Binary),
            (D::FixedSizeBinary(_), "Int256" | "Int512") => made("signed", D::Binary),
            (D::FixedSizeBinary(_), "UInt256" | "UInt512") => made("unsigned", D::Binary),
            (D::FixedSizeBinary(16), _) if declared == "UUID" || field.extension_type_name() == Some("arrow.uuid") => {
                self.uuids(array)
            }
            (D::Decimal256(..), "Int128" | "UInt128") => made("integer", D::Utf8),
            (D::Decimal32(..) | D::Decimal64(..) | D::Decimal128(..) | D::Decimal256(..), _) => {
                made("decimal", D::Utf8)
            }
            (text, ty) if text.is_string() && ty.starts_with("Decimal(") => made("decimal", D::Utf8),
            (text, _) if text.is_string() && field.extension_type_name() == Some("arrow.json") => {
                let texts = self.column(&Field::new("", D::Utf8View, true), array)?;
                Ok(self.values.call_method1("documents", (texts, frames::decimal_paths(field)))?.extract()?)
            }
            (D::Boolean, _) => self.each(array, |row| Ok(array.as_boolean().value(row))),
            (D::UInt64, _) => self.numbers::<types::UInt64Type>(array),
            (D::Int64, _) => self.numbers::<types::Int64Type>(array),
            (D::Float64, _) => self.numbers::<types::Float64Type>(array),
            (integer, _) if integer.is_integer() => plain(D::Int64),
            (float, _) if float.is_floating() => plain(D::Float64),
            (D::Utf8View, _) => {
                let texts = array.as_string_view();
                self.each(array, |row| Ok(texts.value(row)))
            }
            (D::Utf8 | D::LargeUtf8, _) => plain(D::Utf8View),
            (D::Binary, _) => self.each(array, |row| Ok(PyBytes::new(self.py, array.as_binary::<i32>().value(row)))),
            (D::LargeBinary | D::BinaryView | D::FixedSizeBinary(_), _) => plain(D::Binary),
            (D::Date32, _) => made("date", D::Int32),
            (D::Date64, _) => plain(D::Date32),
            (D::Timestamp(unit, zone), _) => self.ticks(array, "datetimes", *unit, zone.as_deref()),
            (D::Duration(unit), _) => self.ticks(array, "timedeltas", *unit, None),
            (D::Time64(unit), _) => self.ticks(array, "times", *unit, None),
            (D::Time32(_), _) => plain(D::Time64(TimeUnit::Microsecond)),
            (D::Interval(types::IntervalUnit::MonthDayNano), _) => self.each(array, |row| {
                let span = array.as_primitive::<types::IntervalMonthDayNanoType>().value(row);
                Ok(self.values.call_method1("interval", (&declared, span.months, span.days, span.nanoseconds))?)
            }),
            (D::Interval(_), _) => plain(D::Interval(types::IntervalUnit::MonthDayNano)),
            (D::List(item), _) => {
                let (lists, items) = (array.as_list::<i32>(), self.column(item, array.as_list::<i32>().values())?);
                self.each(array, |row| Ok(PyList::new(self.py, &items[range(lists.value_offsets(), row)])?))
            }
            (D::LargeList(item) | D::FixedSizeList(item, _) | D::ListView(item) | D::LargeListView(item), _) => {
                plain(D::List(item.clone()))
            }
            (D::Map(..), _) => self.maps(array),
            // A Point is that tuple, though its fields are called `x` and `y`.
            (D::Struct(_), _) => self.structs(array, declared == "Tuple(Float64, Float64)"),
            (D::Union(fields, _), _) => self.union(fields, array),
            (other, _) => Err(failure(ErrorKind::Unsupported, other)),
        }
    }

    fn none(&self) -> Bound<'py, PyAny> {
        self.py.None().into_bound(self.py)
    }

    fn each<T: IntoPyObject<'py>>(&self, array: &dyn Array, value: impl Fn(usize) -> Result<T>) -> Result<Values<'py>> {
        let nulls = array.nulls();
        let value = |row| match nulls.is_some_and(|nulls| nulls.is_null(row)) {
            true => Ok(self.none()),
            false => Ok(value(row)?.into_bound_py_any(self.py)?),
        };
        (0..array.len()).map(value).collect()
    }

    fn mapped(&self, values: Values<'py>, function: &Bound<'py, PyAny>) -> Result<Values<'py>> {
        values.into_iter().map(|value| Ok(if value.is_none() { value } else { function.call1((value,))? })).collect()
    }

    fn numbers<T: ArrowPrimitiveType<Native: IntoPyObject<'py>>>(&self, array: &ArrayRef) -> Result<Values<'py>> {
        let numbers = array.as_primitive::<T>();
        self.each(array, |row| Ok(numbers.value(row)))
    }

    /// As `UUID.__setstate__` does, which spares the checks of its constructor.
    fn uuids(&self, array: &ArrayRef) -> Result<Values<'py>> {
        let (class, new, set, safety): (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>) =
            self.values.getattr("UUID_PARTS")?.extract()?;
        self.each(array, |row| {
            let bytes = array.as_fixed_size_binary().value(row).try_into().unwrap_or_default();
            let uuid = new.call1((&class,))?;
            set.call1((&uuid, intern!(self.py, "int"), u128::from_be_bytes(bytes)))?;
            set.call1((&uuid, intern!(self.py, "is_safe"), &safety))?;
            Ok(uuid)
        })
    }

    /// `factory` makes the function from a count of `unit` to a value.
    fn ticks(&self, array: &ArrayRef, factory: &str, unit: TimeUnit, zone: Option<&str>) -> Result<Values<'py>> {
        let nanoseconds = match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        };
        let function = match zone {
            Some(zone) => self.values.call_method1(factory, (nanoseconds, zone))?,
            None => self.values.call_method1(factory, (nanoseconds,))?,
        };
        self.mapped(self.numbers::<types::Int64Type>(&cast(array, &DataType::Int64)?)?, &function)
    }

    fn children(&self, structs: &StructArray) -> Result<Vec<Values<'py>>> {
        let (fields, columns) = structs.flatten();
        fields.iter().zip(&columns).map(|(field, column)| self.column(field, column)).collect()
    }

    /// A dict if the elements have names, and else a tuple.
    fn structs(&self, array: &ArrayRef, is_unnamed: bool) -> Result<Values<'py>> {
        let (structs, names) = (array.as_struct(), array.as_struct().column_names());
        let is_tuple = is_unnamed || names.iter().zip(1..).all(|(name, number): (_, u32)| *name == number.to_string());
        let mut children = self.children(structs)?;
        // JSON is one dict of all its paths, which goes back in as it is.
        let other_paths = children.pop_if(|_| frames::is_json_struct(array.data_type()));
        self.each(array, |row| match is_tuple {
            true => Ok(PyTuple::new(self.py, children.iter().map(|child| &child[row]))?.into_any()),
            false => {
                let named = PyDict::new(self.py);
                names.iter().zip(&children).try_for_each(|(name, child)| named.set_item(name, &child[row]))?;
                other_paths.iter().try_for_each(|paths| named.call_method1("update", (&paths[row],)).map(drop))?;
                Ok(named.into_any())
            }
        })
    }

    /// A dict, or a list of pairs where a dict would lose a repeated key or cannot hash one.
    fn maps(&self, array: &ArrayRef) -> Result<Values<'py>> {
        let (maps, children) = (array.as_map(), self.children(array.as_map().entries())?);
        self.each(array, |row| {
            let (dict, entries) = (PyDict::new(self.py), range(maps.value_offsets(), row));
            let pairs = entries.map(|at| (&children[0][at], &children[1][at]));
            match pairs.clone().all(|(key, value)| dict.set_item(key, value).is_ok()) && dict.len() == pairs.len() {
                true => Ok(dict.into_any()),
                false => Ok(PyList::new(self.py, pairs)?.into_any()),
            }
        })
    }

    fn union(&self, fields: &types::UnionFields, array: &ArrayRef) -> Result<Values<'py>> {
        let union = array.as_union();
        let child = |(id, field): (i8, &types::FieldRef)| match frames::is_other_child(field) {
            true => Ok((id, self.others(union.child(id).as_struct())?)),
            false => Ok((id, self.column(field, union.child(id))?)),
        };
        let children = fields.iter().map(child).collect::<Result<HashMap<_, _>>>()?;
        self.each(array, |row| Ok(children[&union.type_id(row)][union.value_offset(row)].clone()))
    }

    /// The values of a Dynamic that have no child of their own.
    fn others(&self, others: &StructArray) -> Result<Values<'py>> {
        let (names, bytes) = (others.column(0).as_string::<i32>(), others.column(2).as_binary::<i32>());
        self.each(others, |row| {
            let (field, value) = frames::dynamic_value(names.value(row), bytes.value(row))?;
            Ok(self.column(&field, &value)?.swap_remove(0))
        })
    }
}

fn range(offsets: &[i32], row: usize) -> std::ops::Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}
