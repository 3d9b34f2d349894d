//! Chooses the unit for INT96 timestamps, which hold any year to the nanosecond. No unit of Arrow's does both.
//!
//! ```text
//! u64 nanoseconds of the day | i32 Julian day
//! ```

use std::collections::BTreeSet;

use parquet::basic::Type as Physical;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::metadata::ParquetMetaData;

use super::footer::scan;
use crate::Result;
use crate::error::bail;
use crate::store::read::Object;

const JULIAN_DAY_OF_1970: i128 = 2_440_588;
const NANOSECONDS_PER_DAY: i128 = 86_400_000_000_000;

/// The paths of INT96 columns, by what their values need.
#[derive(Clone, Debug, Default)]
pub(crate) struct Columns {
    /// Outside 1677 to 2262, as Spark's 0001-01-01 and 9999-12-31 are.
    pub far_years: BTreeSet<String>,
    pub nanoseconds: BTreeSet<String>,
}

impl Columns {
    pub(crate) async fn of(object: &Object, footer: &ParquetMetaData) -> Result<Self> {
        let mut needs = Self::default();
        for group in footer.row_groups() {
            for chunk in group.columns().iter().filter(|chunk| chunk.column_type() == Physical::INT96) {
                let (mut least, mut greatest, mut has_nanoseconds) = (0, 0, false);
                let visit = |values: &[Int96]| {
                    for time in values.iter().map(nanoseconds) {
                        (least, greatest) = (least.min(time), greatest.max(time));
                        has_nanoseconds |= time % 1000 != 0;
                    }
                };
                scan::<Int96Type>(object, group, chunk, 8192, visit).await?;
                // Spark's own sum wraps for the last years that it holds, and reading wraps it back.
                let slack = JULIAN_DAY_OF_1970 * NANOSECONDS_PER_DAY;
                let path = chunk.column_path().string();
                if i64::try_from((least + slack) / 1000).and(i64::try_from(greatest / 1000)).is_err() {
                    bail!(Value, "column `{path}` has a time that is too far from 1970 for any timestamp");
                }
                needs.nanoseconds.extend(has_nanoseconds.then(|| path.clone()));
                needs.far_years.extend(i64::try_from(least).and(i64::try_from(greatest)).is_err().then_some(path));
            }
        }
        Ok(needs)
    }

    /// Fails if this file would lose digits with these columns in microseconds.
    pub(crate) fn check(&self, in_microseconds: &BTreeSet<String>) -> Result<()> {
        match self.nanoseconds.intersection(in_microseconds).next() {
            Some(path) => bail!(
                Value,
                "column `{path}` has nanoseconds, and also years outside 1677 to 2262; no timestamp holds both"
            ),
            None => Ok(()),
        }
    }
}

fn nanoseconds(time: &Int96) -> i128 {
    let words = time.data();
    let of_day = i64::from(words[1]) << 32 | i64::from(words[0]);
    (i128::from(words[2] as i32) - JULIAN_DAY_OF_1970) * NANOSECONDS_PER_DAY + i128::from(of_day)
}
