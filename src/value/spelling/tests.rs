use super::*;
use crate::limits::Depth;
use crate::value::scalar::write_text;

fn read(spelling: &Spelling, ty: &str, text: &str) -> Result<String, Misfit> {
    let (ty, mut bytes, mut out) = (Type::parse(ty, Depth::default()).unwrap(), Vec::new(), Vec::new());
    spelling.parse(&ty, text, &Zone::utc(), &mut bytes)?;
    write_text(&ty, &bytes, &Zone::utc(), &mut out).unwrap();
    Ok(String::from_utf8(out).unwrap())
}

#[test]
fn the_usual_spellings_give_one_value() {
    for (ty, value, texts) in [
        ("Decimal(9, 2)", "-1234.5", "-1234.5| -1234.50 |-1,234.5|(1,234.50)|−1 234.5|-$1,234.50|1234.5-|-1.2345e3"),
        ("Int64", "1234567", "1234567|+01234567|1234567.0|1,234,567|12,34,567|1'234'567"),
        ("Bool", "true", "true|TRUE|1|Yes|y|t"),
        ("Float64", "-inf", "-inf|-Infinity"),
        (
            "Date",
            "2026-07-13",
            "2026-07-13|2026/7/13|20260713|13/07/2026|7/13/2026|13.07.2026|13-Jul-2026|July 13th, 2026",
        ),
        ("Date", "2026-07-01", "1.7.2026|2026-07-01 00:00:00"),
        (
            "DateTime('Europe/Berlin')",
            "2026-07-13 21:05:00",
            "2026-07-13 21:05|2026-07-13T19:05:00.000Z|7/13/2026 9:05 PM|2026-07-13 19:05:00 UTC|2026-07-13 14:05:00-0500\
             |2026-07-13 21:05:00+02|1783969500|1783969500000",
        ),
        ("Time64(3)", "-100:00:01.500", "-100:00:01.5"),
        ("Time", "00:05:00", "0:05|12:05 am"),
    ] {
        for text in texts.split('|') {
            assert_eq!(read(&Spelling::default(), ty, text).as_deref(), Ok(value), "{text}");
        }
    }
}

#[test]
fn what_is_ambiguous_needs_its_option() {
    let told = Spelling {
        decimal_comma: Some(true),
        date_format: Some(date_pattern("dd/mm/yy").unwrap().into()),
        ..Spelling::default()
    };
    for (ty, text, misfit, value) in [
        ("Float64", "1,234", Misfit::DecimalMark, "1.234"),
        ("Float64", "1.234,5", Misfit::DecimalMark, "1234.5"),
        ("Int32", "1.234", Misfit::DecimalMark, "1234"),
        ("DateTime", "01/07/26 9:00", Misfit::DateOrder, "2026-07-01 09:00:00"),
    ] {
        assert_eq!(read(&Spelling::default(), ty, text), Err(misfit), "{text}");
        assert_eq!(read(&told, ty, text).unwrap(), value);
    }
    assert_eq!(read(&Spelling::default(), "Date", "01/07/2026"), Err(Misfit::DateOrder));
}

#[test]
fn nothing_is_lost_in_silence() {
    let lossless = Spelling { lossless: true, ..Spelling::default() };
    for (ty, text) in [
        ("Int64", "1.23457E+11"),
        ("Int8", "128"),
        ("Int8", "1.5"),
        ("Int32", "1,23"),
        ("Float64", "5%"),
        ("Float32", "1e300"),
        ("Decimal(9, 2)", "0.125"),
        ("Date", "2026-02-30"),
        ("Date", "46204"),
        ("Date", "2026-07-01 12:00:00"),
        ("DateTime", "2026-07-01 24:00:00"),
        ("DateTime", "2026-07-01 12:00:00.5"),
        ("DateTime", "2026-07-01 12:00:00 CEST"),
        ("DateTime('Europe/Berlin')", "2026-10-25 02:30:00"),
    ] {
        assert!(read(&Spelling::default(), ty, text).is_err(), "{text} as {ty}");
    }
    for (ty, text) in
        [("Int64", "007"), ("Int64", "+49"), ("Float64", "12345678901234567.89"), ("Float64", "1e-400"), ("Bool", "no")]
    {
        assert!(read(&lossless, ty, text).is_err(), "{text} as {ty}");
    }
}
