//! Comparisons, patterns and sets.

pub(super) mod compare;
pub(super) mod external;
pub(super) mod like;
pub(super) mod regex;
