//! DataFusion's built-in functions. Each is a row of [`table`].

pub(super) mod aggregate;
pub(super) mod conditional;
pub(crate) mod json;
pub(crate) mod lambda;
mod nested;
mod number;
mod pattern;
mod real;
pub(crate) mod server;
mod string;
pub(super) mod table;
mod time;
pub(super) mod window;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType;
use datafusion::common::Column;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Expr, ScalarUDF};

use super::reason::{OrLocal, Reason, Rendered};
use super::tree::{self, Sql};
use super::value::{Condition, Operand, Value, text, ticks};
use crate::datafusion::guards::unguarded;
use crate::protocol::release::{Feature, Release};

const NOT_CONSTANT: &str = "the engines agree only where this argument is a constant in the usual range";

/// A session may give the name of a built-in function to one of its own.
static BUILT_IN: LazyLock<HashSet<Arc<ScalarUDF>>> =
    LazyLock::new(|| SessionStateDefaults::default_scalar_functions().into_iter().collect());

type FindRise = fn(&[Expr]) -> Option<Rise>;

pub(super) struct Function {
    pub name: &'static str,
    arguments: &'static [Kind],
    /// Any number of further arguments may be of this kind.
    more: Option<Kind>,
    render: fn(&Call) -> Rendered<Value>,
    needs: Option<Feature>,
    rise: Option<FindRise>,
}

/// What a function accepts as an argument.
#[derive(Clone, Copy)]
enum Kind {
    Any,
    Text,
    Integer,
    Float,
    Decimal,
    /// A date or a timestamp.
    Time,
    List,
    Map,
}

/// Says that a function's result never falls while one argument grows, if the others are constants.
#[derive(Clone, Copy)]
pub(super) struct Rise {
    pub argument: usize,
    /// Whether it goes by the time on the wall, which a zone may set back.
    pub reads_wall: bool,
    /// It starts anew with each such period, as the month does with each year.
    pub within: Option<Period>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Period {
    Year,
    Month,
    Day,
}

impl Kind {
    fn accepts(self, data_type: &DataType) -> bool {
        match self {
            Self::Any => true,
            Self::Text => data_type.is_string(),
            Self::Integer => data_type.is_integer(),
            Self::Float => data_type.is_floating(),
            Self::Decimal => data_type.is_decimal(),
            Self::Time => matches!(data_type, DataType::Date32 | DataType::Timestamp(..)),
            Self::List => matches!(data_type, DataType::List(_)),
            Self::Map => matches!(data_type, DataType::Map(..)),
        }
    }
}

impl Function {
    const fn more(self, kind: Kind) -> Self {
        Self { more: Some(kind), ..self }
    }

    const fn needs(self, feature: Feature) -> Self {
        Self { needs: Some(feature), ..self }
    }

    const fn rises(self, rise: FindRise) -> Self {
        Self { rise: Some(rise), ..self }
    }

    fn accepts(&self, arguments: &[Operand]) -> bool {
        let kinds = self.arguments.iter().map(Some).chain(std::iter::repeat(self.more.as_ref()));
        arguments.len() >= self.arguments.len()
            && arguments
                .iter()
                .zip(kinds)
                .all(|(argument, kind)| kind.is_some_and(|kind| kind.accepts(&argument.data_type())))
    }
}

fn rows(function: &ScalarFunction) -> Rendered<impl Iterator<Item = &'static Function>> {
    BUILT_IN.contains(unguarded(&function.func)).or_local("the function is not one of DataFusion's own")?;
    let mut rows = table::FUNCTIONS.iter().filter(|row| row.name == function.name()).peekable();
    rows.peek().or_local("the server has no function that gives just the same")?;
    Ok(rows)
}

/// `arguments` are rendered only once the function is known.
pub(super) fn render(
    function: &ScalarFunction,
    arguments: impl Fn(&[Expr]) -> Rendered<Vec<Operand>>,
    to: &DataType,
    server: Server,
) -> Rendered<Value> {
    // The server has no NULL for a list, so that of `regexp_match` cannot stand alone.
    if let ("array_element", [Expr::ScalarFunction(inner), position]) = (function.name(), &function.args[..])
        && inner.name() == "regexp_match"
        && [function, inner].iter().all(|function| BUILT_IN.contains(&function.func))
    {
        let args = arguments(&[std::slice::from_ref(position), &inner.args].concat())?;
        return pattern::group(&Call { name: "regexp_match", args, to, server });
    }
    let uncast = || {
        let [Expr::Cast(cast), Expr::Literal(wanted, _)] = &function.args[..] else { return None };
        let list = function.name().starts_with("array_has").then(|| arguments(&[(*cast.expr).clone()]))?.ok()?.pop()?;
        let wanted = nested::in_type_of(&list, wanted, cast.field.data_type())?;
        Some(vec![list, wanted])
    };
    let (mut rows, args) = (rows(function)?, uncast().map_or_else(|| arguments(&function.args), Ok)?);
    let row = rows.find(|row| row.accepts(&args)).or_types()?;
    row.needs.map_or(Ok(()), |feature| Reason::unless(server.release, feature))?;
    (row.render)(&Call { name: row.name, args, to, server })
}

/// The column of arrays or maps whose NULL makes the call NULL.
pub(super) fn null_with(function: &ScalarFunction) -> Option<&Column> {
    // A search for no values at all has an answer even then.
    let takes_container = |row: &Function| {
        matches!(row.arguments, [Kind::List | Kind::Map, ..]) && !matches!(row.arguments, [_, Kind::List])
    };
    let mut container = rows(function).ok()?.any(takes_container).then(|| function.args.first())??;
    while let Expr::Cast(cast) = container {
        container = &cast.expr;
    }
    match container {
        Expr::Column(column) => Some(column),
        // `map_extract` gives a list even for NULL, but no element of it.
        Expr::ScalarFunction(inner) if inner.name() != "map_extract" || function.name() == "array_element" => {
            null_with(inner)
        }
        _ => None,
    }
}

pub(super) fn rise(function: &ScalarFunction) -> Option<Rise> {
    rows(function).ok()?.find_map(|row| row.rise?(&function.args))
}

/// Where a statement runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Server {
    pub release: Release,
    /// Whether the rows are known to lie on this server, and not on shards that may each have another zone.
    pub holds_rows: bool,
    /// Whether an aggregate may give an array under this user's settings.
    pub collects_arrays: bool,
}

struct Call<'a> {
    name: &'static str,
    args: Vec<Operand>,
    /// The type of the result.
    to: &'a DataType,
    server: Server,
}

impl Call<'_> {
    fn value(&self, at: usize) -> Rendered<Value> {
        self.args.get(at).or_types()?.clone().value()
    }

    fn values(&self) -> Rendered<Vec<Value>> {
        (0..self.args.len()).map(|at| self.value(at)).collect()
    }

    /// An argument that is text, as a String.
    fn text(&self, at: usize) -> Rendered<Sql> {
        self.literal_text(at).map(Sql::from).or_else(|_| Ok(text::as_string(&self.value(at)?)))
    }

    fn texts(&self, from: usize) -> Rendered<Vec<Sql>> {
        (from..self.args.len()).map(|at| self.text(at)).collect()
    }

    fn literal_text(&self, at: usize) -> Rendered<&str> {
        let text =
            if let Some(Operand::Literal(literal)) = self.args.get(at) { literal.try_as_str().flatten() } else { None };
        text.or_local(NOT_CONSTANT)
    }

    /// Lengths and positions beyond 32 bits overflow in the server's arithmetic.
    fn literal_integer(&self, at: usize, range: impl std::ops::RangeBounds<i64>) -> Rendered<i64> {
        let number = if let Some(Operand::Literal(literal)) = self.args.get(at) { ticks::small(literal) } else { None };
        number.map(i64::from).filter(|number| range.contains(number)).or_local(NOT_CONSTANT)
    }

    fn is_nullable(&self) -> bool {
        self.args.iter().any(Operand::is_nullable)
    }

    /// `sql`, or NULL where any argument is.
    fn unless_null(&self, sql: Sql) -> Sql {
        match Condition::any(self.args.iter().map(|argument| argument.is_null(true))) {
            Condition::Constant(false) => sql,
            is_null => tree::choose(is_null, Sql::null(), sql),
        }
    }

    /// The server's `function` over the same arguments, which are all text.
    fn on_text(&self, function: &'static str) -> Rendered<Value> {
        self.returns(Sql::call(function, self.texts(0)?))
    }

    /// The result of a function that gives NULL just where an argument is NULL.
    fn returns(&self, sql: Sql) -> Rendered<Value> {
        let sql = match self.to {
            DataType::Boolean => tree::to("Bool", sql),
            integer if integer.is_integer() => tree::to(integer, sql),
            _ => sql,
        };
        Value::typed(sql, self.to, self.is_nullable()).or_types()
    }
}
