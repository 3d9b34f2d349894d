//! NumPy's numbers and times, as their bytes. That needs neither pyarrow nor NumPy's C interface.

use std::sync::Arc;

use arrowhouse::arrow::array::{Array, ArrayData, ArrayRef, AsArray, FixedSizeListArray, make_array};
use arrowhouse::arrow::buffer::{Buffer, NullBuffer};
use arrowhouse::arrow::compute::cast;
use arrowhouse::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use arrowhouse::frames;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyByteArray;

use crate::error::{Result, usage};

/// Each dtype with its Arrow type, and the Arrow type that has its bytes.
fn dtypes() -> impl Iterator<Item = (String, DataType, DataType)> {
    use DataType::*;
    let numbers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64];
    let numbers = numbers.into_iter().map(|number| (number.to_string().to_lowercase(), number.clone(), number));
    let units = [
        ("s", TimeUnit::Second),
        ("ms", TimeUnit::Millisecond),
        ("us", TimeUnit::Microsecond),
        ("ns", TimeUnit::Nanosecond),
    ];
    let times = units.into_iter().flat_map(|(name, unit)| {
        [
            (format!("datetime64[{name}]"), Timestamp(unit, None), Int64),
            (format!("timedelta64[{name}]"), Duration(unit), Int64),
        ]
    });
    numbers.chain(times).chain([("bool".into(), Boolean, UInt8), ("datetime64[D]".into(), Date32, Int64)])
}

/// The dtype, the bytes, a byte for each value that says whether it is missing, and the shape of a vector or a matrix.
#[derive(FromPyObject)]
pub struct Numbers(String, PyBackedBytes, Option<PyBackedBytes>, Vec<usize>);

impl Numbers {
    pub fn array(self) -> Result<(FieldRef, ArrayRef)> {
        let Self(dtype, bytes, missing, shape) = self;
        let (_, own, stored) = dtypes().find(|(name, ..)| *name == dtype).ok_or_else(|| usage("no such dtype"))?;
        let nulls = missing.map(|flags| flags.iter().map(|flag| *flag == 0).collect::<NullBuffer>());
        let data = ArrayData::builder(stored).len(shape.iter().product()).add_buffer(Buffer::from(&*bytes));
        let options = arrowhouse::arrow::compute::CastOptions { safe: false, ..Default::default() };
        let mut array = make_array(data.nulls(nulls).build()?);
        if own == DataType::Date32 {
            array = arrowhouse::arrow::compute::cast_with_options(&array, &DataType::Int32, &options)?;
        }
        array = cast(&array, &own)?;
        if let [rows, width] = shape[..] {
            let (item, width) = (Field::new_list_field(own, array.null_count() > 0), width.try_into());
            let width = width.map_err(|_| usage("the matrix is too wide"))?;
            array = Arc::new(FixedSizeListArray::try_new_with_length(item.into(), width, array, None, rows)?);
        }
        Ok((Field::new("", array.data_type().clone(), true).into(), array))
    }
}

/// The dtype, the bytes and the shape of a column, if NumPy holds it exactly.
pub type Packed<'py> = (String, Bound<'py, PyByteArray>, Vec<usize>);

pub fn packed<'py>(py: Python<'py>, field: &Field, chunks: &[&ArrayRef]) -> Result<Option<Packed<'py>>> {
    let mut shape = vec![chunks.iter().map(|chunk| chunk.len()).sum()];
    let (mut field, mut leaves) = (field, Vec::from_iter(chunks.iter().map(|chunk| Arc::clone(chunk))));
    while let DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) = field.data_type() {
        let mut width = None;
        for leaf in &mut leaves {
            let lists = cast(leaf, &DataType::LargeList(item.clone()))?;
            let (lists, offsets) = (lists.as_list::<i64>(), lists.as_list::<i64>().offsets());
            if lists.null_count() > 0 || offsets.lengths().any(|len| *width.get_or_insert(len) != len) {
                return Ok(None);
            }
            *leaf = lists.values().slice(offsets[0] as usize, offsets.lengths().sum());
        }
        shape.push(width.unwrap_or(0));
        field = item;
    }
    let own = match field.data_type() {
        DataType::Dictionary(_, values) => (**values).clone(),
        other => other.clone(),
    };
    // A datetime64 has no zone, so elsewhere it would be another time when it is inserted.
    let plain = match &own {
        DataType::Timestamp(unit, Some(zone)) if matches!(&**zone, "UTC" | "Etc/UTC") => {
            DataType::Timestamp(*unit, None)
        }
        other => other.clone(),
    };
    let is_address = frames::value_type_name(field).is_some_and(|name| name == "IPv4");
    let has_null = leaves.iter().any(|leaf| leaf.logical_null_count() > 0);
    let Some((dtype, _, stored)) = dtypes().find(|(_, known, _)| *known == plain && !is_address && !has_null) else {
        return Ok(None);
    };
    let width = stored.primitive_width().unwrap_or(1);
    let leaves =
        leaves.iter().map(|leaf| Ok(cast(&cast(leaf, &own)?, &stored)?.to_data())).collect::<Result<Vec<_>>>()?;
    let bytes = PyByteArray::new_with(py, shape.iter().product::<usize>() * width, |mut rest| {
        for leaf in &leaves {
            let (head, tail) = rest.split_at_mut(leaf.len() * width);
            head.copy_from_slice(&leaf.buffers()[0][leaf.offset() * width..][..head.len()]);
            rest = tail;
        }
        Ok(())
    })?;
    Ok(Some((dtype, bytes, shape)))
}
