//! Gathers rows by partition in bounded memory, so that the partitions can then be written one after another.
//!
//! Rows wait in memory. Each time that is full, every partition's share goes to the end of one temporary file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use crate::convert::{reshape, size};
use crate::store::folders::{Keys, Value};
use crate::store::storage;
use crate::{Error, Result};

const HELD_BYTES: usize = if cfg!(test) { 64 << 10 } else { 32 << 20 };
/// What an array takes beside its values.
const ARRAY_BYTES: usize = 256;

/// Some rows of one partition.
pub(super) enum Run {
    Held(RecordBatch),
    /// An Arrow stream under LZ4.
    Spilled {
        start: u64,
        len: usize,
    },
}

/// The runs of each partition, under its values.
type Runs = BTreeMap<Vec<Value>, Vec<Run>>;

pub(super) struct Sorter {
    keys: Keys,
    given: SchemaRef,
    /// Without dictionaries and views, of which every partition's share would keep the whole.
    plain: SchemaRef,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    runs: Runs,
    spill: Spill,
}

impl Sorter {
    /// The temporary file lies in `folder`, and has no name there.
    pub(super) fn new(keys: Keys, given: SchemaRef, folder: PathBuf) -> Self {
        let (plain, spill) = (reshape::schema(&given, reshape::self_contained), Spill { folder, file: None });
        Self { keys, given, plain, held: Vec::new(), held_bytes: 0, runs: BTreeMap::new(), spill }
    }

    /// The schema of the runs.
    pub(super) fn schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(self.plain.project(&self.keys.others)?))
    }

    pub(super) fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut start = 0;
        while start < batch.num_rows() {
            let rows = size::rows_within(&batch.slice(start, batch.num_rows() - start), HELD_BYTES / 2);
            let part = reshape::batch(&size::part(batch, start..start + rows)?, &self.given, &self.plain)?;
            self.held_bytes += size::of_batch(&part) + ARRAY_BYTES * part.num_columns();
            self.held.push(part);
            if self.held_bytes >= HELD_BYTES {
                self.share_out(Spill::write)?;
            }
            start += rows;
        }
        Ok(())
    }

    /// The partitions in the order of their values as text.
    pub(super) fn finish(mut self) -> Result<(Runs, Spill)> {
        self.share_out(|_, rows| Ok(Run::Held(rows)))?;
        Ok((self.runs, self.spill))
    }

    fn share_out(&mut self, keep: impl Fn(&mut Spill, RecordBatch) -> Result<Run>) -> Result<()> {
        self.held_bytes = 0;
        let all = concat_batches(&self.plain, &mem::take(&mut self.held))?;
        let others = all.project(&self.keys.others)?;
        for (values, rows) in self.keys.groups(&all)? {
            let run = keep(&mut self.spill, take_record_batch(&others, &rows)?)?;
            self.runs.entry(values).or_default().push(run);
        }
        Ok(())
    }
}

pub(super) struct Spill {
    folder: PathBuf,
    file: Option<File>,
}

impl Spill {
    fn write(&mut self, rows: RecordBatch) -> Result<Run> {
        let mut writer = StreamWriter::try_new(Vec::new(), rows.schema_ref())?;
        writer.write(&rows)?;
        let packed = lz4_flex::compress_prepend_size(&writer.into_inner()?);
        let start = self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(&packed).map(|()| start)
        })?;
        Ok(Run::Spilled { start, len: packed.len() })
    }

    pub(super) fn read(&mut self, run: Run) -> Result<RecordBatch> {
        let (start, mut packed) = match run {
            Run::Held(rows) => return Ok(rows),
            Run::Spilled { start, len } => (start, vec![0; len]),
        };
        self.with_file(|file| file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut packed)))?;
        let stream = lz4_flex::decompress_size_prepended(&packed).map_err(|cause| self.failed(storage(cause)))?;
        let rows = StreamReader::try_new(stream.as_slice(), None)?.next();
        Ok(rows.ok_or_else(|| self.failed(storage("rows are missing")))??)
    }

    fn with_file<T>(&mut self, work: impl FnOnce(&mut File) -> std::io::Result<T>) -> Result<T> {
        let opened = match self.file.take() {
            Some(file) => Ok(file),
            None => std::fs::create_dir_all(&self.folder).and_then(|()| tempfile::tempfile_in(&self.folder)),
        };
        opened.and_then(|file| work(self.file.insert(file))).map_err(|cause| self.failed(storage(cause)))
    }

    fn failed(&self, error: Error) -> Error {
        error.context(format_args!("a temporary file in {}", self.folder.display()))
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, AsArray, Int64Array};
    use arrow::datatypes::Int64Type;

    use super::*;

    #[test]
    fn memory_is_bounded_and_rows_keep_their_order() {
        let column = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
        let (keys, numbers) = ((0..50_000).map(|n| n % 7).collect(), (0..50_000).collect());
        let batch = RecordBatch::try_from_iter([("k", column(keys)), ("n", column(numbers))]).unwrap();
        let keys = Keys::new(batch.schema_ref(), &["k".into()]).unwrap();
        let mut sorter = Sorter::new(keys, batch.schema(), std::env::temp_dir());
        sorter.add(&batch).unwrap();
        let (partitions, mut spill) = sorter.finish().unwrap();
        let held =
            partitions.values().flatten().map(|run| if let Run::Held(rows) = run { size::of_batch(rows) } else { 0 });
        assert!(held.sum::<usize>() < HELD_BYTES && partitions.len() == 7);
        for (key, (values, runs)) in (0..).zip(partitions) {
            assert_eq!(values, [Some(key.to_string().into_bytes())]);
            let batches: Vec<_> = runs.into_iter().map(|run| spill.read(run).unwrap()).collect();
            let found = batches.iter().flat_map(|rows| rows.column(0).as_primitive::<Int64Type>().values().to_vec());
            assert!(found.eq((key..50_000).step_by(7)));
        }
    }
}
