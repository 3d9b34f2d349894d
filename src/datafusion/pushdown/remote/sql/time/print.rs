//! Dates and timestamps as text. It is put together from their fields, since the server's own formats go by its zones.

use arrow::datatypes::DataType;
use chrono::format::{Fixed, Item, Numeric, Pad, StrftimeItems};

use super::super::tree::Comparison::{Eq, Gt, Lt};
use super::super::tree::{Sql, call, choose, to};
use super::super::value::Value;
use super::calendar::{Moment, modulo};

const MONTHS: &str = "January February March April May June July August September October November December";
const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";

/// As `CAST` prints it: `2026-02-03`, or `2026-02-03T04:05:06.700+01:00`.
pub(crate) fn standard(value: &Value) -> Option<Sql> {
    let DataType::Timestamp(_, zone) = &value.data_type else { return formatted(value, "%F") };
    let moment = Moment::new(value).filter(|moment| moment.clock.keeps_minutes())?;
    let mut parts = vec![formatted(value, "%FT%T")?];
    if moment.per_second > Some(1) {
        parts.push(call!(
            "replaceRegexpOne",
            call!("concat", ".", padded(moment.nanosecond()?, 9, "0")),
            r"\.000000000$|(000)+$",
            ""
        ));
    }
    if zone.is_some() {
        let offset = moment.clock.offset(&moment.seconds());
        let [hours, minutes] =
            [call!("intDiv", call!("abs", &offset), 3600), call!("intDiv", call!("abs", &offset) % 3600, 60)];
        let signed =
            call!("concat", choose(offset.is(Lt, 0), "-", "+"), padded(hours, 2, "0"), ":", padded(minutes, 2, "0"));
        parts.push(choose(offset.is(Eq, 0), "Z", signed));
    }
    Some(Sql::call("concat", parts))
}

/// By a format of `to_char`.
pub(crate) fn formatted(value: &Value, format: &str) -> Option<Sql> {
    let moment = Moment::new(value)?;
    let name = |names: &str, field: &str, letters: usize| {
        let names = names.split(' ').map(|name| Sql::from(&name[..letters.min(name.len())]));
        Some(call!("arrayElement", Sql::array(names), call!("ifNull", moment.field(field)?, 1)))
    };
    let part = |item| match item {
        Item::Literal(text) | Item::Space(text) => Some(text.into()),
        Item::Numeric(number, pad) => numeric(&moment, &number, pad),
        Item::Fixed(Fixed::ShortMonthName) => name(MONTHS, "month", 3),
        Item::Fixed(Fixed::LongMonthName) => name(MONTHS, "month", usize::MAX),
        Item::Fixed(Fixed::ShortWeekdayName) => name(WEEKDAYS, "isodow", 3),
        Item::Fixed(Fixed::LongWeekdayName) => name(WEEKDAYS, "isodow", usize::MAX),
        Item::Fixed(Fixed::UpperAmPm) => Some(choose(moment.field("hour")?.is(Lt, 12), "AM", "PM")),
        _ => None,
    };
    let text =
        Sql::call("concat", StrftimeItems::new(format).map(part).chain([Some("".into())]).collect::<Option<Vec<_>>>()?);
    Some(if value.nullable { choose(value.sql.is_null(true), Sql::null(), text) } else { text })
}

fn numeric(moment: &Moment, number: &Numeric, pad: Pad) -> Option<Sql> {
    let (field, width) = match number {
        Numeric::Year | Numeric::IsoYear if pad == Pad::Zero => {
            return Some(year(moment, moment.field(if *number == Numeric::Year { "year" } else { "isoyear" })?));
        }
        Numeric::YearMod100 => (modulo(moment.field("year")?, 100), 2),
        Numeric::Quarter => (moment.field("quarter")?, 1),
        Numeric::Month => (moment.field("month")?, 2),
        Numeric::IsoWeek => (moment.field("week")?, 2),
        Numeric::Day => (moment.field("day")?, 2),
        Numeric::Ordinal => (moment.field("doy")?, 3),
        Numeric::NumDaysFromSun => (moment.field("dow")?, 1),
        Numeric::WeekdayFromMon => (moment.field("isodow")?, 1),
        Numeric::Hour => (moment.field("hour")?, 2),
        Numeric::Hour12 => ((moment.field("hour")? + 11) % 12 + 1, 2),
        Numeric::Minute => (moment.field("minute")?, 2),
        Numeric::Second => (moment.field("second")?, 2),
        _ => return None,
    };
    Some(match pad {
        Pad::None => to("String", field),
        Pad::Zero => padded(field, width, "0"),
        Pad::Space => padded(field, width, " "),
    })
}

/// Outside 0000 to 9999 it has a sign.
fn year(moment: &Moment, year: Sql) -> Sql {
    if moment.is_narrow {
        return to("String", year);
    }
    let digits = choose(
        call!("abs", &year).is(Gt, 9999),
        to("String", call!("abs", &year)),
        padded(call!("abs", &year), 4, "0"),
    );
    call!("concat", call!("multiIf", year.is(Lt, 0), "-", year.is(Gt, 9999), "+", ""), digits)
}

fn padded(number: Sql, width: u8, fill: &str) -> Sql {
    call!("leftPad", to("String", number), width, fill)
}
