//! Finds out from a file's own values which decimal mark and which order of dates it has.

use std::collections::HashMap;

use crate::native::value::spelling::Spelling;

/// What the values of a column allow: the first way is the point or the month first, and the second the other.
#[derive(Clone, Copy, Default)]
struct Votes {
    needs: [bool; 2],
    /// Whether a value has a different meaning each way.
    is_open: bool,
    /// Whether a value has none.
    is_void: bool,
}

impl Votes {
    fn add(&mut self, allows: [bool; 2], differs: bool) {
        match allows {
            [false, false] => self.is_void = true,
            [true, true] => self.is_open |= differs,
            one => self.needs = [self.needs[0] | one[0], self.needs[1] | one[1]],
        }
    }
}

/// Which kinds of value a column is looked at for.
#[derive(Clone, Copy)]
pub(super) struct Kinds {
    pub numbers: bool,
    pub dates: bool,
}

pub(super) struct Evidence {
    spelling: Spelling,
    /// For numbers and for dates.
    columns: HashMap<Vec<u8>, [Votes; 2]>,
}

impl Evidence {
    pub(super) fn new(spelling: Spelling) -> Self {
        Self { spelling, columns: HashMap::new() }
    }

    pub(super) fn see(&mut self, column: &[u8], text: &[u8], kinds: Kinds) {
        let Some(text) = str::from_utf8(text.trim_ascii()).ok().filter(|text| !text.is_empty()) else { return };
        if !self.columns.contains_key(column) {
            self.columns.insert(column.into(), Default::default());
        }
        // Where types are inferred, a value that is no number makes its column text, and its other values say nothing.
        let (counts_void, Some([numbers, dates])) = (self.spelling.lossless, self.columns.get_mut(column)) else {
            return;
        };
        if kinds.numbers && self.spelling.decimal_comma.is_none() && !(counts_void && numbers.is_void) {
            numbers.add(self.spelling.marks_of(text), text.contains(','));
        }
        if kinds.dates && self.spelling.date_format.is_none() && !(counts_void && dates.is_void) {
            let orders = self.spelling.orders_of(text);
            // Dots mean that the day comes first, unless a value shows otherwise.
            dates.add(
                orders.map(|date| date.is_some()),
                orders[0] != orders[1] && !text.bytes().take(3).any(|byte| byte == b'.'),
            );
        }
    }

    fn sum(&self, kind: usize) -> Votes {
        let counted =
            self.columns.values().map(|votes| votes[kind]).filter(|votes| !(self.spelling.lossless && votes.is_void));
        counted.fold(Votes::default(), |sum, votes| Votes {
            needs: [sum.needs[0] | votes.needs[0], sum.needs[1] | votes.needs[1]],
            is_open: sum.is_open | votes.is_open,
            is_void: false,
        })
    }

    /// Whether more rows could still decide something that matters.
    pub(super) fn is_open(&self) -> bool {
        [0, 1].map(|kind| self.sum(kind)).iter().any(|votes| votes.is_open && votes.needs == [false; 2])
    }

    pub(super) fn spelling(self) -> Spelling {
        let [decimal_comma, day_first] =
            [0, 1].map(|kind| self.sum(kind).needs).map(|[first, second]| (first != second).then_some(second));
        Spelling { decimal_comma: self.spelling.decimal_comma.or(decimal_comma), day_first, ..self.spelling }
    }
}
