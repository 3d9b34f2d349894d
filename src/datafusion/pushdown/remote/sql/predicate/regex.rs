//! Regular expressions. A pattern is parsed as DataFusion parses it, and printed in the part of RE2 that means the same.
//!
//! Flags and named classes are gone by then: `(?i)k\d` becomes `[KkK][0-9٠-٩…]`.

use std::fmt::Write;

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::super::reason::{OrLocal, Reason, Rendered};

/// The ranges and characters of a pattern, counted once for each repetition. RE2's memory has room for these.
const MAX_STATES: usize = 4000;
/// RE2's own limit.
const MAX_REPEATS: usize = 1000;

pub(crate) struct Regex {
    pub pattern: String,
    pub groups: usize,
    /// Whether each group takes part in every match, and only once.
    pub fills_groups: bool,
    pub matches_empty_text: bool,
    pub has_anchors: bool,
    states: usize,
}

impl Regex {
    /// `flags` are those of `regexp_like`.
    pub(crate) fn new(pattern: &str, flags: &str) -> Rendered<Self> {
        flags
            .chars()
            .all(|flag| "imsU".contains(flag))
            .or_local("this flag of a regular expression has no translation")?;
        let flagged = if flags.is_empty() { pattern.to_owned() } else { format!("(?{flags}){pattern}") };
        let tree = ParserBuilder::new().build().parse(&flagged).ok().or_local("the regular expression is not valid")?;
        let properties = tree.properties();
        let mut regex = Self {
            pattern: String::new(),
            groups: properties.explicit_captures_len(),
            fills_groups: true,
            matches_empty_text: properties.minimum_len() == Some(0),
            has_anchors: !properties.look_set().is_empty(),
            states: 0,
        };
        regex.print(&tree, 1, true)?;
        (regex.states <= MAX_STATES).then_some(regex).or_local("the regular expression is too large for the server")
    }

    fn print(&mut self, tree: &Hir, repeats: usize, is_sure: bool) -> Rendered<()> {
        match tree.kind() {
            HirKind::Empty => self.pattern.push_str("(?:)"),
            HirKind::Literal(literal) => {
                let text = str::from_utf8(&literal.0).ok().or_types()?;
                text.chars().for_each(|letter| self.letter(letter, repeats));
            }
            HirKind::Class(class) => {
                let ranges = match class {
                    Class::Unicode(class) => Some(class.clone()),
                    Class::Bytes(class) => class.to_unicode_class(),
                };
                self.pattern.push('[');
                for range in ranges
                    .filter(|class| !class.ranges().is_empty())
                    .or_local("the regular expression matches no text")?
                    .iter()
                {
                    self.states += repeats;
                    let _ = write!(
                        self.pattern,
                        "\\x{{{:X}}}-\\x{{{:X}}}",
                        u32::from(range.start()),
                        u32::from(range.end())
                    );
                }
                self.pattern.push(']');
            }
            HirKind::Look(Look::Start) => self.pattern.push('^'),
            HirKind::Look(Look::End) => self.pattern.push('$'),
            HirKind::Look(Look::WordAscii) => self.pattern.push_str(r"\b"),
            HirKind::Look(_) => return Err(Reason::new("RE2 knows the edges of words and lines in another way")),
            HirKind::Repetition(repetition) => {
                let repeats = repeats * repetition.max.unwrap_or(repetition.min).max(1) as usize;
                let loops_on_nothing =
                    repetition.sub.properties().minimum_len() == Some(0) && repetition.max != Some(1);
                (repeats <= MAX_REPEATS && !loops_on_nothing).or_local("RE2 reads this repetition in another way")?;
                self.group("(?:", [&*repetition.sub], repeats, false)?;
                let _ = match (repetition.min, repetition.max) {
                    (0, None) => write!(self.pattern, "*"),
                    (least, None) => write!(self.pattern, "{{{least},}}"),
                    (least, Some(most)) => write!(self.pattern, "{{{least},{most}}}"),
                };
                self.pattern.extend((!repetition.greedy).then_some('?'));
            }
            HirKind::Capture(capture) => {
                self.fills_groups &= is_sure;
                self.group("(", [&*capture.sub], repeats, is_sure)?;
            }
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.print(part, repeats, is_sure))?,
            HirKind::Alternation(choices) => self.group("(?:", choices, repeats, false)?,
        }
        Ok(())
    }

    fn group<'a>(
        &mut self,
        start: &str,
        choices: impl IntoIterator<Item = &'a Hir>,
        repeats: usize,
        is_sure: bool,
    ) -> Rendered<()> {
        for (at, choice) in choices.into_iter().enumerate() {
            self.pattern.push_str(if at == 0 { start } else { "|" });
            self.print(choice, repeats, is_sure)?;
        }
        self.pattern.push(')');
        Ok(())
    }

    /// The server looks for the plain text in a pattern by itself, and takes a class for none.
    fn letter(&mut self, letter: char, repeats: usize) {
        self.states += repeats;
        match letter.is_alphanumeric() || " /_:,=@%".contains(letter) {
            true => self.pattern.push(letter),
            false => drop(write!(self.pattern, "[\\x{{{:X}}}]", u32::from(letter))),
        }
    }
}
