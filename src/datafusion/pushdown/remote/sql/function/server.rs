//! ClickHouse's own functions in DataFusion's SQL. The server says which type each call has, and alone computes it.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::{DFSchema, Result, ScalarValue, internal_err, plan_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDFImpl, Signature,
    TypeSignature, Volatility,
};

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{FromItem, Layout, Node, Query, Servers, Sql, call, cast};
use super::super::value::{Operand, Value, literal::literal, text, ticks, without_dictionary};
use super::aggregate::Aggregation;
use crate::convert::column_type;
use crate::protocol::release::Feature;
use crate::types::{Type, Zone};

/// What has to be asked of the server while DataFusion plans.
pub(crate) trait CallTypes: Debug + Send + Sync {
    /// The type of a query's one column, in both engines.
    fn result_type(&self, sql: &str) -> Result<(Type, DataType)>;

    /// The type of a table's column that DataFusion sees as this field.
    fn stored_type(&self, field: &Field) -> Option<Type>;
}

#[derive(Clone, Debug)]
pub(crate) struct ServerFunction {
    /// In lower case, as DataFusion looks it up.
    name: String,
    /// As the server spells it.
    own_name: [String; 1],
    /// Those of an aggregate, as SQL in parentheses, or nothing.
    parameters: String,
    signature: Signature,
    call_types: Arc<dyn CallTypes>,
    /// Tells one call of a volatile function from all others.
    call_number: Option<u64>,
}

#[derive(Clone)]
pub(super) enum Argument {
    Constant(Sql),
    /// The field has the name of its column, if it is one.
    Typed(Type, Field),
    /// With so many variables, and a body of this type.
    Lambda(usize, Type),
}

impl Argument {
    /// The array without Nullable around its elements, which `[a, b]` has in DataFusion whatever they are.
    fn without_nulls(&self) -> Option<Self> {
        let Self::Typed(Type::Array(element), field) = self else { return None };
        element.holds_null().then(|| Self::Typed(Type::array(element.base().clone()), field.clone()))
    }
}

/// The type of a call in both engines, and the arguments that the server took.
type Answer = (Type, DataType, Vec<Argument>);

pub(super) fn only_on_the_server<T>(name: &str) -> Result<T> {
    plan_err!("{name} is ClickHouse's function, and can only be used on ClickHouse's tables, with pushdown")
}

/// A computed time is in UTC on the server, and has its zone only in DataFusion's type.
fn in_own_zone(value: Value) -> Value {
    let DataType::Timestamp(_, label) = &value.data_type else { return value };
    let zone = Zone::from_arrow(label.as_deref().unwrap_or("UTC"));
    let ty = match &value.ty {
        Type::DateTime(Some(own)) | Type::DateTime64(_, Some(own)) if own.name() == zone.name() => return value,
        Type::DateTime(None) | Type::DateTime64(_, None) if value.sql.is_column() => return value,
        Type::DateTime(_) => Type::DateTime(Some(zone.clone())),
        Type::DateTime64(scale, _) => Type::DateTime64(*scale, Some(zone.clone())),
        _ => return value,
    };
    Value::new(call!("toTimeZone", &value, zone.name()), ty, value.data_type, value.nullable)
}

/// A literal as a user of the server would write it.
fn constant(scalar: &ScalarValue) -> Option<Sql> {
    let integer = || ticks::integer(scalar).map(Sql::from);
    let interval = || match *scalar {
        ScalarValue::IntervalMonthDayNano(Some(interval)) => {
            match (interval.months, interval.days, interval.nanoseconds) {
                (months, 0, 0) => Some(call!("toIntervalMonth", months)),
                (0, days, 0) => Some(call!("toIntervalDay", days)),
                (0, 0, nanos) if nanos % 1_000_000_000 == 0 => Some(call!("toIntervalSecond", nanos / 1_000_000_000)),
                _ => None,
            }
        }
        _ => None,
    };
    let other = || {
        if *scalar == ScalarValue::Null {
            Some(Sql::null())
        } else {
            literal(scalar).ok().map(|value| in_own_zone(value).sql)
        }
    };
    text::bytes(scalar).map(Sql::from).or_else(integer).or_else(interval).or_else(other)
}

impl ServerFunction {
    pub(crate) fn new(name: &str, volatility: Volatility, call_types: Arc<dyn CallTypes>) -> Self {
        let signature = Signature::one_of(vec![TypeSignature::VariadicAny, TypeSignature::Nullary], volatility);
        let (name, own_name) = (name.to_ascii_lowercase(), [name.into()]);
        Self { name, own_name, parameters: String::new(), signature, call_types, call_number: None }
    }

    pub(crate) fn with_parameters(&self, parameters: String) -> Self {
        Self { name: format!("{}{parameters}", self.name), parameters, ..self.clone() }
    }

    /// What stands before its arguments.
    pub(super) fn spelt(&self, combinators: &str) -> String {
        format!("{}{combinators}{}", self.own_name[0], self.parameters)
    }

    fn is_volatile(&self) -> bool {
        self.signature.volatility == Volatility::Volatile
    }

    /// The function for one place in a statement, if each place has to get values of its own.
    pub(crate) fn for_one_call(&self) -> Option<Self> {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        self.is_volatile().then(|| Self { call_number: Some(CALLS.fetch_add(1, Ordering::Relaxed)), ..self.clone() })
    }

    /// The server computes equal calls only once. Its random functions ignore a last argument, which tells them apart.
    fn distinction(&self, arguments: &[Argument]) -> Option<Sql> {
        let number = self.call_number.filter(|_| arguments.is_empty() || self.name.starts_with("rand"))?;
        self.ask_as_given(&self.own_name[0], &[arguments, &[Argument::Constant(0.into())]].concat()).ok()?;
        Some(number.into())
    }

    /// Arrow's types lose some of the server's, such as that of an aggregate state. A column's name finds it again.
    fn ask(&self, name: &str, arguments: &[Argument]) -> Result<Answer> {
        let ask = |change: &dyn Fn(&Argument) -> Option<Argument>| {
            let changed: Vec<_> = arguments.iter().map(|it| change(it).unwrap_or_else(|| it.clone())).collect();
            self.ask_as_given(name, &changed).map(|(ty, data_type)| (ty, data_type, changed))
        };
        let stored = |argument: &Argument| match argument {
            Argument::Typed(_, field) => Some(Argument::Typed(self.call_types.stored_type(field)?, field.clone())),
            _ => None,
        };
        ask(&|_| None).or_else(|refusal| ask(&stored).or_else(|_| ask(&Argument::without_nulls)).map_err(|_| refusal))
    }

    fn ask_as_given(&self, name: &str, arguments: &[Argument]) -> Result<(Type, DataType)> {
        let mut inner = Query::default();
        let mut column = |ty: &Type| {
            let name = format!("_{}", inner.items.len());
            inner.items.push((call!("materialize", call!("defaultValueOfTypeName", ty)), name.clone()));
            Sql::name(name)
        };
        let mut operand = |argument: &Argument| match argument {
            Argument::Constant(sql) => sql.clone(),
            Argument::Typed(ty, _) => column(ty),
            Argument::Lambda(count, body) => {
                Node::Lambda((0..*count).map(|at| Node::Variable(at).into()).chain([column(body)]).collect()).into()
            }
        };
        let items =
            vec![(Sql::call(name.to_owned(), Vec::from_iter(arguments.iter().map(&mut operand))), "_result".into())];
        let query = Query {
            items,
            from: FromItem::Queries(vec![inner], "_arguments".into()),
            prefix: "_".into(),
            ..Query::default()
        };
        let servers = Servers { oldest: Feature::Plans.since(), has_shards: false, gathers: false };
        let (ty, data_type) = self.call_types.result_type(&query.text(Layout::OneLine, servers))?;
        Ok((ty.base().clone(), without_dictionary(&data_type).clone()))
    }

    pub(super) fn planned(
        &self,
        lambda: Option<Argument>,
        fields: &[FieldRef],
        constants: &[Option<&ScalarValue>],
    ) -> Result<FieldRef> {
        let argument = |(at, field): (usize, &FieldRef)| {
            if let Some(sql) = constants.get(at).copied().flatten().and_then(constant) {
                return Ok(Argument::Constant(sql));
            }
            let ty = match field.data_type() {
                DataType::Date32 => Type::Date,
                DataType::Timestamp(TimeUnit::Second, zone) => Type::DateTime(zone.as_deref().map(Zone::from_arrow)),
                _ => column_type(&Field::clone(field).with_nullable(false))?,
            };
            Ok(Argument::Typed(ty, Field::clone(field)))
        };
        let arguments = lambda.map(Ok).into_iter().chain(fields.iter().enumerate().map(argument));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        Ok(Field::new(&self.name, self.ask(&self.spelt(""), &arguments)?.1, true).into())
    }

    /// The call, over the stored values and not over what DataFusion sees of them.
    pub(super) fn call(
        &self,
        name: String,
        lambda: Option<(Sql, Argument)>,
        operands: &[Operand],
        to: &DataType,
    ) -> Rendered<Value> {
        let (mut sql, mut arguments): (Vec<_>, Vec<_>) = lambda.into_iter().unzip();
        for operand in operands {
            if let Operand::Literal(scalar) = operand {
                sql.push(constant(scalar).or_local("the server has no literal of this type")?);
                arguments.extend(sql.last().cloned().map(Argument::Constant));
                continue;
            }
            let value = in_own_zone(operand.clone().value()?);
            let stored = match value.sql.arguments_of("CAST") {
                Some([states, _]) if states.is_stored() && value.data_type.is_binary() => states,
                _ => &value.sql,
            };
            let column = if let Node::Column(_, name) = stored.node() { name.as_str() } else { "" };
            arguments.push(Argument::Typed(value.ty.clone(), Field::new(column, value.data_type.clone(), true)));
            sql.push(stored.clone());
        }
        let (ty, data_type, taken) = self.ask(&name, &arguments).ok().or_local("the server refuses these arguments")?;
        for ((sql, given), taken) in sql.iter_mut().zip(&arguments).zip(taken) {
            if let (Some(Argument::Typed(strict, _)), Argument::Typed(taken, _)) = (given.without_nulls(), taken)
                && strict == taken
            {
                // It fails at a NULL.
                *sql = cast(&*sql, &strict);
            }
        }
        // An Enum's labels have another layout than a String.
        (data_type.equals_datatype(to)
            || DFSchema::datatype_is_logically_equal(&data_type, to)
            || (data_type.is_string() && to.is_string()))
        .or_local("its type for the stored columns is not the one that was planned")?;
        sql.extend(self.distinction(&arguments));
        let call = Sql::call(name, sql);
        let call = if self.is_volatile() { Node::Volatile(call).into() } else { call };
        let value = Value::new(call, ty, to.clone(), true);
        Ok(Value { nullable: value.is_scalar(), ..value })
    }

    pub(crate) fn scalar(&self, operands: &[Operand], to: &DataType) -> Rendered<Value> {
        self.call(self.spelt(""), None, operands, to)
    }

    pub(crate) fn aggregate(&self, call: &Aggregation) -> Rendered<Value> {
        call.order.is_empty().or_local("the server's aggregates take no ORDER BY")?;
        let mut operands = call.arguments.clone();
        let mut combinators = if call.distinct { "Distinct" } else { "" }.to_owned();
        if let Some(filter) = &call.filter {
            combinators.push_str("If");
            operands.push(Operand::Value(Value::byte(call!("ifNull", filter, 0))));
        }
        let value = self.call(self.spelt(&combinators), None, &operands, &call.to)?;
        Ok(value.with_sql(call.over_rows(value.sql.clone())))
    }
}

impl PartialEq for ServerFunction {
    fn eq(&self, other: &Self) -> bool {
        (&self.own_name, &self.parameters, self.call_number) == (&other.own_name, &other.parameters, other.call_number)
            && Arc::ptr_eq(&self.call_types, &other.call_types)
    }
}

impl Eq for ServerFunction {}

impl Hash for ServerFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.own_name.hash(state);
    }
}

macro_rules! known_by_name {
    () => {
        fn name(&self) -> &str {
            &self.name
        }

        fn aliases(&self) -> &[String] {
            if self.parameters.is_empty() { &self.own_name } else { &[] }
        }

        fn signature(&self) -> &Signature {
            &self.signature
        }

        fn return_type(&self, _: &[DataType]) -> Result<DataType> {
            internal_err!("the type of {} depends on more than the types of its arguments", self.name)
        }
    };
}

impl ScalarUDFImpl for ServerFunction {
    known_by_name!();

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.planned(None, arguments.arg_fields, arguments.scalar_arguments)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        only_on_the_server(&self.own_name[0])
    }
}

impl AggregateUDFImpl for ServerFunction {
    known_by_name!();

    fn return_field(&self, fields: &[FieldRef]) -> Result<FieldRef> {
        self.planned(None, fields, &[])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        only_on_the_server(&self.own_name[0])
    }
}
