//! Replaces parts of a type, at any depth.

use super::{Element, Type};

impl Type {
    /// Replaces each outermost part for which `rule` has a replacement, from left to right.
    ///
    /// It does not look inside a Variant, a JSON or a QBit, whose layout depends on the exact types in them.
    pub(crate) fn rewrite(&self, rule: &mut impl FnMut(&Self) -> Option<Self>) -> Self {
        rule(self).unwrap_or_else(|| match self {
            Self::Nullable(inner) => Self::Nullable(inner.rewrite(rule).into()),
            Self::LowCardinality(inner) => Self::LowCardinality(inner.rewrite(rule).into()),
            Self::Array(inner) => Self::Array(inner.rewrite(rule).into()),
            Self::Map(entry) => Self::Map(entry.rewrite(rule).into()),
            Self::Alias(alias, inner) => Self::Alias(alias.clone(), inner.rewrite(rule).into()),
            Self::Tuple(elements) => {
                let element = |Element { name, ty }: &Element| Element { name: name.clone(), ty: ty.rewrite(rule) };
                Self::Tuple(elements.iter().map(element).collect())
            }
            other => other.clone(),
        })
    }

    /// The same values without LowCardinality, and with an Array for each QBit.
    pub(crate) fn unpacked(&self) -> Self {
        self.rewrite(&mut |part| match part {
            Self::LowCardinality(inner) => Some((**inner).clone()),
            Self::QBit { element, .. } => Some(Self::Array(element.clone())),
            _ => None,
        })
    }

    /// The same without Nullable, at any depth.
    pub(crate) fn without_nulls(&self) -> Self {
        self.rewrite(&mut |part| if let Self::Nullable(inner) = part { Some(inner.without_nulls()) } else { None })
    }

    pub(crate) fn holds_states(&self) -> bool {
        self.contains(&|part| matches!(part, Self::AggregateFunction(_)))
    }

    /// Puts the next of `instead` in the place of each AggregateFunction. An alias around one is dropped.
    pub(crate) fn with_states(&self, instead: &mut impl Iterator<Item = Self>) -> Self {
        self.rewrite(&mut |part| match part {
            Self::AggregateFunction(_) => instead.next(),
            Self::Alias(_, inner) if inner.holds_states() => Some(inner.with_states(instead)),
            _ => None,
        })
    }

    /// The type in which aggregate states travel, since only a server knows where one ends.
    pub(crate) fn states_as_strings(&self) -> Self {
        self.with_states(&mut std::iter::repeat(Self::String))
    }

    /// What a column whose values cannot be read is cast to: its text, or its states as strings.
    pub(crate) fn readable_instead(&self) -> Option<Self> {
        match self {
            Self::Unknown(_) => Some(Self::String.nullable()),
            _ => self.holds_states().then(|| self.states_as_strings()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Depth;

    #[test]
    fn parts_are_replaced_at_any_depth_but_not_in_a_variant() {
        let parsed = |name| Type::parse(name, Depth::default()).unwrap();
        let packed =
            parsed("Map(LowCardinality(String), Tuple(v QBit(Float32, 2), w Variant(LowCardinality(String))))");
        assert_eq!(
            packed.unpacked(),
            parsed("Map(String, Tuple(v Array(Float32), w Variant(LowCardinality(String))))")
        );
        let states = parsed("Tuple(Point, Nested(n AggregateFunction(sum, UInt8)))");
        assert_eq!(states.states_as_strings(), parsed("Tuple(Point, Array(Tuple(n String)))"));
    }
}
