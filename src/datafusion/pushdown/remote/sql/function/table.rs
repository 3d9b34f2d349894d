//! The scalar functions that the server can compute. The first row that accepts a call's arguments renders it.

use super::super::reason::Rendered;
use super::super::tree::call;
use super::super::value::Value;
use super::Kind::{Any, Decimal, Float, Integer, List, Map, Text, Time};
use super::{Call, Function, Kind, Rise, conditional, nested, number, pattern, string, time};
use crate::protocol::release::Feature::{ReverseOfAnyText, TrimCharacters, UnicodeCase};

const fn row(name: &'static str, arguments: &'static [Kind], render: fn(&Call) -> Rendered<Value>) -> Function {
    Function { name, arguments, more: None, render, needs: None, rise: None }
}

const WITH_FIRST: Option<Rise> = Some(Rise { argument: 0, reads_wall: false, within: None });

#[rustfmt::skip]
pub(crate) static FUNCTIONS: &[Function] = &[
    row("nullif", &[Any, Any], conditional::null_if),
    row("greatest", &[Any], conditional::extreme).more(Any),
    row("least", &[Any], conditional::extreme).more(Any),

    row("abs", &[Integer], number::integer_abs),
    row("abs", &[Decimal], number::on_decimal),
    row("abs", &[Float], number::on_float),
    row("floor", &[Decimal], number::on_decimal).rises(|_| WITH_FIRST),
    row("floor", &[Float], number::on_float),
    row("ceil", &[Decimal], number::on_decimal).rises(|_| WITH_FIRST),
    row("ceil", &[Float], number::on_float),
    row("round", &[Decimal], number::on_decimal).more(Integer).rises(|_| WITH_FIRST),
    row("round", &[Float], number::round_float).more(Integer),
    row("trunc", &[Decimal], number::on_decimal).more(Integer).rises(|_| WITH_FIRST),
    row("trunc", &[Float], number::round_float).more(Integer),
    row("sqrt", &[Float], number::square_root),
    row("signum", &[Float], number::sign),
    row("isnan", &[Float], |c| c.returns(call!("isNaN", &c.value(0)?))),
    row("iszero", &[Float], number::is_zero),

    row("character_length", &[Text], |c| c.on_text("lengthUTF8")),
    row("octet_length", &[Text], |c| c.on_text("length")),
    row("bit_length", &[Text], |c| c.returns(call!("length", c.text(0)?) * 8)),
    row("ascii", &[Text], string::code_point),
    row("upper", &[Text], |c| c.on_text("upperUTF8")).needs(UnicodeCase),
    row("lower", &[Text], |c| c.on_text("lowerUTF8")).needs(UnicodeCase),
    row("reverse", &[Text], |c| c.on_text("reverseUTF8")).needs(ReverseOfAnyText),
    row("md5", &[Text], |c| c.returns(call!("lower", call!("hex", call!("MD5", c.text(0)?))))),
    row("starts_with", &[Text, Text], |c| c.on_text("startsWith")),
    row("ends_with", &[Text, Text], |c| c.on_text("endsWith")),
    row("contains", &[Text, Text], string::contains),
    row("strpos", &[Text, Text], |c| c.on_text("positionUTF8")),
    row("replace", &[Text, Text, Text], string::replace),
    row("repeat", &[Text, Integer], string::repeat),
    row("substr", &[Text, Integer], string::substring).more(Integer),
    row("left", &[Text, Integer], string::left),
    row("right", &[Text, Integer], string::right),
    row("btrim", &[Text], |c| c.on_text("trimBoth")),
    row("btrim", &[Text, Text], |c| string::trim(c, "trimBoth")).needs(TrimCharacters),
    row("ltrim", &[Text], |c| c.on_text("trimLeft")),
    row("ltrim", &[Text, Text], |c| string::trim(c, "trimLeft")).needs(TrimCharacters),
    row("rtrim", &[Text], |c| c.on_text("trimRight")),
    row("rtrim", &[Text, Text], |c| string::trim(c, "trimRight")).needs(TrimCharacters),
    row("lpad", &[Text, Integer], |c| string::pad(c, "leftPadUTF8")).more(Text),
    row("rpad", &[Text, Integer], |c| string::pad(c, "rightPadUTF8")).more(Text),
    row("split_part", &[Text, Text, Integer], string::split_part),
    row("concat", &[Text], string::concat).more(Text),
    row("concat_ws", &[Text, Text], string::concat_with).more(Text),
    row("regexp_like", &[Text, Text], pattern::like).more(Text),
    row("regexp_replace", &[Text, Text, Text], pattern::replace).more(Text),

    row("date_part", &[Text, Time], time::part).rises(time::part_rises),
    row("date_trunc", &[Text, Time], time::truncate).rises(time::truncation_rises),
    row("date_bin", &[Any, Time], time::bin).more(Time).rises(time::bin_rises),
    row("from_unixtime", &[Integer], time::from_count).more(Text).rises(|_| WITH_FIRST),
    row("to_timestamp_seconds", &[Integer], time::from_count).rises(|_| WITH_FIRST),
    row("to_timestamp_millis", &[Integer], time::from_count).rises(|_| WITH_FIRST),
    row("to_timestamp_micros", &[Integer], time::from_count).rises(|_| WITH_FIRST),
    row("to_timestamp_nanos", &[Integer], time::from_count).rises(|_| WITH_FIRST),
    row("to_local_time", &[Time], time::to_local_time),
    row("to_char", &[Time, Text], time::to_char),
    row("make_date", &[Integer, Integer, Integer], time::make_date),
    row("to_unixtime", &[Time], time::to_seconds).rises(|_| WITH_FIRST),

    row("get_field", &[Any, Any], nested::fields).more(Any),
    row("array_element", &[List, Integer], nested::element),
    row("array_length", &[List], |c| nested::whole(c, "length")),
    row("empty", &[List], |c| nested::whole(c, "empty")),
    row("cardinality", &[Map], |c| nested::whole(c, "length")),
    row("cardinality", &[List], nested::cardinality),
    row("array_has", &[List, Any], nested::has),
    row("array_has_any", &[List, List], |c| nested::has_some(c, "hasAny")),
    row("array_has_all", &[List, List], |c| nested::has_some(c, "hasAll")),
    row("array_to_string", &[List, Text], nested::join),
    row("array_max", &[List], |c| nested::extreme(c, "maxOrNull")),
    row("array_min", &[List], |c| nested::extreme(c, "minOrNull")),
    row("make_array", &[Any], nested::make_list).more(Any),
    row("struct", &[Any], nested::make_struct).more(Any),
    row("map_extract", &[Map, Any], nested::extract),
    row("map_keys", &[Map], |c| nested::map_side(c, "mapKeys", 0)),
    row("map_values", &[Map], |c| nested::map_side(c, "mapValues", 1)),
];
