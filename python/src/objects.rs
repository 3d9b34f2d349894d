//! Python's objects as the library's values. Only an unusual class costs a call of Python code.

use arrowhouse::frames::{Value, Values};
use pyo3::exceptions::{PyException, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

/// A list that holds itself would have no end.
const MOST_DEPTH: usize = 32;
/// `date(1970, 1, 1).toordinal()`
const FIRST_ORDINAL: i32 = 719_163;

type Object<'py> = Bound<'py, PyAny>;

pub struct Reader<'py> {
    helpers: Bound<'py, PyModule>,
    date: Object<'py>,
    datetime: Object<'py>,
    timedelta: Object<'py>,
    time: Object<'py>,
    decimal: Object<'py>,
    uuid: Object<'py>,
    ipv4: Object<'py>,
    ipv6: Object<'py>,
    time_text: Object<'py>,
    /// Without a zone, and in UTC.
    epochs: (Object<'py>, Object<'py>),
    /// There is none unless NumPy has been imported.
    ndarray: Option<Object<'py>>,
}

impl<'py> Reader<'py> {
    pub fn new(py: Python<'py>) -> PyResult<Self> {
        let helpers = py.import("arrowhouse._values")?;
        let (date, datetime, timedelta, time, decimal, uuid, ipv4, ipv6, time_text, epochs, ndarray) =
            helpers.call_method0("classes")?.extract()?;
        Ok(Self { helpers, date, datetime, timedelta, time, decimal, uuid, ipv4, ipv6, time_text, epochs, ndarray })
    }

    pub fn column(&self, objects: &Object<'py>) -> PyResult<Values> {
        let mut values = Values::default();
        for (row, object) in objects.try_iter()?.enumerate() {
            if row.is_multiple_of(1 << 12) {
                objects.py().check_signals()?;
            }
            self.push(&object?, &mut values)?;
        }
        Ok(values)
    }

    /// An object that cannot be read is an error only once a column needs it.
    pub fn push(&self, object: &Object<'py>, values: &mut Values) -> PyResult<()> {
        let (py, rows) = (object.py(), values.cells.len());
        let value = match self.value(object, values, 0) {
            Err(error) if error.is_instance_of::<PyException>(py) => {
                values.cells.truncate(rows);
                let words = match error.is_instance_of::<PyTypeError>(py) {
                    true => error.value(py).to_string(),
                    false => format!("this {} ({})", object.get_type().name()?, error.value(py)),
                };
                Value::Unknown(values.keep_text(&words))
            }
            value => value?,
        };
        values.cells.push(value);
        Ok(())
    }

    fn value(&self, object: &Object<'py>, values: &mut Values, depth: usize) -> PyResult<Value> {
        if object.is_none() {
            return Ok(Value::Null);
        }
        if object.is_exact_instance_of::<PyInt>() {
            let narrow = object.extract().map(Value::Int).or_else(|_| object.extract().map(Value::UInt));
            return narrow.or_else(|_| Ok(Value::Whole(values.keep_text(object.str()?.to_str()?))));
        }
        if let Ok(float) = object.cast_exact::<PyFloat>() {
            return Ok(Value::Float(float.value()));
        }
        if let Ok(text) = object.cast::<PyString>() {
            let keep = if object.get_type().is(&self.time_text) { Values::keep_time_text } else { Values::keep_text };
            return Ok(Value::Text(keep(values, text.to_str()?)));
        }
        if let Ok(flag) = object.cast_exact::<PyBool>() {
            return Ok(Value::Bool(flag.is_true()));
        }
        if let Ok(bytes) = object.cast::<PyBytes>() {
            return Ok(Value::Bytes(values.keep_bytes(bytes.as_bytes())));
        }
        if depth > MOST_DEPTH {
            return Err(PyValueError::new_err(format!("it is nested more than {MOST_DEPTH} deep")));
        }
        let start = values.cells.len();
        let mut item = |item: Object<'py>| self.value(&item, values, depth + 1).map(|value| values.cells.push(value));
        if let Ok(list) = object.cast::<PyList>() {
            list.iter().try_for_each(item)?;
            return Ok(Value::List(values.keep_items(start)));
        }
        if let Ok(tuple) = object.cast::<PyTuple>() {
            tuple.iter().try_for_each(item)?;
            let items = values.keep_items(start);
            if !tuple.is_exact_instance_of::<PyTuple>()
                && let Some(fields) = tuple.getattr_opt(intern!(object.py(), "_fields"))?
            {
                values.name_items(items, &fields.extract::<Vec<String>>()?);
            }
            return Ok(Value::Tuple(items));
        }
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            dict.iter().try_for_each(|(key, value)| item(key).and_then(|()| item(value)))?;
            return Ok(Value::Map(values.keep_items(start)));
        }
        self.instance(object, values, depth)
    }

    fn instance(&self, object: &Object<'py>, values: &mut Values, depth: usize) -> PyResult<Value> {
        let (py, class) = (object.py(), object.get_type());
        Ok(match class {
            _ if class.is(&self.datetime) => self.moment(object, 0)?,
            _ if class.is(&self.date) => {
                Value::Date(object.call_method0(intern!(py, "toordinal"))?.extract::<i32>()? - FIRST_ORDINAL)
            }
            _ if class.is(&self.timedelta) => span(object, 0)?,
            _ if class.is(&self.time) => time_of_day(object)?,
            _ if class.is(&self.decimal) => match object.str()?.to_str()? {
                word if word.contains(['N', 'I']) => Value::Float(object.extract()?),
                digits => Value::Decimal(values.keep_text(digits)),
            },
            _ if class.is(&self.uuid) => {
                Value::Uuid(object.getattr(intern!(py, "int"))?.extract::<u128>()?.to_be_bytes())
            }
            _ if class.is(&self.ipv4) => Value::Ipv4(object.getattr(intern!(py, "_ip"))?.extract()?),
            _ if class.is(&self.ipv6) && !object.getattr(intern!(py, "_scope_id"))?.is_none() => {
                return Err(PyValueError::new_err("it has a scope"));
            }
            _ if class.is(&self.ipv6) => {
                Value::Ipv6(object.getattr(intern!(py, "_ip"))?.extract::<u128>()?.to_be_bytes())
            }
            _ => match self.ndarray.as_ref().filter(|ndarray| class.is(ndarray)).map(|_| floats(object, values)) {
                Some(Ok(Some(list))) => list,
                Some(Err(error)) => return Err(error),
                _ => self.unusual(object, values, depth)?,
            },
        })
    }

    /// `_values.py` finds a value of a usual class, and the digits that this has no room for.
    fn unusual(&self, object: &Object<'py>, values: &mut Values, depth: usize) -> PyResult<Value> {
        let (kind, usual, nanoseconds): (String, Object<'py>, u32) =
            self.helpers.call_method1(intern!(object.py(), "usual"), (object,))?.extract()?;
        match &*kind {
            "float32" => Ok(Value::Single(usual.extract()?)),
            "datetime" => self.moment(&usual, nanoseconds),
            "timedelta" => span(&usual, nanoseconds),
            "plain" => self.value(&usual, values, depth + 1),
            _ => Err(PyTypeError::new_err(format!("an object of class {}", object.get_type().name()?))),
        }
    }

    fn moment(&self, datetime: &Object<'py>, nanoseconds: u32) -> PyResult<Value> {
        let py = datetime.py();
        let ahead = datetime.call_method0(intern!(py, "utcoffset"))?;
        let (offset, epoch) = match ahead.is_none() {
            true => (None, &self.epochs.0),
            false => (Some(ahead.call_method0(intern!(py, "total_seconds"))?.extract::<f64>()? as i32), &self.epochs.1),
        };
        let (seconds, coarse) = length(&datetime.sub(epoch)?)?;
        Ok(Value::Time { seconds, nanoseconds: coarse + nanoseconds, offset })
    }
}

/// The seconds and nanoseconds of a timedelta.
fn length(timedelta: &Object<'_>) -> PyResult<(i64, u32)> {
    let py = timedelta.py();
    let part = |name| timedelta.getattr(name)?.extract::<i64>();
    let seconds = part(intern!(py, "days"))? * 86_400 + part(intern!(py, "seconds"))?;
    Ok((seconds, part(intern!(py, "microseconds"))? as u32 * 1000))
}

fn span(timedelta: &Object<'_>, nanoseconds: u32) -> PyResult<Value> {
    length(timedelta).map(|(seconds, coarse)| Value::Span { seconds, nanoseconds: coarse + nanoseconds })
}

fn time_of_day(time: &Object<'_>) -> PyResult<Value> {
    let py = time.py();
    if !time.getattr(intern!(py, "tzinfo"))?.is_none() {
        return Err(PyValueError::new_err("it has a zone"));
    }
    let part = |name| time.getattr(name)?.extract::<u32>();
    let seconds = (part(intern!(py, "hour"))? * 60 + part(intern!(py, "minute"))?) * 60 + part(intern!(py, "second"))?;
    Ok(Value::Span { seconds: seconds.into(), nanoseconds: part(intern!(py, "microsecond"))? * 1000 })
}

/// A NumPy array as a list, if it is a vector of floats.
fn floats(array: &Object<'_>, values: &mut Values) -> PyResult<Option<Value>> {
    let (py, start) = (array.py(), values.cells.len());
    let dtype = array.getattr(intern!(py, "dtype"))?.getattr(intern!(py, "str"))?;
    let dtype = dtype.extract::<&str>()?;
    if !matches!(dtype, "<f4" | "<f8") || array.getattr(intern!(py, "ndim"))?.extract::<usize>()? != 1 {
        return Ok(None);
    }
    let bytes = array.call_method0(intern!(py, "tobytes"))?;
    let bytes = bytes.extract::<&[u8]>()?;
    match dtype {
        "<f4" => values.cells.extend(bytes.as_chunks().0.iter().map(|it| Value::Single(f32::from_le_bytes(*it)))),
        _ => values.cells.extend(bytes.as_chunks().0.iter().map(|it| Value::Float(f64::from_le_bytes(*it)))),
    }
    Ok(Some(Value::List(values.keep_items(start))))
}
