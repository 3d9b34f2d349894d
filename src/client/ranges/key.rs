//! Ranges of a sorting key, in the server's own order. NULL and NaN count as one value above all others.
//!
//! A comparison of tuples would be shorter, but it is NULL or false for those, and the index makes less of it.

use crate::sql::quote::{self, cast};
use crate::types::{Type, Zone};

/// A longer string is cut, which moves the bound only a little.
const MAX_BOUND_BYTES: usize = 128;
/// No type has this name, so asking for it fails a statement while the server analyses it.
pub(crate) const CHANGED_TYPE: &str = "a_column_changed_its_type";

/// The leading parts of a key, each as the server prints it. `None` is NULL or NaN.
pub(super) type Bound = Vec<Option<Vec<u8>>>;

/// SQL that is true for the rows wanted, or `None` if no row is.
type Condition = Option<String>;

/// A column or expression of a sorting key.
pub(super) struct KeyPart {
    sql: String,
    /// What a bound is compared with.
    operand: String,
    ty: Type,
    type_name: String,
}

impl KeyPart {
    pub(super) fn new(printed: &str, is_column: bool, ty: &Type, type_name: &str) -> Option<Self> {
        use Type::{Bool, Date, Date32, DateTime, DateTime64, Decimal, Enum, FixedString, Int, Ipv4, Ipv6, Uuid};
        let orders = matches!(ty.base(), Bool | Int { .. } | Decimal { .. } | Type::Float32 | Type::Float64)
            || ty.base().is_moment()
            || matches!(ty.base(), Type::String | FixedString(_) | Enum { .. } | Uuid | Ipv4 | Ipv6);
        let sql = format!("({printed})");
        // A bound on a bare time would also skip partitions by a key such as `toDate(ts)`, which wraps around before
        // 1970 and can follow the session's zone. The sorting key sees through these functions, and that key does not.
        let operand = match ty.base() {
            Date | Date32 if is_column => format!("toDate32{sql}"),
            DateTime(_) | DateTime64(..) if is_column => format!("toTimeZone({sql}, 'UTC')"),
            _ => sql.clone(),
        };
        orders.then(|| Self { sql, operand, ty: ty.clone(), type_name: type_name.to_owned() })
    }

    /// For a column of this part's values: their text for a [`Bound`], and what to sort that by.
    ///
    /// Text can be read back as another value, as a clamped date is. So the order is that of the value read back.
    pub(super) fn sample(&self, column: &str) -> (String, String) {
        let value = match self.ty.base() {
            // Adding zero turns -0 into 0.
            Type::Float32 | Type::Float64 => format!("if(isNaN({column}), NULL, {column} + 0)"),
            Type::DateTime(_) | Type::DateTime64(..) => format!("toTimeZone({column}, 'UTC')"),
            _ => column.to_owned(),
        };
        let text = cast(&format!("substring(toString({value}), 1, {MAX_BOUND_BYTES})"), &Type::String.nullable());
        let key = cast(&text, &self.bound_type().nullable());
        (format!("if({key} IS NULL, NULL, {text})"), format!("{key} ASC NULLS LAST"))
    }

    fn bound_type(&self) -> Type {
        match self.ty.base() {
            Type::DateTime(_) => Type::DateTime(Some(Zone::utc())),
            Type::DateTime64(scale, _) => Type::DateTime64(*scale, Some(Zone::utc())),
            other => other.clone(),
        }
    }

    fn compare(&self, operator: &str, text: &[u8]) -> Condition {
        let (ty, text) = (self.bound_type(), quote::bytes(text));
        Some(format!("{} {operator} {}", self.operand, if ty == Type::String { text } else { cast(&text, &ty) }))
    }

    /// The tests for NULL and NaN that its type needs.
    fn top_tests(&self) -> impl Iterator<Item = Condition> {
        let (sql, is_float) = (&self.sql, matches!(self.ty.base(), Type::Float32 | Type::Float64));
        let tests = [self.ty.holds_null().then(|| format!("{sql} IS NULL")), is_float.then(|| format!("isNaN{sql}"))];
        tests.into_iter().filter(Option::is_some)
    }

    fn equal(&self, value: Option<&[u8]>) -> Condition {
        value.map_or_else(|| any(self.top_tests()), |text| self.compare("=", text))
    }

    fn less(&self, value: Option<&[u8]>) -> Condition {
        let below_top = || all(self.top_tests().map(|test| Some(format!("NOT ({})", test?))));
        value.map_or_else(below_top, |text| self.compare("<", text))
    }

    fn greater(&self, operator: &str, text: &[u8]) -> Condition {
        any([self.compare(operator, text)].into_iter().chain(self.top_tests()))
    }
}

/// One condition more than there are `bounds`, which ascend. Each row passes exactly one.
pub(super) fn ranges(key: &[KeyPart], bounds: &[Bound]) -> Vec<String> {
    let guard = type_guard(&key[..bounds.first().map_or(0, Vec::len)]);
    let range = |at: usize| {
        let start = at.checked_sub(1).map(|before| at_least(key, &bounds[before]));
        let end = bounds.get(at).map(|bound| below(key, bound));
        all([start, end, Some(guard.clone())].into_iter().flatten()).unwrap_or("0".into())
    };
    (0..=bounds.len()).map(range).collect()
}

/// A key that has become Nullable since planning would have rows in no range.
fn type_guard(key: &[KeyPart]) -> Condition {
    let unchanged = key.iter().map(|part| Some(format!("toTypeName{} = {}", part.sql, quote::string(&part.type_name))));
    Some(required(&all(unchanged)?, CHANGED_TYPE))
}

/// A condition that is true if the constant `test` is. Otherwise the server fails on `complaint` before it reads a row.
pub(super) fn required(test: &str, complaint: &str) -> String {
    format!("defaultValueOfTypeName(if({test}, 'UInt8', '{complaint}')) = 0")
}

fn below(key: &[KeyPart], bound: &[Option<Vec<u8>>]) -> Condition {
    let ([part, key @ ..], [value, bound @ ..]) = (key, bound) else { return None };
    let value = value.as_deref();
    any([part.less(value), all([part.equal(value), below(key, bound)])])
}

fn at_least(key: &[KeyPart], bound: &[Option<Vec<u8>>]) -> Condition {
    let ([part, key @ ..], [value, bound @ ..]) = (key, bound) else { return all([]) };
    match value.as_deref() {
        Some(text) if bound.is_empty() => part.greater(">=", text),
        None if bound.is_empty() => part.equal(None),
        value => any([value.and_then(|text| part.greater(">", text)), all([part.equal(value), at_least(key, bound)])]),
    }
}

fn all(terms: impl IntoIterator<Item = Condition>) -> Condition {
    chain(terms.into_iter().collect::<Option<_>>()?, " AND ").or(Some("1".into()))
}

fn any(terms: impl IntoIterator<Item = Condition>) -> Condition {
    chain(terms.into_iter().flatten().collect(), " OR ")
}

fn chain(mut terms: Vec<String>, operator: &str) -> Option<String> {
    if terms.len() > 1 { Some(format!("({})", terms.join(operator))) } else { terms.pop() }
}
