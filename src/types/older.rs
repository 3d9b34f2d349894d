//! What stands in for a type on a release that lacks it.

use super::{Alias, Element, Type};
use crate::protocol::release::{Feature, Release};

/// With a scale of 9, this holds 31 years in 64 bits. With 6 it holds 31,000.
const SECONDS_DIGITS: u8 = 18;

impl Type {
    /// The nearest type that `release` has.
    pub(crate) fn on(&self, release: Release) -> Self {
        self.rewrite(&mut |part| part.stand_in(release))
    }

    /// The nearest type of `release` for a column that some rows lack: it holds NULL, or else a tuple's elements do.
    pub(crate) fn optional_on(self, release: Release) -> Self {
        let optional = |element: Element| Element { ty: element.ty.optional_on(release), ..element };
        match self.nullable().on(release) {
            Self::Tuple(elements) => Self::Tuple(elements.into_iter().map(optional).collect()),
            other => other,
        }
    }

    fn stand_in(&self, release: Release) -> Option<Self> {
        let lacks = |feature| !release.has(feature);
        Some(match self {
            Self::BFloat16 if lacks(Feature::BFloat16Type) => Self::Float32,
            _ if self.has_512_bits() && lacks(Feature::Numbers512) => Self::String,
            Self::Time | Self::Time64(_) if lacks(Feature::TimeTypes) => {
                Self::Decimal { precision: SECONDS_DIGITS, scale: self.scale() }
            }
            Self::QBit { element, .. } if lacks(Feature::QBitType) => Self::array(element.on(release)),
            Self::Json(_) if lacks(Feature::JsonType) => Self::String,
            Self::Alias(Alias::Geo("Geometry"), storage) if lacks(Feature::GeometryType) => storage.on(release),
            Self::Alias(Alias::Geo("MultiPoint"), storage) if lacks(Feature::MultiPointType) => storage.on(release),
            Self::Alias(Alias::Geo("LineString" | "MultiLineString"), storage) if lacks(Feature::LineTypes) => {
                storage.on(release)
            }
            Self::Nullable(inner) if matches!(inner.storage(), Self::Tuple(_)) && lacks(Feature::NullableTuple) => {
                inner.on(release)
            }
            Self::Nullable(inner) => inner.on(release).nullable(),
            Self::Variant(members) => Self::variant(members.iter().map(|member| member.on(release)).collect()),
            _ => return None,
        })
    }
}
