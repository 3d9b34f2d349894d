//! Variant and Dynamic, where each value chooses its own type.

use std::ops::Range;

use super::infer::Purpose;
use super::{Arrays, Value, Values};
use crate::Result;
use crate::bytes::Put;
use crate::limits::Budget;
use crate::native::Column;
use crate::types::{Span, Type};
use crate::value::binary;
use crate::value::gather::gather;

/// How far a type is from a value.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Distance {
    Own,
    /// Of the same family, such as another width of integer.
    Near,
    /// It is read back as another kind of value.
    Far,
}

/// The binary value of each row. One without any is NULL.
struct Stored {
    bytes: Vec<u8>,
    places: Vec<Range<usize>>,
}

impl Arrays<'_> {
    pub(super) fn members(self, ty: &Type, cells: &[Value]) -> Result<Column> {
        // A lenient member would take the values of the others.
        let exact = self.encoder.exact();
        let exactly = Arrays { encoder: &exact, ..self };
        let mut stored = Stored { bytes: Vec::new(), places: vec![0..0; cells.len()] };
        let rows = (0..cells.len()).filter(|row| !cells[*row].is_absent()).collect();
        match ty.base() {
            Type::Variant(members) => exactly.store_variant(ty, members, cells, rows, &mut stored)?,
            _ => exactly.store_dynamic(cells, rows, &mut stored)?,
        }
        let values: Vec<_> = stored.places.into_iter().map(|place| &stored.bytes[place]).collect();
        gather(ty, &values, &mut Budget::unlimited())
    }

    fn store_dynamic(self, cells: &[Value], rows: Vec<usize>, stored: &mut Stored) -> Result<()> {
        let mut groups: Vec<(Type, Vec<usize>)> = Vec::new();
        for row in rows {
            let own = self.common_type(&cells[row..=row], Purpose::Member).map_err(|error| error.at_row(row))?;
            match groups.iter_mut().find(|(ty, _)| *ty == own) {
                Some((_, rows)) => rows.push(row),
                None => groups.push((own, vec![row])),
            }
        }
        groups.iter().try_for_each(|(member, rows)| {
            let mut tag = Vec::new();
            member.write_binary(&mut tag)?;
            self.store(member, &tag, cells, rows, stored)
        })
    }

    /// Each value goes to the nearest member that holds it.
    fn store_variant(
        self,
        ty: &Type,
        members: &[Type],
        cells: &[Value],
        mut rows: Vec<usize>,
        stored: &mut Stored,
    ) -> Result<()> {
        for distance in [Distance::Own, Distance::Near, Distance::Far] {
            for (member, tag) in members.iter().zip(0..=u8::MAX) {
                let is_next = |row: &usize| self.values.distance(member, &cells[*row]) == Some(distance);
                let chosen: Vec<_> = rows.iter().copied().filter(is_next).collect();
                let mut parts = vec![&chosen[..]];
                while let Some(part) = parts.pop().filter(|part| !part.is_empty()) {
                    if self.store(member, &[tag], cells, part, stored).is_err() && part.len() > 1 {
                        parts.extend(part.chunks(part.len().div_ceil(2)));
                    }
                }
                rows.retain(|row| stored.places[*row].is_empty());
            }
        }
        rows.first().map_or(Ok(()), |row| Err(self.values.misfit(&cells[*row], ty).at_row(*row)))
    }

    fn store(self, member: &Type, tag: &[u8], cells: &[Value], rows: &[usize], stored: &mut Stored) -> Result<()> {
        let picked: Vec<_> = rows.iter().map(|row| cells[*row]).collect();
        let column = self.array(member, &picked).and_then(|array| self.encode(member, array));
        let column = column.map_err(|error| error.map_row(|at| rows[at]))?;
        for (at, row) in rows.iter().enumerate() {
            let start = stored.bytes.len();
            stored.bytes.put(tag);
            binary::write(member, &column, at, &self.encoder.session, &mut stored.bytes).map_err(|e| e.at_row(*row))?;
            stored.places[*row] = start..stored.bytes.len();
        }
        Ok(())
    }
}

impl Values {
    /// `None` where a column would take the value only by convention, as a Date does a number.
    fn distance(&self, ty: &Type, value: &Value) -> Option<Distance> {
        use Distance::{Far, Near, Own};
        use Type as T;
        use Value as V;
        let farthest = |least: Distance, parts: &mut dyn Iterator<Item = (&Type, &Value)>| {
            parts.map(|(ty, value)| self.distance(ty, value)).try_fold(least, |most, next| Some(most.max(next?)))
        };
        let items = self.items(value);
        let elements = || ty.base().elements().iter().map(|element| &element.ty);
        Some(match (value, ty.base()) {
            (V::Null, _) => return ty.holds_null().then_some(Own),
            (_, T::Variant(members)) => return members.iter().filter_map(|it| self.distance(it, value)).min(),
            (V::Bool(_), T::Bool) | (V::Float(_), T::Float64) | (V::Single(_), T::Float32) => Own,
            (V::Int(_), T::Int { bytes: 8, signed: true }) | (V::UInt(_), T::Int { bytes: 8, signed: false }) => Own,
            (V::Decimal(_), T::Decimal { scale, .. }) if *scale == self.scale(value) => Own,
            (V::Bytes(run), T::FixedString(len)) if *len == self.bytes(*run).len() => Own,
            (V::Text(_), T::String) | (V::Uuid(_), T::Uuid) | (V::Ipv4(_), T::Ipv4) | (V::Ipv6(_), T::Ipv6) => Own,
            (V::Date(_), T::Date | T::Date32) | (V::Time { .. }, T::DateTime(_) | T::DateTime64(..)) => Own,
            (V::Span { .. }, T::Time | T::Time64(_) | T::Interval(_)) => Own,
            (V::Int(_) | V::UInt(_) | V::Whole(_), T::Int { .. }) | (V::Decimal(_), T::Decimal { .. }) => Near,
            (V::Float(_) | V::Single(_), T::Float64 | T::Float32 | T::BFloat16) => Near,
            (V::Text(_), T::Enum { .. })
            | (V::Bytes(_), T::String)
            | (V::Map(_), T::Json(_))
            | (_, T::Dynamic { .. }) => Near,
            (V::Int(_), T::Interval(unit)) if matches!(unit.span(), Span::Months(_)) => Far,
            (
                V::Int(_) | V::UInt(_) | V::Whole(_) | V::Decimal(_) | V::Float(_) | V::Single(_),
                T::Int { .. } | T::Decimal { .. } | T::Float64 | T::Float32 | T::BFloat16,
            ) => Far,
            (V::Text(_), T::FixedString(_) | T::Uuid | T::Ipv4 | T::Ipv6) | (V::Bytes(_), T::FixedString(_)) => Far,
            (V::Date(_), T::DateTime(_) | T::DateTime64(..)) | (V::Ipv4(_), T::Ipv6) => Far,
            (V::List(_) | V::Tuple(_), T::Array(item) | T::QBit { element: item, .. } | T::Map(item)) => {
                let is_own = matches!(value, V::List(_)) && !matches!(ty.base(), T::Map(_));
                farthest(if is_own { Own } else { Far }, &mut items.iter().map(|it| (&**item, it)))?
            }
            (V::List(_) | V::Tuple(_), T::Tuple(_)) if elements().len() == items.len() => {
                farthest(if matches!(value, V::Tuple(_)) { Own } else { Far }, &mut elements().zip(items))?
            }
            (V::Map(_), T::Map(entry)) => {
                farthest(Own, &mut entry.elements().iter().map(|element| &element.ty).cycle().zip(items))?
            }
            (V::Map(_), T::Tuple(named)) if named.len() == self.entries(value).len() => {
                let element = |key| named.iter().find(|it| it.name.is_some() && it.name.as_deref() == self.name(key));
                let parts = self.entries(value).iter().map(|[key, value]| Some((&element(key)?.ty, value)));
                farthest(Own, &mut parts.collect::<Option<Vec<_>>>()?.into_iter())?
            }
            _ => return None,
        })
    }
}
