//! Random types, and random binary values that Arrow can hold.

use arrow::datatypes::i256;
use fastrand::Rng;

use crate::bytes::Put;
use crate::limits::Depth;
use crate::types::Type;
use crate::value::binary::{NULL_DYNAMIC, NULL_VARIANT};
use crate::value::scalar::bounds;

const SCALARS: &str = "Bool; Int8; UInt16; Int32; UInt64; Int128; UInt128; Int256; UInt256; BFloat16; Float32; Float64; \
    Decimal(3, 1); Decimal(18, 18); Decimal(38, 0); Decimal(76, 6); Date; Date32; DateTime; DateTime('Asia/Tokyo'); \
    DateTime64(2); DateTime64(9, 'UTC'); Time; Time64(4); IntervalMinute; IntervalWeek; IntervalYear; String; String; \
    Int512; UInt512; Decimal(153, 140); FixedString(3); UUID; IPv4; IPv6; Enum8('a' = -128, '' = 5); Enum16('b' = 300)";
const COMPOUNDS: &str = "Tuple(); Point; Polygon; QBit(Float32, 3); QBit(Int8, 16, 8); LowCardinality(String); \
    LowCardinality(FixedString(2)); Array(Nullable(Nothing))";
const NULLABLES: &str = "Dynamic; Geometry; LowCardinality(Nullable(String)); LowCardinality(Nullable(UInt16))";
/// 1900-01-01 and 2261-12-31, which nanoseconds can count.
const DATES: (i32, i32) = (-25_567, 106_650);

fn pick(random: &mut Rng, names: &str) -> String {
    random.choice(names.split("; ").collect::<Vec<_>>()).unwrap().to_owned()
}

fn name(random: &mut Rng, depth: u8, may_hold_null: bool) -> String {
    let inner = |random: &mut Rng| name(random, depth - 1, true);
    match random.u8(if may_hold_null { 0 } else { 4 }..if depth == 0 { 7 } else { 13 }) {
        0 => format!("Nullable({})", pick(random, SCALARS)),
        1 => pick(random, NULLABLES),
        2 if depth > 0 => format!("Nullable(Tuple({}))", inner(random)),
        3 if depth > 0 => {
            format!("Variant(Array({}), Tuple({}), {})", inner(random), inner(random), pick(random, SCALARS))
        }
        2..=5 => pick(random, SCALARS),
        6 => pick(random, COMPOUNDS),
        7 | 8 => format!("Array({})", inner(random)),
        9 => format!("Map({}, {})", pick(random, SCALARS), inner(random)),
        10 => format!("Tuple({}, {})", inner(random), inner(random)),
        11 => format!("Nested(`a b` {})", inner(random)),
        _ => format!("JSON(`t.u` {})", pick(random, "UInt64; Array(String); Nullable(Date)")),
    }
}

pub(super) fn any_type(random: &mut Rng) -> Type {
    Type::parse(&name(random, 3, true), Depth::default()).unwrap()
}

pub(super) fn value(random: &mut Rng, ty: &Type, out: &mut Vec<u8>) {
    let is_null = random.u8(..4) == 0;
    match ty.storage() {
        Type::Nothing => {}
        Type::String => {
            let len = *random.choice(&[0, 1, 5, 13, 140]).unwrap();
            out.put_string((0..len).map(|_| random.choice(['a', '"', '\0', 'é', '😀']).unwrap()).collect::<String>());
        }
        Type::Nullable(inner) if is_null || **inner == Type::Nothing => out.put_u8(1),
        Type::Nullable(inner) => {
            out.put_u8(0);
            value(random, inner, out);
        }
        Type::LowCardinality(inner) => value(random, inner, out),
        Type::Array(inner) | Type::Map(inner) => values(random.usize(..4), random, inner, out),
        Type::QBit { element, len, .. } => values(*len, random, element, out),
        Type::Tuple(elements) => elements.iter().for_each(|element| value(random, &element.ty, out)),
        Type::Variant(_) if is_null => out.put_u8(NULL_VARIANT),
        Type::Variant(members) => {
            let member = random.usize(..members.len());
            out.put_u8(member as u8);
            value(random, &members[member], out);
        }
        Type::Dynamic { .. } if is_null => out.put_u8(NULL_DYNAMIC),
        Type::Dynamic { .. } => {
            let member = Type::parse(&name(random, 1, false), Depth::default()).unwrap();
            member.write_binary(out).unwrap();
            value(random, &member, out);
        }
        Type::Json(json) => {
            out.put_len(2);
            out.put_string(&json.typed_paths[0].0);
            value(random, &json.typed_paths[0].1, out);
            out.put_string(pick(random, "a; t.v; z.z"));
            Type::String.write_binary(out).unwrap();
            value(random, &Type::String, out);
        }
        Type::Enum { bytes, labels } => out.put(&random.choice(labels).unwrap().1.to_le_bytes()[..usize::from(*bytes)]),
        Type::FixedString(len) => out.extend((0..*len).map(|_| random.u8(..0x80))),
        Type::Interval(_) => out.put(&random.i64(-1000..1000).to_le_bytes()),
        Type::Decimal { precision: 153, .. } => {
            out.extend((0..63).map(|_| random.u8(..)));
            out.put_u8(if random.bool() { 0 } else { 0xff });
        }
        scalar => match (bounds(scalar, DATES), scalar.width().unwrap()) {
            (Some((least, greatest)), width) => {
                let between = greatest / i256::from(random.i32(1..1000));
                out.put(&random.choice([least, greatest, between, i256::ZERO]).unwrap().to_le_bytes()[..width]);
            }
            (None, width) => out.extend((0..width).map(|_| random.u8(..))),
        },
    }
}

fn values(count: usize, random: &mut Rng, ty: &Type, out: &mut Vec<u8>) {
    out.put_len(count);
    (0..count).for_each(|_| value(random, ty, out));
}
