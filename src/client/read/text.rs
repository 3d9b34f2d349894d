//! Small results about the server's own state, as rows of text.

use arrow::array::{AsArray, RecordBatch};

use super::query::Query;
use crate::error::error;
use crate::{ReadOptions, Result, StringLayout};

impl Query {
    /// The first `N` columns of each row. They have to be strings.
    pub(crate) async fn text_rows<const N: usize>(self) -> Result<Vec<[String; N]>> {
        let rows = self.text_rows_of_width(N).await?;
        Ok(rows.into_iter().map(|mut row| std::array::from_fn(|at| std::mem::take(&mut row[at]))).collect())
    }

    /// The values of the only column.
    pub(crate) async fn texts(self) -> Result<Vec<String>> {
        Ok(self.text_rows::<1>().await?.into_iter().flatten().collect())
    }

    /// The first column of a result of one row at most.
    pub(crate) async fn text_value(self) -> Result<Option<String>> {
        Ok(self.text_rows().await?.pop().map(|[value]| value))
    }

    /// A result of one row, whose numbers come as text. They are 0 if there is no row.
    pub(crate) async fn numbers<const N: usize>(self) -> Result<[u64; N]> {
        let mut numbers = [0; N];
        for (value, text) in numbers.iter_mut().zip(self.text_rows::<N>().await?.into_iter().flatten()) {
            *value = number(&text)?;
        }
        Ok(numbers)
    }

    pub(crate) async fn text_rows_of_width(mut self, width: usize) -> Result<Vec<Vec<String>>> {
        self.request.needs.is_lookup = true;
        let options = ReadOptions::default().strings(StringLayout::Binary).plain_dictionaries(true);
        let mut rows = Vec::new();
        for batch in self.exact().read_options(options).collect().await? {
            for row in 0..batch.num_rows() {
                rows.push((0..width).map(|column| text(&batch, column, row)).collect::<Result<_>>()?);
            }
        }
        Ok(rows)
    }
}

pub(crate) fn number<T: std::str::FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| error!(Malformed, "the server gave `{text}` for a number"))
}

fn text(batch: &RecordBatch, column: usize, row: usize) -> Result<String> {
    let values = batch.columns().get(column).and_then(|column| column.as_binary_opt::<i32>());
    let bytes = values.ok_or_else(|| error!(Malformed, "the server's description lacks a column of text"))?.value(row);
    String::from_utf8(bytes.to_vec())
        .map_err(|_| error!(Unsupported, "`{}` is not UTF-8", String::from_utf8_lossy(bytes)))
}
