//! Finds out from a file's own values whether its dates have the day or the month first.

use std::collections::HashMap;

use crate::value::spelling::Spelling;

/// What the values of a column allow: the first way is the month first, and the second the day.
#[derive(Clone, Copy, Default)]
struct OrderVotes {
    needs: [bool; 2],
    /// Whether a value has a different meaning each way.
    is_open: bool,
    /// Whether a value has none.
    is_void: bool,
}

impl OrderVotes {
    fn add(&mut self, allows: [bool; 2], differs: bool) {
        match allows {
            [false, false] => self.is_void = true,
            [true, true] => self.is_open |= differs,
            one => self.needs = [self.needs[0] | one[0], self.needs[1] | one[1]],
        }
    }
}

pub(super) struct DateOrders {
    spelling: Spelling,
    columns: HashMap<Vec<u8>, OrderVotes>,
}

impl DateOrders {
    pub(super) fn new(spelling: Spelling) -> Self {
        Self { spelling, columns: HashMap::new() }
    }

    pub(super) fn see(&mut self, column: &[u8], text: &str) {
        let Some(votes) = self.columns.get_mut(column) else {
            self.columns.insert(column.into(), OrderVotes::default());
            return self.see(column, text);
        };
        // Where types are inferred, a value that is no date makes its column text, and its other values say nothing.
        if self.spelling.lossless && votes.is_void {
            return;
        }
        let orders = self.spelling.orders_of(text);
        // Dots mean that the day comes first, unless a value shows otherwise.
        let differs = orders[0] != orders[1] && !text.bytes().take(3).any(|byte| byte == b'.');
        votes.add(orders.map(|date| date.is_some()), differs);
    }

    fn sum(&self) -> OrderVotes {
        let counted = self.columns.values().filter(|votes| !(self.spelling.lossless && votes.is_void));
        counted.fold(OrderVotes::default(), |sum, votes| OrderVotes {
            needs: [sum.needs[0] | votes.needs[0], sum.needs[1] | votes.needs[1]],
            is_open: sum.is_open | votes.is_open,
            is_void: false,
        })
    }

    /// Whether more rows could still decide something that matters.
    pub(super) fn is_open(&self) -> bool {
        let sum = self.sum();
        sum.is_open && sum.needs == [false; 2]
    }

    pub(super) fn day_first(&self) -> Option<bool> {
        let [month, day] = self.sum().needs;
        (month != day).then_some(day)
    }
}
