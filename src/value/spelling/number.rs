//! Numbers with grouped digits, a decimal comma, a currency sign or brackets for a minus.

use std::borrow::Cow;

use super::{Misfit, Spelling};

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
/// What may stand between groups of digits, besides the mark that is not the decimal one.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
const SPECIAL: [&str; 3] = ["nan", "inf", "infinity"];
/// Any number with this many digits survives a trip through Float64.
const SAFE_DIGITS: usize = 15;

/// A number in the form that a program reads: `-1234.5e3`.
#[derive(Debug, Default)]
pub(crate) struct Number<'a> {
    pub text: Cow<'a, str>,
    /// Whether it is NaN or an infinity.
    pub is_special: bool,
    pub has_exponent: bool,
    /// Whether it is written as an address or a phone number could be.
    pub may_be_code: bool,
    /// The digits that it needs before the point, and those that it has after it.
    pub whole_digits: usize,
    pub scale: usize,
}

impl Number<'_> {
    pub(crate) fn is_integer(&self) -> bool {
        !self.is_special && !self.has_exponent && !self.text.contains('.')
    }
}

impl Spelling {
    pub(crate) fn number<'a>(&self, text: &'a str) -> Result<Number<'a>, Misfit> {
        let comma = self.decimal_comma == Some(true);
        match self.with_mark(text, comma) {
            Some(_) if self.decimal_comma.is_none() && text.contains(',') && self.with_mark(text, true).is_some() => {
                Err(Misfit::DecimalMark)
            }
            Some(number) => Ok(number),
            None if self.with_mark(text, !comma).is_some() => Err(Misfit::DecimalMark),
            None => Err(Misfit::Invalid),
        }
    }

    /// Whether the text is a number with a decimal point, and whether it is one with a decimal comma.
    pub(crate) fn marks_of(&self, text: &str) -> [bool; 2] {
        [false, true].map(|comma| self.with_mark(text, comma).is_some())
    }

    fn with_mark<'a>(&self, text: &'a str, comma: bool) -> Option<Number<'a>> {
        let (is_negative, body) = if self.lossless { split_minus(text) } else { undecorated(text) };
        let is_special =
            |word: &&str| if self.lossless { ["NaN", word].contains(&body) } else { word.eq_ignore_ascii_case(body) };
        if SPECIAL.iter().take(if self.lossless { 2 } else { 3 }).any(is_special) {
            let text = format!("{}{body}", if is_negative { "-" } else { "" }).into();
            return Some(Number { text, is_special: true, ..Number::default() });
        }
        let (mark, other) = if comma { (',', '.') } else { ('.', ',') };
        let (mantissa, exponent) = body.find(['e', 'E']).map_or((body, ""), |at| body.split_at(at));
        let power: i16 = exponent.get(1..).map_or(Some(0), |power| power.parse().ok())?;
        let (whole, fraction) = mantissa.split_once(mark).map_or((mantissa, None), |(whole, part)| (whole, Some(part)));
        let digits: Cow<'_, str> = match is_digits(whole) {
            true => whole.into(),
            // Only a file's decimal mark shows that it groups its digits so.
            false if self.lossless && fraction.is_none() && self.decimal_comma.is_none() => return None,
            false => ungrouped(whole, other)?.into(),
        };
        let places = fraction.unwrap_or_default();
        let has_padding = digits.len() > 1 && digits.starts_with('0');
        if !is_digits(places) || digits.len() + places.len() == 0 || (self.lossless && has_padding) {
            return None;
        }
        let is_plain = matches!(digits, Cow::Borrowed(_))
            && !(comma && fraction.is_some())
            && text.strip_suffix(body) == Some(if is_negative { "-" } else { "" });
        let (sign, point) = (if is_negative { "-" } else { "" }, if fraction.is_some() { "." } else { "" });
        Some(Number {
            text: if is_plain { text.into() } else { format!("{sign}{digits}{point}{places}{exponent}").into() },
            is_special: false,
            has_exponent: !exponent.is_empty(),
            may_be_code: !is_plain && fraction.is_none() && may_be_code(text),
            whole_digits: digits.trim_start_matches('0').len().saturating_add_signed(power.into()),
            scale: places.len().saturating_add_signed(-isize::from(power)),
        })
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn split_minus(text: &str) -> (bool, &str) {
    text.strip_prefix('-').map_or((false, text), |body| (true, body))
}

/// `($1,200)`, `-€ 5`, `5-` and `+5` as a sign and the digits.
fn undecorated(text: &str) -> (bool, &str) {
    let bare = |text| str::trim(str::trim_matches(text, CURRENCIES));
    let text = bare(text);
    let in_brackets = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
    match in_brackets.or_else(|| text.strip_prefix(['-', '−'])).or_else(|| text.strip_suffix('-')) {
        Some(body) => (true, bare(body)),
        None => (false, bare(text.strip_prefix('+').unwrap_or(text))),
    }
}

/// `1,234,567` or, as in India, `12,34,567` without the separators.
fn ungrouped(whole: &str, other_mark: char) -> Option<String> {
    let separator = whole.chars().find(|c| *c == other_mark || SPACERS.contains(c))?;
    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let is_regular = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && [2, 3].iter().any(|len| middle.iter().all(|group| group.len() == *len));
    Some(groups.concat()).filter(|digits| is_regular && is_digits(digits))
}

/// Whether the text has the shape of `10.100.200.123`, `555 123 456` or `1.22.333`.
pub(crate) fn may_be_code(text: &str) -> bool {
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let Some(separator) = text.chars().find(|c| !c.is_ascii_digit()) else { return false };
    let groups: Vec<_> = text.split(separator).collect();
    groups.iter().all(|group| is_digits(group))
        && match (&groups[..], separator) {
            ([_, _, _, _], '.') => groups.iter().all(|group| group.parse::<u8>().is_ok()),
            ([_, second, _, ..], '.' | ' ') if second.len() != 3 => true,
            ([_, _, _, ..], ' ') => groups.iter().all(|group| group.len() == 3),
            _ => false,
        }
}

/// Whether the point in `1.234` could separate thousands.
pub(super) fn may_be_grouped(text: &str) -> bool {
    ungrouped(undecorated(text).1, '.').is_some()
}

/// Whether the nearest Float64 prints as the same number.
pub(crate) fn is_exact_float(text: &str) -> bool {
    if text.len() <= SAFE_DIGITS && !text.contains(['e', 'E']) {
        return true;
    }
    let significant = |text: &str| {
        let digits: String =
            text.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    text.parse::<f64>()
        .is_ok_and(|value| value.is_finite() && significant(ryu::Buffer::new().format(value)) == significant(text))
}
