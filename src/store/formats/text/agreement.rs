//! What the text files of one load must have in common.

use super::backslashes::BACKSLASH_ADVICE;
use super::marks::open_point;
use super::survey::{Survey, Syntax};
use crate::Result;
use crate::error::bail;

/// Each file comes with its name.
pub(crate) fn agree(files: &mut [(&str, &mut Survey)]) -> Result<()> {
    check_marks(files)?;
    keep_to_one_backslash_rule(files)
}

/// A file that does not show its decimal mark may well have that of the others.
fn check_marks(files: &[(&str, &mut Survey)]) -> Result<()> {
    let with_commas = files.iter().find(|(_, survey)| survey.spelling.decimal_comma == Some(true));
    match (files.iter().find(|(_, survey)| survey.assumes_point), with_commas) {
        (Some((open, _)), Some((other, _))) => {
            Err(open_point("its numbers").context(format_args!("{open}, beside the decimal commas of {other}")))
        }
        _ => Ok(()),
    }
}

/// The TSV files all have escapes, or none has. One that looks otherwise must do without backslashes.
fn keep_to_one_backslash_rule(files: &mut [(&str, &mut Survey)]) -> Result<()> {
    let showing = |escapes| files.iter().find(|(_, survey)| habit(survey) == Some((escapes, true)));
    let escapes = match (showing(true), showing(false)) {
        (Some((escaped, _)), Some((literal, _))) => {
            bail!(
                Malformed,
                "backslashes look like escapes in {escaped} and like text in {literal}";
                BACKSLASH_ADVICE
            )
        }
        (None, Some(_)) => false,
        _ => files.iter().filter_map(|(_, survey)| habit(survey)).any(|(escapes, _)| escapes),
    };
    for (_, survey) in files {
        survey.refuses_backslashes = habit(survey).is_some_and(|(own, _)| own != escapes);
    }
    Ok(())
}

/// For TSV: whether it has escapes, and whether its first rows have a backslash that this matters for.
fn habit(survey: &Survey) -> Option<(bool, bool)> {
    let Syntax::Delimited(layout) = &survey.syntax else { return None };
    layout.shows_backslash.map(|is_shown| (layout.dialect.escapes, is_shown))
}
