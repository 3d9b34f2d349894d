//! Functions on text. DataFusion counts characters, where the server's plain functions count bytes.

use super::super::value::Value;
use super::Call;
use crate::quote;
use crate::release::Feature;

/// The server refuses to repeat or pad much further.
const MAX_REPEATS: i64 = 1000;

pub(super) fn call(call: &Call) -> Option<Value> {
    let text = call.text(0)?;
    let unary = |name: &str| format!("{name}({text})");
    let binary = |name: &str| Some(format!("{name}({text}, {})", call.text(1)?));
    let repeats = || call.literal_integer(1).filter(|count| (0..=MAX_REPEATS).contains(count));
    call.returns(match (call.name, call.args.len()) {
        ("character_length", 1) => unary("lengthUTF8"),
        ("octet_length", 1) => unary("length"),
        ("bit_length", 1) => format!("8 * length({text})"),
        ("upper", 1) => unary("upperUTF8"),
        ("lower", 1) => unary("lowerUTF8"),
        ("reverse", 1) => unary("reverseUTF8"),
        ("md5", 1) => format!("lower(hex(MD5({text})))"),
        ("starts_with", 2) => binary("startsWith")?,
        ("ends_with", 2) => binary("endsWith")?,
        ("contains", 2) => format!("{} > 0", binary("position")?),
        ("strpos", 2) => binary("positionUTF8")?,
        ("replace", 3)
            if call.release.has(Feature::EmptyPatterns)
                || call.literal_text(1).is_some_and(|from| !from.is_empty()) =>
        {
            format!("replaceAll({text}, {}, {})", call.text(1)?, call.text(2)?)
        }
        ("repeat", 2) => format!("repeat({text}, {})", repeats()?),
        ("substr", 2) => format!("substringUTF8({text}, {})", call.literal_integer(1)?.max(1)),
        ("substr", 3) => {
            // Positions before the first count towards the length.
            let (start, length) = (call.literal_integer(1)?, call.literal_integer(2).filter(|length| *length >= 0)?);
            format!("substringUTF8({text}, {}, {})", start.max(1), (start + length - start.max(1)).max(0))
        }
        ("left", 2) => format!("leftUTF8({text}, {})", call.literal_integer(1)?),
        ("right", 2) if call.literal_integer(1)? < 0 => {
            format!("substringUTF8({text}, {})", 1 - call.literal_integer(1)?)
        }
        ("right", 2) => format!("rightUTF8({text}, {})", call.literal_integer(1)?),
        ("btrim", _) => trim("trimBoth", &text, call)?,
        ("ltrim", _) => trim("trimLeft", &text, call)?,
        ("rtrim", _) => trim("trimRight", &text, call)?,
        ("lpad" | "rpad", arguments) => {
            let fill = if arguments == 3 { call.literal_text(2).filter(|fill| !fill.is_empty())? } else { " " };
            let name = if call.name == "lpad" { "leftPadUTF8" } else { "rightPadUTF8" };
            format!("{name}({text}, {}, {})", repeats()?, quote::string(fill))
        }
        ("split_part", 3) => split_part(&text, call)?,
        ("concat", _) => {
            let parts = (0..call.args.len()).map(|at| Some(format!("ifNull({}, '')", call.text(at)?)));
            return Value::typed(format!("concat({})", parts.collect::<Option<Vec<_>>>()?.join(", ")), call.to, false);
        }
        ("concat_ws", 2..) => {
            // It skips the elements that are NULL.
            let parts = (1..call.args.len()).map(|at| call.text(at)).collect::<Option<Vec<_>>>()?.join(", ");
            let sql = format!("arrayStringConcat([{parts}], {})", quote::string(call.literal_text(0)?));
            return Value::typed(sql, call.to, false);
        }
        _ => return None,
    })
}

/// The server trims bytes, which are characters only in ASCII.
fn trim(name: &str, text: &str, call: &Call) -> Option<String> {
    if call.args.len() == 1 {
        return Some(format!("{name}({text})"));
    }
    let characters = call.literal_text(1).filter(|characters| characters.is_ascii() && !characters.is_empty())?;
    Some(format!("{name}({text}, {})", quote::string(characters)))
}

fn split_part(text: &str, call: &Call) -> Option<String> {
    let (separator, position) = (call.literal_text(1)?, call.literal_integer(2)?);
    // From the end, a separator that overlaps itself splits elsewhere.
    if separator.is_empty() || position == 0 || (position < 0 && separator.chars().count() > 1) {
        return None;
    }
    let part = format!("arrayElement(splitByString({}, ifNull({text}, '')), {position})", quote::string(separator));
    Some(if call.has_nullable_argument() { format!("if({text} IS NULL, NULL, {part})") } else { part })
}
