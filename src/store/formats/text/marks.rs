//! Finds out from a file's own values which decimal mark it has. `1.500` and `1,500` do not show it.

use std::collections::BTreeMap;

use crate::error::error;
use crate::value::spelling::{Spelling, may_be_code};
use crate::{Error, Result};

/// A column is given up once it has this many more values of text than numbers.
const TEXT_LEAD: usize = 16;

/// What the file's syntax says about a value such as `1,2`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// Commas separate its cells, so that is a list unless something shows otherwise.
    Commas,
    /// It could be a program's TSV, whose numbers have points and whose text may be anything.
    Program,
    Spreadsheet,
    /// A spreadsheet takes this delimiter where the comma is the decimal mark.
    Semicolons,
}

impl Origin {
    pub(super) fn may_be_program(self) -> bool {
        matches!(self, Self::Commas | Self::Program)
    }
}

/// What is known of a column apart from its values.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Role {
    Integers,
    Fractions,
    #[default]
    Inferred,
    /// It is not read as numbers, but may hold them.
    Bystander,
}

/// What the values of a column show.
#[derive(Default)]
struct Column {
    role: Role,
    numbers: usize,
    others: usize,
    needs_point: bool,
    needs_comma: bool,
    /// Whether one has both marks, as `1.249,50` has and no list does.
    has_grouped_comma: bool,
    has_bare_integer: bool,
    /// One such as `1,500`.
    has_open_comma: bool,
    /// One such as `1.500`.
    open_point: Option<String>,
}

impl Column {
    fn is_typed(&self) -> bool {
        matches!(self.role, Role::Integers | Role::Fractions)
    }

    /// Whether its values are read as numbers.
    fn is_numeric(&self) -> bool {
        self.is_typed() || (self.role == Role::Inferred && self.others == 0)
    }

    /// No program writes `1.500` beside `12`, or for an integer.
    fn is_unlike_fractions(&self) -> bool {
        let is_padded = self.open_point.as_ref().is_some_and(|text| text.ends_with('0'));
        self.role == Role::Integers || (is_padded && self.has_bare_integer)
    }
}

pub(super) struct Marks {
    origin: Origin,
    /// Whether the load goes on after a value that does not fit.
    keeps_rejects: bool,
    columns: BTreeMap<Vec<u8>, Column>,
}

impl Marks {
    pub(super) fn new(origin: Origin, keeps_rejects: bool) -> Self {
        Self { origin, keeps_rejects, columns: BTreeMap::new() }
    }

    pub(super) fn see(&mut self, name: &[u8], text: &str, role: Role) {
        let Some(column) = self.columns.get_mut(name) else {
            self.columns.insert(name.into(), Column { role, ..Column::default() });
            return self.see(name, text, role);
        };
        if !column.is_typed() && column.others > column.numbers + TEXT_LEAD {
            return;
        }
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            column.numbers += 1;
            column.has_bare_integer = true;
            return;
        }
        let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let marks = match column.is_typed() {
            true => Spelling::default().marks_of(text),
            false if is_padded => [false; 2],
            false => Spelling::default().marks_of(text.trim_end_matches('%')),
        };
        if marks != [false; 2] && !column.is_typed() && may_be_code(text) {
            return;
        }
        match marks {
            [false, false] => return column.others += 1,
            // A value that is rejected may raise a doubt, but must not settle how the others are read.
            [point, comma]
                if point != comma && self.keeps_rejects && role == Role::Integers && has_fraction(text, comma) =>
            {
                column.has_open_comma |= comma;
            }
            [true, false] => column.needs_point = true,
            [false, true] => {
                column.needs_comma = true;
                column.has_grouped_comma |= text.contains(',') && text.contains(['.', ' ', '\u{a0}', '\u{202f}', '€']);
            }
            [true, true] if text.contains('.') => {
                if column.open_point.is_none() || text.ends_with('0') {
                    column.open_point = Some(text.into());
                }
            }
            [true, true] => column.has_open_comma |= text.contains(','),
        }
        column.numbers += 1;
    }

    fn numeric(&self) -> impl Iterator<Item = &Column> {
        self.columns.values().filter(|column| column.is_numeric())
    }

    /// Whether more rows could still decide something that matters. `is_far` says that many have been read.
    pub(super) fn is_open(&self, is_far: bool) -> bool {
        if self.numeric().any(|column| column.needs_point) || matches!(self.decimal_comma(), Ok(Some(_))) {
            return false;
        }
        // A program's decimals of three places would be read to their end for nothing.
        let doubts_points = !(is_far && self.origin.may_be_program());
        self.numeric().any(|column| {
            (column.has_open_comma && (column.is_typed() || self.origin != Origin::Commas))
                || (column.open_point.is_some() && doubts_points)
                || (column.role == Role::Fractions && !self.origin.may_be_program())
        })
    }

    /// Whether it has numbers such as `1.500`, and no other with a point.
    pub(super) fn has_only_open_points(&self) -> bool {
        self.numeric().any(|column| column.open_point.is_some()) && !self.numeric().any(|column| column.needs_point)
    }

    /// `None` reads a point as the decimal mark, and takes nothing for a number that a comma would change.
    pub(super) fn decimal_comma(&self) -> Result<Option<bool>> {
        let needs_point = self.numeric().any(|column| column.needs_point);
        let needs_comma = self.numeric().any(|column| column.needs_comma);
        if needs_point && !needs_comma {
            return Ok(Some(false));
        }
        let is_witness = |column: &&Column| {
            column.needs_comma && (column.is_numeric() || (!needs_comma && column.numbers > column.others))
        };
        let witnesses: Vec<_> = self.columns.values().filter(is_witness).collect();
        let is_sure = |column: &&Column| column.is_typed() || column.has_grouped_comma || !self.origin.may_be_program();
        let is_comma_sure = witnesses.iter().any(is_sure);
        let has_open_comma = self.numeric().any(|column| column.has_open_comma);
        let is_in_doubt = |column: &Column| match (needs_point, witnesses.is_empty()) {
            (true, _) => is_comma_sure,
            (false, false) => !is_comma_sure,
            (false, true) => has_open_comma || (self.origin == Origin::Semicolons && column.is_unlike_fractions()),
        };
        let mut has_open_point = false;
        for (name, column) in &self.columns {
            let is_unsettled = column.is_numeric() && !column.needs_point && !column.needs_comma;
            match column.open_point.as_ref().filter(|_| is_unsettled) {
                Some(text) if is_in_doubt(column) => {
                    return Err(open_point(&format!("{text:?}")).in_column(&String::from_utf8_lossy(name)));
                }
                found => has_open_point |= found.is_some(),
            }
        }
        let is_comma = match needs_comma {
            true => !needs_point && (is_comma_sure || self.origin != Origin::Commas),
            false => is_comma_sure && has_open_point,
        };
        Ok(is_comma.then_some(true))
    }
}

fn has_fraction(text: &str, decimal_comma: bool) -> bool {
    let number = Spelling { decimal_comma: Some(decimal_comma), ..Spelling::default() }.number(text);
    number.is_ok_and(|it| it.text.contains('.') && !it.text.trim_end_matches('0').ends_with('.'))
}

pub(super) fn open_point(value: &str) -> Error {
    error!(
        Value,
        "the point in {value} could be the decimal mark or separate thousands";
        "say which with <decimal_comma>"
    )
}
