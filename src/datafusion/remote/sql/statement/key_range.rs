//! Ranges of a sorting key, in the server's own order. NULL and NaN count as one value above all others.
//!
//! A comparison of tuples would be shorter, but it is NULL or false for those, and the index makes less of it.

use arrow::compute::SortOptions;

use super::super::tree::{Comparison, Node, Order, Sql, call, cast, choose};
use super::super::value::Condition;
use super::base::type_guard;
use crate::types::{Type, Zone};

/// A longer string is cut, which moves the bound only a little.
const MAX_BOUND_BYTES: usize = 128;

/// The leading parts of a key, each as the server prints it. `None` is NULL or NaN.
pub(crate) type Bound = Vec<Option<Vec<u8>>>;

/// A column or expression of a sorting key.
pub(crate) struct KeyPart {
    sql: Sql,
    ty: Type,
    type_name: String,
}

impl KeyPart {
    pub(crate) fn new(printed: &str, ty: &Type, type_name: &str) -> Option<Self> {
        use Type::{Bool, Date, Date32, DateTime, DateTime64, Decimal, Enum, FixedString, Int, Ipv4, Ipv6, Uuid};
        let orders = matches!(ty.base(), Bool | Int { .. } | Decimal { .. } | Type::Float32 | Type::Float64)
            || matches!(ty.base(), Date | Date32 | DateTime(_) | DateTime64(..))
            || matches!(ty.base(), Type::String | FixedString(_) | Enum { .. } | Uuid | Ipv4 | Ipv6);
        orders.then(|| Self {
            sql: Node::Printed(printed.into()).into(),
            ty: ty.clone(),
            type_name: type_name.to_owned(),
        })
    }

    /// For a column of this part's values: their text for a [`Bound`], and what to sort that by.
    ///
    /// Text can be read back as another value, as a clamped date is. So the order is that of the value read back.
    pub(crate) fn sample(&self, column: &Sql) -> (Sql, Order) {
        let value = match self.ty.base() {
            // Adding zero turns -0 into 0.
            Type::Float32 | Type::Float64 => choose(call!("isNaN", column), Sql::null(), column + 0),
            Type::DateTime(_) | Type::DateTime64(..) => call!("toTimeZone", column, "UTC"),
            _ => column.clone(),
        };
        let text = cast(call!("substring", call!("toString", value), 1, MAX_BOUND_BYTES), &Type::String.nullable());
        let key = cast(&text, &self.bound_type().nullable());
        (
            choose(key.is_null(true), Sql::null(), text),
            Order { key, options: SortOptions::new(false, false), is_nullable: true },
        )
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

    fn compare(&self, comparison: Comparison, text: &[u8]) -> Condition {
        let ty = self.bound_type();
        self.sql.is(comparison, if ty == Type::String { text.into() } else { cast(text, &ty) }).into()
    }

    fn is_top(&self, wanted: bool) -> Condition {
        let nan = self.is_float().then(|| call!("isNaN", &self.sql)).map(|nan| if wanted { nan } else { !nan });
        let tests = self.ty.holds_null().then(|| self.sql.is_null(wanted)).into_iter().chain(nan);
        if wanted { Condition::any(tests) } else { Condition::all(tests) }
    }

    fn equal(&self, value: Option<&[u8]>) -> Condition {
        value.map_or_else(|| self.is_top(true), |text| self.compare(Comparison::Eq, text))
    }

    fn less(&self, value: Option<&[u8]>) -> Condition {
        value.map_or_else(|| self.is_top(false), |text| self.compare(Comparison::Lt, text))
    }

    fn greater(&self, comparison: Comparison, text: &[u8]) -> Condition {
        Condition::any([self.compare(comparison, text), self.is_top(true)])
    }
}

/// One condition more than there are `bounds`, which ascend. Each row passes exactly one.
pub(crate) fn ranges(key: &[KeyPart], bounds: &[Bound]) -> Vec<Condition> {
    // A key that has become Nullable since planning would have rows in no range.
    let used = &key[..bounds.first().map_or(0, Vec::len)];
    let guard = type_guard(used.iter().map(|part| (part.sql.clone(), part.type_name.as_str())));
    let range = |at: usize| {
        let start = at.checked_sub(1).map(|before| at_least(key, &bounds[before]));
        let end = bounds.get(at).map(|bound| below(key, bound));
        Condition::all([start, end, Some(guard.clone())].into_iter().flatten())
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
        ([part, ..], [Some(text)]) => part.greater(Comparison::GtEq, text),
        ([part, key @ ..], [value, bound @ ..]) => Condition::any([
            value.as_ref().map_or(Condition::NEVER, |text| part.greater(Comparison::Gt, text)),
            Condition::all([part.equal(value.as_deref()), at_least(key, bound)]),
        ]),
        _ => Condition::Constant(true),
    }
}
