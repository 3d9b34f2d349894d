//! The parts of an insert's input. Python makes each on its own thread, and hands it to the running insert.

use std::collections::HashMap;
use std::sync::Mutex;

use arrowhouse::ErrorKind;
use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::compute::concat_batches;
use arrowhouse::frames::{self, Content, Naming, Piece, PieceColumn, Value, Values};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PyString, PyTuple};
use tokio::sync::mpsc;

use crate::capsule::{self, Batches};
use crate::error::{Failure, Result, failure, usage};
use crate::numpy::Numbers;
use crate::objects::Reader;
use crate::task::{Task, lock};

/// A part of rows ends at either of these, so that one is sent while the next is read.
const MOST_ROWS: usize = 1 << 16;
const MOST_BYTES: usize = 32 << 20;
/// Rows whose keys are data would otherwise take memory by the square of their number.
const MOST_LATER_KEYS: usize = 2000;
/// How many rows pass between looks at their size and at signals.
const STRIDE: usize = 64;

type Pieces = BoxStream<'static, Result<Piece>>;

#[pyclass(frozen, module = "arrowhouse._native")]
pub struct Part {
    pieces: Mutex<Option<Pieces>>,
    /// 0 for a stream.
    #[pyo3(get)]
    rows: usize,
}

impl Part {
    fn new(rows: usize, pieces: Pieces) -> Self {
        Self { pieces: Mutex::new(Some(pieces)), rows }
    }

    pub fn take(&self) -> Result<Pieces> {
        lock(&self.pieces).take().ok_or_else(|| usage("this part has been sent"))
    }
}

#[pymethods]
impl Part {
    /// The next of `rows`, or with `is_whole` all of them. `first_row` is the number of those before.
    #[staticmethod]
    fn of_rows(rows: Bound<'_, PyIterator>, first_row: usize, is_whole: bool) -> Result<Self> {
        let mut table = Table {
            reader: Reader::new(rows.py())?,
            keys: Vec::new(),
            positions: HashMap::new(),
            columns: Vec::new(),
            later_keys: 0,
            naming: None,
            rows: 0,
        };
        for row in rows {
            let row = row?;
            table.push(&row).map_err(|error| error.at_row(first_row + table.rows))?;
            if table.rows.is_multiple_of(STRIDE) {
                row.py().check_signals()?;
                if !is_whole && (table.rows >= MOST_ROWS || table.size() >= MOST_BYTES) {
                    break;
                }
            }
        }
        let Table { columns, naming, rows, .. } = table;
        let column = |(name, values)| PieceColumn { name, content: Content::Values(values), nan_is_null: false };
        let piece = naming.map(|naming| Ok(Piece { rows, naming, columns: columns.into_iter().map(column).collect() }));
        Ok(Self::new(rows, stream::iter(piece).boxed()))
    }

    /// The columns of a stream, and `others` at their positions among all. Each of those is a list or NumPy's numbers.
    #[staticmethod]
    fn of_columns<'py>(
        py: Python<'py>,
        stream: Option<Bound<'py, PyAny>>,
        others: Vec<(usize, String, Bound<'py, PyAny>)>,
        nan_is_null: Vec<String>,
        has_names: bool,
    ) -> Result<Self> {
        let column =
            move |name: String, content| PieceColumn { nan_is_null: nan_is_null.contains(&name), name, content };
        let source = stream.as_ref().map(capsule::import).transpose()?;
        let (mut held, mut rows) = (Vec::new(), None);
        let reader = if others.is_empty() { None } else { Some(Reader::new(py)?) };
        for ((at, name, data), reader) in others.into_iter().zip(reader.iter().cycle()) {
            let (len, content) = match data.is_instance_of::<PyList>() {
                true => reader.column(&data).map(|values| (values.cells.len(), Content::Values(values)))?,
                false => data
                    .extract::<Numbers>()?
                    .array()
                    .map(|(field, array)| (array.len(), Content::Array(field, array)))?,
            };
            if *rows.get_or_insert(len) != len {
                return Err(usage(format!(
                    "column `{name}` has {len} rows, and the others have {}",
                    rows.unwrap_or(0)
                )));
            }
            held.push((at, column(name, content)));
        }
        let naming = if has_names { Naming::Frame } else { Naming::Position };
        let piece = move |batch: RecordBatch| {
            let arrays = batch.schema_ref().fields().iter().zip(batch.columns());
            let columns =
                arrays.map(|(field, array)| column(field.name().clone(), Content::Array(field.clone(), array.clone())));
            Piece { rows: batch.num_rows(), naming, columns: columns.collect() }
        };
        let Some(rows) = rows else {
            let source = source.ok_or_else(|| usage("the input has no columns"))?;
            return Ok(Self::new(0, source.never_empty().map_ok(piece).boxed()));
        };
        let whole = async move {
            let mut columns = Vec::new();
            if let Some(source) = source {
                let Batches { schema, batches } = source.collect().await?;
                let arrays = piece(concat_batches(&schema, &batches)?);
                columns = if arrays.rows == rows {
                    arrays.columns
                } else {
                    return Err(usage("the columns differ in length"));
                };
            }
            held.into_iter().for_each(|(at, column)| columns.insert(at.min(columns.len()), column));
            Ok(Piece { rows, naming, columns })
        };
        Ok(Self::new(rows, stream::once(whole).boxed()))
    }
}

/// A column of objects in the Arrow type that a new table would give it.
#[pyfunction]
pub fn inferred(name: &str, objects: Bound<'_, PyAny>, nan_is_null: bool, reader: &str) -> Result<Batches> {
    let mut values = Reader::new(objects.py())?.column(&objects)?;
    if nan_is_null {
        values.nan_to_null();
    }
    let batch = frames::inferred(name, &values)?;
    let adapter = frames::Adapter::new(batch.schema(), crate::stream::audience(reader)?);
    Ok(Batches::new(adapter.schema(), vec![adapter.adapt(&batch)?]))
}

/// Rows, taken apart into columns.
struct Table<'py> {
    reader: Reader<'py>,
    columns: Vec<(String, Values)>,
    /// The key of each column. Most rows have these very objects, in this order.
    keys: Vec<Bound<'py, PyAny>>,
    positions: HashMap<String, usize>,
    later_keys: usize,
    naming: Option<Naming>,
    rows: usize,
}

impl<'py> Table<'py> {
    fn size(&self) -> usize {
        self.columns.iter().map(|(_, values)| values.size()).sum()
    }

    fn push(&mut self, row: &Bound<'py, PyAny>) -> Result<()> {
        if let Ok(tuple) = row.cast_exact::<PyTuple>() {
            self.push_values(tuple.iter())
        } else if let Ok(dict) = row.cast_exact::<PyDict>() {
            self.push_entries(dict)
        } else if let Ok(list) = row.cast_exact::<PyList>() {
            self.push_values(list.iter())
        } else {
            match row.py().import("arrowhouse._values")?.call_method1("row", (row,))? {
                none if none.is_none() => {
                    Err(misfit(format_args!("is a {}, and no tuple or dict", row.get_type().name()?)))
                }
                usual => self.push(&usual),
            }
        }
    }

    fn keep_to(&mut self, naming: Naming) -> Result<()> {
        match *self.naming.get_or_insert(naming) == naming {
            true => Ok(()),
            false => Err(misfit("is unlike the first: either all rows have names, or none")),
        }
    }

    fn push_values(&mut self, objects: impl ExactSizeIterator<Item = Bound<'py, PyAny>>) -> Result<()> {
        self.keep_to(Naming::Position)?;
        if self.rows == 0 {
            self.columns.resize_with(objects.len(), Default::default);
        }
        if objects.len() != self.columns.len() {
            return Err(misfit(format_args!(
                "has {} values, and the one before {}",
                objects.len(),
                self.columns.len()
            )));
        }
        objects.zip(&mut self.columns).try_for_each(|(object, (_, values))| self.reader.push(&object, values))?;
        self.end_row();
        Ok(())
    }

    fn push_entries(&mut self, row: &Bound<'py, PyDict>) -> Result<()> {
        self.keep_to(Naming::Keys)?;
        for (at, (key, object)) in row.iter().enumerate() {
            let at = if self.keys.get(at).is_some_and(|known| known.is(&key)) { at } else { self.position(key)? };
            self.reader.push(&object, &mut self.columns[at].1)?;
        }
        self.end_row();
        Ok(())
    }

    fn end_row(&mut self) {
        self.rows += 1;
        self.columns.iter_mut().for_each(|(_, values)| values.cells.resize(self.rows, Value::Omitted));
    }

    fn position(&mut self, key: Bound<'py, PyAny>) -> Result<usize> {
        let name = key.cast::<PyString>().map_err(|_| misfit("has a key that is no string"))?.to_str()?;
        if let Some(at) = self.positions.get(name) {
            return Ok(*at);
        }
        self.later_keys += usize::from(self.rows > 0);
        if self.later_keys > MOST_LATER_KEYS {
            return Err(misfit(format_args!("brings the keys that the first row lacks past {MOST_LATER_KEYS}")));
        }
        let mut values = Values::default();
        values.cells.resize(self.rows, Value::Omitted);
        self.positions.insert(name.into(), self.columns.len());
        self.columns.push((name.into(), values));
        self.keys.push(key);
        Ok(self.keys.len() - 1)
    }
}

fn misfit(what: impl std::fmt::Display) -> Failure {
    failure(ErrorKind::Value, what)
}

/// `None` is the end. Without that the insert fails, so a source that breaks off commits nothing.
type Message = Option<Pieces>;

/// The way from Python to an insert, for the parts after the first.
#[pyclass(frozen, module = "arrowhouse._native")]
pub struct Feed {
    sender: mpsc::Sender<Message>,
    receiver: Mutex<Option<mpsc::Receiver<Message>>>,
}

impl Feed {
    pub fn pieces(&self) -> Result<Pieces> {
        let receiver = lock(&self.receiver).take().ok_or_else(|| usage("this feed has an insert"))?;
        let parts = stream::try_unfold(receiver, async |mut receiver| {
            // Whether the insert sees the end at once would otherwise be chance, and decide if a table drops its repeat.
            tokio::task::yield_now().await;
            let message = receiver.recv().await.ok_or_else(|| failure(ErrorKind::Source, "the source broke off"))?;
            Ok::<_, Failure>(message.map(|pieces| (pieces, receiver)))
        });
        Ok(parts.try_flatten().boxed())
    }

    fn send(&self, py: Python<'_>, message: Message) -> Result<Task> {
        let sender = self.sender.clone();
        Task::spawn(py, async move { Ok(sender.send(message).await.is_ok()) })
    }
}

#[pymethods]
impl Feed {
    #[new]
    fn new() -> Self {
        let (sender, receiver) = mpsc::channel(1);
        Self { sender, receiver: Mutex::new(Some(receiver)) }
    }

    /// `None` ends the input. The task says whether the insert still runs.
    fn push(&self, py: Python<'_>, part: Option<&Part>) -> Result<Task> {
        self.send(py, part.map(Part::take).transpose()?)
    }

    fn fail(&self, py: Python<'_>, message: &str) -> Result<Task> {
        self.send(py, Some(stream::iter([Err(failure(ErrorKind::Source, message))]).boxed()))
    }
}
