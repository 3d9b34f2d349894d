//! Results in a form that two engines can share: values without their types.

use arrowhouse::arrow::array::{Array, ArrayRef, RecordBatch};
use arrowhouse::arrow::compute::cast;
use arrowhouse::arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use arrowhouse::arrow::temporal_conversions::as_datetime_with_timezone;
use arrowhouse::arrow::util::display::array_value_to_string;

#[derive(Clone, Debug)]
pub enum Cell {
    Null,
    Float(f64),
    /// An integer or a decimal.
    Exact(String),
    /// In microseconds.
    Time {
        instant: Option<String>,
        wall: Option<String>,
    },
    Text(String),
}

impl Cell {
    pub fn exact(digits: &str) -> Self {
        let digits = if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits };
        Self::Exact(digits.to_owned())
    }

    /// Floats may differ in their last digits, and so may a number that only one engine holds as a float.
    /// Where only one engine gives a time a zone, the time on the wall counts.
    fn key(&self, column: Column) -> String {
        let rounded = |number: f64| format!("{:.10e}", number * (1.0 + 1e-13) + 0.0);
        match self {
            Self::Null => "NULL".into(),
            Self::Float(number) => rounded(*number),
            Self::Exact(digits) if column.has_float => rounded(digits.parse().unwrap()),
            Self::Exact(digits) => digits.clone(),
            Self::Time { instant, wall } => format!("{:?}", if column.lacks_zone { wall } else { instant }),
            Self::Text(text) => format!("'{text}'"),
        }
    }
}

/// What either engine has in a column.
#[derive(Clone, Copy)]
struct Column {
    has_float: bool,
    lacks_zone: bool,
}

pub struct Rows(pub Vec<Vec<Cell>>);

impl Rows {
    pub fn of(batches: &[RecordBatch]) -> Self {
        let mut rows = Vec::new();
        for batch in batches {
            let columns: Vec<_> = batch.columns().iter().map(cells).collect();
            rows.extend((0..batch.num_rows()).map(|row| columns.iter().map(|cells| cells[row].clone()).collect()));
        }
        Self(rows)
    }

    /// Both results as lines that are equal if the rows are.
    pub fn lines(&self, other: &Self, is_ordered: bool) -> [Vec<String>; 2] {
        let all = || self.0.iter().chain(&other.0);
        let width = all().next().map_or(0, Vec::len);
        let column = |at: usize| Column {
            has_float: all().any(|row| matches!(row[at], Cell::Float(_))),
            lacks_zone: all().any(|row| matches!(row[at], Cell::Time { instant: None, .. })),
        };
        let columns: Vec<_> = (0..width).map(column).collect();
        let line = |row: &Vec<Cell>| {
            Vec::from_iter(row.iter().zip(&columns).map(|(cell, column)| cell.key(*column))).join(" ")
        };
        [self, other].map(|rows| {
            let mut lines: Vec<_> = rows.0.iter().map(line).collect();
            if !is_ordered {
                lines.sort();
            }
            lines
        })
    }
}

fn on_the_wall(micros: &str, zone: &str) -> Option<String> {
    let time = as_datetime_with_timezone::<TimestampMicrosecondType>(micros.parse().unwrap(), zone.parse().unwrap())?;
    Some(time.naive_local().and_utc().timestamp_micros().to_string())
}

fn cells(column: &ArrayRef) -> Vec<Cell> {
    let converted = |ty: &DataType| cast(column, ty).unwrap();
    match column.data_type() {
        DataType::Dictionary(_, values) => cells(&converted(values)),
        DataType::Timestamp(_, zone) => {
            let micros = converted(&DataType::Timestamp(TimeUnit::Microsecond, zone.clone()));
            let time = |cell| match cell {
                Cell::Exact(micros) => match zone {
                    Some(zone) => Cell::Time { wall: on_the_wall(&micros, zone), instant: Some(micros) },
                    None => Cell::Time { instant: None, wall: Some(micros) },
                },
                null => null,
            };
            cells(&cast(&micros, &DataType::Int64).unwrap()).into_iter().map(time).collect()
        }
        ty => {
            let nulls = column.logical_nulls();
            let cell = |row| match array_value_to_string(column, row).unwrap() {
                _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Cell::Null,
                text if ty.is_floating() => Cell::Float(text.parse().unwrap()),
                text if ty.is_numeric() => Cell::exact(&text),
                text => Cell::Text(text),
            };
            (0..column.len()).map(cell).collect()
        }
    }
}
