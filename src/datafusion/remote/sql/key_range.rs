//! Ranges of a sorting key, in the server's own order. NULL and NaN count as one value above all others.
//!
//! A comparison of tuples would be shorter, but it is NULL or false for those, and the index makes less of it.

use super::base::type_guard;
use super::condition::Condition;
use crate::quote;
use crate::types::{Type, Zone};

/// A longer string is cut, which moves the bound only a little.
const MAX_BOUND_BYTES: usize = 128;

/// The leading parts of a key, each as the server prints it. `None` is NULL or NaN.
pub(crate) type Bound = Vec<Option<Vec<u8>>>;

/// A column or expression of a sorting key.
pub(crate) struct KeyPart {
    sql: String,
    ty: Type,
    type_name: String,
}

impl KeyPart {
    pub(crate) fn new(sql: String, ty: &Type, type_name: &str) -> Option<Self> {
        use Type::{Bool, Date, Date32, DateTime, DateTime64, Decimal, Enum, FixedString, Int, Ipv4, Ipv6, Uuid};
        let orders = matches!(ty.base(), Bool | Int { .. } | Decimal { .. } | Type::Float32 | Type::Float64)
            || matches!(ty.base(), Date | Date32 | DateTime(_) | DateTime64(..))
            || matches!(ty.base(), Type::String | FixedString(_) | Enum { .. } | Uuid | Ipv4 | Ipv6);
        orders.then(|| Self { sql, ty: ty.clone(), type_name: type_name.to_owned() })
    }

    /// For a column of this part's values: their text for a [`Bound`], and what to sort that by.
    ///
    /// Text can be read back as another value, as a clamped date is. So the order is that of the value read back.
    pub(crate) fn sample(&self, column: &str) -> (String, String) {
        let value = match self.ty.base() {
            // Adding zero turns -0 into 0.
            Type::Float32 | Type::Float64 => format!("if(isNaN({column}), NULL, {column} + 0)"),
            Type::DateTime(_) | Type::DateTime64(..) => format!("toTimeZone({column}, 'UTC')"),
            _ => column.into(),
        };
        let text = format!("CAST(substring(toString({value}), 1, {MAX_BOUND_BYTES}), 'Nullable(String)')");
        let read_back = format!("CAST({text}, {})", quote::string(&format!("Nullable({})", self.bound_type())));
        (format!("if({read_back} IS NULL, NULL, {text})"), format!("{read_back} ASC NULLS LAST"))
    }

    fn bound_type(&self) -> Type {
        match self.ty.base() {
            Type::DateTime(_) => Type::DateTime(Some(Zone::utc())),
            Type::DateTime64(scale, _) => Type::DateTime64(*scale, Some(Zone::utc())),
            other => other.clone(),
        }
    }

    fn is_float(&self) -> bool {
        matches!(self.ty.base(), Type::Float32 | Type::Float64)
    }

    fn compare(&self, operator: &str, text: &[u8]) -> Condition {
        let literal = match self.bound_type() {
            Type::String => quote::bytes(text),
            ty => format!("CAST({}, {})", quote::bytes(text), quote::string(&ty.to_string())),
        };
        Condition::new(format!("{} {operator} {literal}", self.sql))
    }

    fn is_top(&self, wanted: bool) -> Condition {
        let not = if wanted { "" } else { "NOT " };
        let null = self.ty.holds_null().then(|| format!("{} IS {not}NULL", self.sql));
        let nan = self.is_float().then(|| format!("{not}isNaN({})", self.sql));
        let tests = null.into_iter().chain(nan).map(Condition::new);
        if wanted { Condition::any(tests) } else { Condition::all(tests) }
    }

    fn equal(&self, value: Option<&[u8]>) -> Condition {
        value.map_or_else(|| self.is_top(true), |text| self.compare("=", text))
    }

    fn less(&self, value: Option<&[u8]>) -> Condition {
        value.map_or_else(|| self.is_top(false), |text| self.compare("<", text))
    }

    /// `operator` is `>` or `>=`.
    fn greater(&self, operator: &str, text: &[u8]) -> Condition {
        Condition::any([self.compare(operator, text), self.is_top(true)])
    }
}

/// One condition more than there are `bounds`, which ascend. Each row passes exactly one.
pub(crate) fn ranges(key: &[KeyPart], bounds: &[Bound]) -> Vec<String> {
    // A key that has become Nullable since planning would have rows in no range.
    let used = &key[..bounds.first().map_or(0, Vec::len)];
    let guard = type_guard(used.iter().map(|part| (part.sql.clone(), part.type_name.as_str())));
    let range = |at: usize| {
        let start = at.checked_sub(1).map(|before| at_least(key, &bounds[before]));
        let end = bounds.get(at).map(|bound| below(key, bound));
        Condition::all([start, end, guard.clone()].into_iter().flatten()).to_string()
    };
    (0..=bounds.len()).map(range).collect()
}

fn below(key: &[KeyPart], bound: &[Option<Vec<u8>>]) -> Condition {
    let ([part, key @ ..], [value, bound @ ..]) = (key, bound) else { return Condition::NEVER };
    let value = value.as_deref();
    Condition::any([part.less(value), Condition::all([part.equal(value), below(key, bound)])])
}

fn at_least(key: &[KeyPart], bound: &[Option<Vec<u8>>]) -> Condition {
    match (key, bound) {
        ([part, ..], [Some(text)]) => part.greater(">=", text),
        ([part, key @ ..], [value, bound @ ..]) => Condition::any([
            value.as_ref().map_or(Condition::NEVER, |text| part.greater(">", text)),
            Condition::all([part.equal(value.as_deref()), at_least(key, bound)]),
        ]),
        _ => Condition::Constant(true),
    }
}

/// The expressions of a key as `system.tables` prints it.
pub(crate) fn key_expressions(key: &str) -> Vec<&str> {
    let (mut expressions, mut start, mut depth, mut rest) = (Vec::new(), 0, 0, key);
    while let Some(next) = rest.chars().next() {
        match next {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            ',' if depth == 0 => {
                let at = key.len() - rest.len();
                expressions.push(key[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
        rest = quote::unquote(rest).map_or(&rest[next.len_utf8()..], |(_, after)| after);
    }
    expressions.push(key[start..].trim());
    expressions
}
