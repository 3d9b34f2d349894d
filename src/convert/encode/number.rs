//! Types that store a whole number: rescaled exactly, checked against their range, then resized.

use arrow::array::{Array, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeTypeOp, DataType, i256};

use super::{Encoder, Incoming, float, wide};
use crate::Result;
use crate::io::vector;
use crate::native::column::{Column, Fixed};
use crate::types::Type;

pub(super) const OUT_OF_RANGE: &str = "lies outside the range of";

/// The native types of Arrow's integers, decimals and times.
pub(super) trait Whole: ArrowNativeTypeOp + Ord {
    fn widen(self) -> i256;
    fn wrap(wide: i256) -> Self;
}

macro_rules! whole {
    ($($native:ty)*) => {$(
        impl Whole for $native {
            #[inline(always)]
            fn widen(self) -> i256 {
                i256::from_i128(self.into())
            }

            #[inline(always)]
            fn wrap(wide: i256) -> Self {
                wide.to_parts().0 as Self
            }
        }
    )*};
}
whole!(i8 i16 i32 i64 i128 u8 u16 u32 u64);

impl Whole for i256 {
    fn widen(self) -> i256 {
        self
    }

    fn wrap(wide: i256) -> Self {
        wide
    }
}

/// The values of a primitive array whose native type is `T`.
pub(super) fn natives<T: Whole>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

pub(super) fn encode(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Column> {
    let (array, target) = (source.array, Target { encoder, ty, source });
    let is_number = matches!(ty, Type::Int { .. } | Type::Decimal { .. });
    match array.data_type() {
        // A count of ticks and a count of seconds look alike.
        _ if matches!(ty, Type::DateTime64(..) | Type::Time64(_)) => Err(source.wrong_type(ty)),
        DataType::Boolean if is_number || *ty == Type::Bool => {
            target.fit::<u8>(vector::unpack_bits(array.as_boolean().values(), true).into(), 0)
        }
        DataType::Int8 => target.fit(natives::<i8>(array), 0),
        DataType::Int16 => target.fit(natives::<i16>(array), 0),
        DataType::Int32 => target.fit(natives::<i32>(array), 0),
        DataType::Int64 => target.fit(natives::<i64>(array), 0),
        DataType::UInt8 => target.fit(natives::<u8>(array), 0),
        DataType::UInt16 => target.fit(natives::<u16>(array), 0),
        DataType::UInt32 => target.fit(natives::<u32>(array), 0),
        DataType::UInt64 => target.fit(natives::<u64>(array), 0),
        _ if !is_number => Err(source.wrong_type(ty)),
        DataType::Decimal32(_, scale) => target.fit(natives::<i32>(array), *scale),
        DataType::Decimal64(_, scale) => target.fit(natives::<i64>(array), *scale),
        DataType::Decimal128(_, scale) => target.fit(natives::<i128>(array), *scale),
        DataType::Decimal256(_, scale) => target.fit(natives::<i256>(array), *scale),
        floating if floating.is_floating() && ty.has_512_bits() => float::to_wide(ty, source, encoder.cast),
        floating if floating.is_floating() => {
            target.fit(float::to_scaled(ty, source, encoder.cast)?.into(), ty.scale() as i8)
        }
        _ => Err(source.wrong_type(ty)),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub encoder: &'a Encoder,
    pub ty: &'a Type,
    pub source: Incoming<'a>,
}

impl Target<'_> {
    /// Stores numbers that have `scale` digits after the point.
    pub(super) fn fit<T: Whole>(self, values: ScalarBuffer<T>, scale: i8) -> Result<Column> {
        let shift = i32::from(self.ty.scale()) - i32::from(scale);
        match shift {
            _ if self.ty.has_512_bits() => {
                let text_of = |row: usize| format!("{}e{}", values[row].widen(), -i16::from(scale));
                wide::encode(self.ty, self.source, self.truncates(), text_of)
            }
            0 => self.store(values),
            // A quotient fits where its dividend does, and 128 bits are slow to divide.
            -18..0 if size_of::<T>() == 8 => self.store(self.rescale::<T, T>(&values, shift)?.into()),
            -18..=18 if size_of::<T>() <= 8 => self.store(self.rescale::<T, i128>(&values, shift)?.into()),
            _ => self.store(self.rescale::<T, i256>(&values, shift)?.into()),
        }
    }

    fn truncates(self) -> bool {
        self.encoder.cast || (self.encoder.rules.truncate_time && self.source.array.data_type().is_temporal())
    }

    fn rescale<T: Whole, W: Whole>(self, values: &[T], shift: i32) -> Result<Vec<W>> {
        let factor = W::usize_as(10).pow_checked(shift.unsigned_abs())?;
        let truncate = self.truncates();
        self.source.convert_rows(|row| {
            let value = W::wrap(values[row].widen());
            if shift > 0 {
                return value.mul_checked(factor).map_err(|_| self.source.refuse(row, OUT_OF_RANGE, self.ty));
            }
            let quotient = value.div_wrapping(factor);
            match value.sub_wrapping(quotient.mul_wrapping(factor)) {
                rest if rest.is_zero() => Ok(quotient),
                // An instant before 1970 stays in its second. A length of time shrinks towards zero.
                rest if truncate && rest < W::ZERO && matches!(self.ty, Type::DateTime(_) | Type::DateTime64(..)) => {
                    Ok(quotient.sub_wrapping(W::ONE))
                }
                _ if truncate => Ok(quotient),
                _ => Err(self.source.refuse_lost_digits(row, self.ty)),
            }
        })
    }

    fn store<T: Whole>(self, values: ScalarBuffer<T>) -> Result<Column> {
        self.check(&values)?;
        let width = self.ty.width().ok_or_else(|| self.source.wrong_type(self.ty))?;
        Ok(Column::Fixed(match width {
            _ if width == size_of::<T>() => Fixed::of(values),
            1 => resize::<T, i8>(&values),
            2 => resize::<T, i16>(&values),
            4 => resize::<T, i32>(&values),
            8 => resize::<T, i64>(&values),
            16 => resize::<T, i128>(&values),
            _ => resize::<T, i256>(&values),
        }))
    }

    /// The server checks no range in a Native insert.
    fn check<T: Whole>(self, values: &[T]) -> Result<()> {
        if let Type::Enum { labels, .. } = self.ty {
            let is_known =
                |row: usize| labels.binary_search_by_key(&values[row].widen(), |(_, number)| number.widen()).is_ok();
            return self
                .source
                .first_misfit(is_known)
                .map_or(Ok(()), |row| Err(self.source.refuse(row, "has no label in", self.ty)));
        }
        let (least, greatest) = self.encoder.bounds(self.ty).ok_or_else(|| self.source.wrong_type(self.ty))?;
        let (least, greatest) =
            (T::wrap(least.max(T::MIN_TOTAL_ORDER.widen())), T::wrap(greatest.min(T::MAX_TOTAL_ORDER.widen())));
        let fits = |value: T| (least <= value) & (value <= greatest);
        if (least, greatest) == (T::MIN_TOTAL_ORDER, T::MAX_TOTAL_ORDER) || vector::all(values, fits) {
            return Ok(());
        }
        self.source
            .first_misfit(|row| fits(values[row]))
            .map_or(Ok(()), |row| Err(self.source.refuse(row, OUT_OF_RANGE, self.ty)))
    }
}

fn resize<T: Whole, W: Whole>(values: &[T]) -> Fixed {
    Fixed::of(vector::map(values, |value| W::wrap(value.widen())))
}
