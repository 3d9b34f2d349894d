//! Seeded round trips: binary values, a block, Arrow, a block, binary values.

mod random;

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::buffer::Buffer;
use fastrand::Rng;
use futures::executor::block_on;

use super::{BatchDecoder, Encoder, Mapping};
use crate::io::{Input, Origin, Output};
use crate::limits::Budget;
use crate::native::column::{Offsets, Sparse, Strings};
use crate::native::{Block, BlockReader, Column, Dialect, Header, write_block};
use crate::protocol::revision::Revision;
use crate::types::{Type, Zone};
use crate::value::binary;
use crate::value::gather::gather;
use crate::{ErrorKind, JsonLayout, Limits, ReadOptions, Result, StringLayout};

const SEEDS: u64 = 500;

/// A random column, and random ways to handle it.
struct Case {
    random: Rng,
    header: Arc<Header>,
    column: Column,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let ty = random::any_type(&mut random);
        let mut values = vec![Vec::new(); random.usize(1..20)];
        values.iter_mut().for_each(|value| random::value(&mut random, &ty, value));
        let column = join(&ty, &values);
        println!("seed {seed}: {ty}");
        Self { random, header: Header::new("v", ty), column }
    }

    fn dialect(&mut self) -> Dialect {
        let revisions = [Revision::FILE, Revision::OLDEST, Revision(54454), Revision(54491), Revision::NEWEST];
        Dialect { revision: self.random.choice(revisions).unwrap(), binary_types: self.random.bool() }
    }

    fn options(&mut self) -> ReadOptions {
        let strings = [StringLayout::Utf8, StringLayout::View, StringLayout::Large, StringLayout::Binary];
        let options = ReadOptions::default()
            .strings(self.random.choice(strings).unwrap())
            .plain_dictionaries(self.random.bool())
            .widen_decimals(self.random.bool());
        let options = if self.random.bool() { options.json_paths("a String").unwrap() } else { options };
        match self.random.u8(..5) {
            0 => options.run_end_encoded("v"),
            1 => options.dictionary_encoded("v"),
            2 => options.dynamic_type("Date").unwrap().dynamic_type("Polygon").unwrap(),
            _ => options,
        }
    }

    fn write(&self, column: &Column, dialect: Dialect) -> Vec<u8> {
        let (mut out, headers) = (Output::default(), [self.header.clone()]);
        write_block(&mut out, dialect, &headers, std::slice::from_ref(column), column.len()).unwrap();
        out.into_parts().iter().flat_map(|part| part.to_vec()).collect()
    }

    /// Encodes a batch and passes it over the wire.
    fn send(&mut self, batch: &RecordBatch) -> Column {
        let columns = Encoder::new(Zone::utc()).batch(std::slice::from_ref(&self.header), batch, 0).unwrap();
        let dialect = self.dialect();
        read(self.write(&columns[0], dialect), dialect).unwrap().columns.remove(0)
    }

    /// The binary form of each row, after a pass through a column, which gives parsed JSON all its typed paths.
    fn values(&self, column: &Column) -> Vec<Vec<u8>> {
        self.split(&join(&self.header.ty, &self.split(column)))
    }

    fn split(&self, column: &Column) -> Vec<Vec<u8>> {
        let mut values = vec![Vec::new(); column.len()];
        for (row, value) in values.iter_mut().enumerate() {
            binary::write(&self.header.ty, column, row, &Zone::utc(), value).unwrap();
        }
        values
    }
}

fn join(ty: &Type, values: &[Vec<u8>]) -> Column {
    gather(ty, &values.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut Budget::unlimited()).unwrap()
}

fn read(bytes: Vec<u8>, dialect: Dialect) -> Result<Block> {
    let limits = Limits { max_block_bytes: 16 << 20, ..Limits::default() };
    block_on(BlockReader::default().read(&mut Input::new(std::io::Cursor::new(bytes), Origin::File, limits), dialect))
}

fn block(header: &Arc<Header>, column: Column) -> Block {
    Block { rows: column.len(), headers: vec![header.clone()], columns: vec![column], budget: Budget::unlimited() }
}

/// Every array that comes out has passed Arrow's full validation.
fn decode(block: Block, options: &ReadOptions) -> Result<RecordBatch> {
    let decoder = BatchDecoder::new(Mapping::new(options, Zone::utc()), &block.headers, &Limits::default())?;
    let batch = decoder.decode(block)?;
    batch.columns().iter().for_each(|array| array.to_data().validate_full().unwrap());
    Ok(batch)
}

#[test]
fn values_survive_any_revision_options_and_slice() {
    for mut case in (0..SEEDS).map(Case::new) {
        let dialect = case.dialect();
        let batch = decode(read(case.write(&case.column, dialect), dialect).unwrap(), &case.options()).unwrap();
        let skipped = case.random.usize(..batch.num_rows()) / 2;
        let sent = case.send(&batch.slice(skipped, batch.num_rows() - skipped));
        assert_eq!(case.values(&sent), case.values(&case.column)[skipped..]);
    }
}

#[test]
fn values_survive_the_mapping_for_sql() {
    let options = ReadOptions { for_sql: true, ..ReadOptions::default().strings(StringLayout::View) };
    for mut case in (0..SEEDS).map(Case::new) {
        let options = options.clone().json(case.random.choice([JsonLayout::Text, JsonLayout::Struct]).unwrap());
        let batch = decode(block(&case.header, case.column.clone()), &options).unwrap();
        assert!(batch.schema().field(0).metadata().is_empty());
        // These become JSON text, which does not say what type a value had.
        if !case.header.ty.contains(&|ty| matches!(ty, Type::Variant(_) | Type::Dynamic { .. })) {
            let sent = case.send(&batch);
            assert_eq!(case.values(&sent), case.values(&case.column));
        }
    }
}

#[test]
fn portable_types_are_portable_at_any_depth() {
    use arrow::datatypes::DataType as D;
    for mut case in (0..SEEDS).map(Case::new) {
        let options = case.options().portable(true);
        let schema = decode(block(&case.header, case.column.clone()), &options).unwrap().schema();
        for field in schema.flattened_fields() {
            let is_odd = match field.data_type() {
                D::Union(..) | D::Decimal256(..) | D::Interval(_) => true,
                D::Dictionary(..) | D::RunEndEncoded(..) | D::Utf8View => true,
                D::Timestamp(_, Some(zone)) => zone.starts_with(['+', '-']),
                D::Struct(fields) => fields.is_empty(),
                _ => false,
            };
            assert!(!is_odd, "{field}");
        }
    }
}

#[test]
fn sparse_and_replicated_columns_equal_their_expansion() {
    for mut case in (0..SEEDS).map(Case::new) {
        let (len, values) = (case.column.len() as i32, case.column.clone());
        // The server makes no column sparse whose default has no label.
        let compact = if case.random.bool() || case.header.ty.contains(&|ty| matches!(ty, Type::Enum { .. })) {
            Column::Replicated((0..30).map(|_| case.random.i32(0..len)).collect(), Box::new(values))
        } else if matches!(&values, Column::Nullable(nulls, _) if nulls.null_count() > 0) {
            continue;
        } else {
            let positions = (0..len).map(|row| 2 * row + case.random.i32(0..2)).collect();
            Column::Sparse(Box::new(Sparse { rows: 2 * len as usize, positions, values }))
        };
        let expanded = compact.clone().expand(&mut Budget::unlimited()).unwrap();
        let batch = decode(block(&case.header, compact), &case.options()).unwrap();
        let sent = case.send(&batch);
        assert_eq!(case.values(&sent), case.values(&expanded));
    }
}

#[test]
fn a_cut_block_fails_and_a_damaged_one_gives_no_invalid_array() {
    for mut case in (0..SEEDS).map(Case::new) {
        let dialect = case.dialect();
        let bytes = case.write(&case.column, dialect);
        assert!(read(bytes[..case.random.usize(..bytes.len())].to_vec(), dialect).is_err());
        for _ in 0..10 {
            let mut damaged = bytes.clone();
            damaged[case.random.usize(..bytes.len())] ^= 1 << case.random.u8(..8);
            drop(read(damaged, dialect).and_then(|block| decode(block, &case.options())));
        }
    }
}

#[test]
fn more_than_2_gib_of_text_is_refused_by_name() {
    // Zeroed pages that are never touched take no memory.
    let (offsets, bytes) = (Offsets::from_lengths([1 << 30; 2].into_iter()), Buffer::from_vec(vec![0_u8; 1 << 31]));
    let (header, column) = (Header::new("essay", Type::String), Column::Strings(Strings::new(offsets, bytes)));
    for layout in [StringLayout::Utf8, StringLayout::View, StringLayout::Binary] {
        let error = decode(block(&header, column.clone()), &ReadOptions::default().strings(layout)).unwrap_err();
        let message = error.to_string();
        assert!(error.kind() == ErrorKind::Limit && message.contains("essay") && message.contains("strings=large"));
    }
}
