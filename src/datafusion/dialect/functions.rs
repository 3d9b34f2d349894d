//! Makes the server's functions known to a session.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, Volatility};
use datafusion::prelude::SessionContext;

use crate::Client;
use crate::client::catalog::types_of_columns_named;
use crate::datafusion::pushdown::remote::{CallTypes, Profile, Relation, ServerFunction, describe};
use crate::datafusion::tables::function::ask_blocking;
use crate::sql::quote;
use crate::tasks::lock;
use crate::types::Type;

const COMBINATORS: [&str; 9] = ["", "If", "Merge", "MergeIf", "State", "Array", "Map", "OrNull", "OrDefault"];

/// DataFusion would not expect that of a scalar.
const MULTIPLIES_ROWS: &str = "arrayJoin";

/// Each function, its first name, and whether it may vary. A user's own may, and one that the server says so of.
const FUNCTIONS: &str = "SELECT name, toString(is_aggregate), if(alias_to = '', name, alias_to), \
    toString(origin != 'System' OR arrayExists(is -> NOT ifNull(is, 0), array(1, COLUMNS('^deterministic$')))) \
    FROM system.functions";

/// Parts of the names of the functions that are volatile on the releases which do not say.
const VOLATILE: [&str; 10] = [
    "rand",
    "generate",
    "shuffle",
    "fuzz",
    "block",
    "running",
    "neighbor",
    "sleep",
    "lowcardinalityindices",
    "lowcardinalitykeys",
];

/// Beginnings of the names of functions that are not deterministic, but keep their values throughout a query.
const STABLE: [&str; 14] = [
    "current",
    "dict",
    "getmacro",
    "getsetting",
    "hostname",
    "joinget",
    "now",
    "region",
    "servertimezone",
    "timezone",
    "today",
    "utctimestamp",
    "version",
    "yesterday",
];

fn volatility(name: &str, may_vary: bool) -> Volatility {
    let name = name.to_ascii_lowercase();
    let is_known_stable = STABLE.iter().any(|start| name.starts_with(start));
    let is_volatile = VOLATILE.iter().any(|part| name.contains(part)) || (may_vary && !is_known_stable);
    if is_volatile { Volatility::Volatile } else { Volatility::Stable }
}

impl Client {
    /// Lets a session call this server's scalar and aggregate functions, such as `toStartOfMonth` and `uniqExact`.
    ///
    /// The session's own function wins a shared name. Call [`set_up`](crate::datafusion::set_up) too, since they run
    /// only on the server. Planning blocks its thread while it asks for the type of a call that it has not seen.
    ///
    /// ```no_run
    /// # use arrowhouse::datafusion::{execution::FunctionRegistry, prelude::*};
    /// # async fn example(client: arrowhouse::Client, ctx: SessionContext) -> Result<(), Box<dyn std::error::Error>> {
    /// client.add_functions(&ctx).await?;
    /// ctx.sql("SELECT toStartOfMonth(day), uniqExact(user) FROM events GROUP BY 1").await?.show().await?;
    /// ctx.table("events").await?.aggregate(vec![], vec![ctx.udaf("uniqExact")?.call(vec![col("user")])])?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn add_functions(&self, ctx: &SessionContext) -> crate::Result<()> {
        let call_types: Arc<dyn CallTypes> =
            Arc::new(CachedCallTypes { client: self.clone(), known: Mutex::default() });
        let (listed, state) = (self.query(FUNCTIONS).text_rows().await?, ctx.state());
        let is_free = |name: &String| {
            let name = name.to_ascii_lowercase();
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && !(state.scalar_functions().contains_key(&name) || state.aggregate_functions().contains_key(&name))
                && !(state.window_functions().contains_key(&name) || state.higher_order_functions().contains_key(&name))
        };
        for [name, is_aggregate, original, may_vary] in listed {
            if is_aggregate == "1" {
                let names = COMBINATORS.iter().map(|suffix| format!("{name}{suffix}")).filter(is_free);
                let function = |name: String| ServerFunction::new(&name, Volatility::Stable, call_types.clone());
                names.for_each(|name| ctx.register_udaf(AggregateUDF::from(function(name))));
            } else if is_free(&name) && original != MULTIPLIES_ROWS {
                let volatility = volatility(&original, may_vary == "1");
                ctx.register_udf(ScalarUDF::from(ServerFunction::new(&name, volatility, call_types.clone())));
            }
        }
        Ok(())
    }
}

/// DataFusion asks for the type of a call many times.
#[derive(Debug)]
struct CachedCallTypes {
    client: Client,
    known: Mutex<HashMap<String, crate::Result<(Type, DataType)>>>,
}

impl CachedCallTypes {
    /// `key` names the question.
    fn ask(
        &self,
        key: String,
        ask: impl AsyncFnOnce(Profile) -> crate::Result<(Type, DataType)> + Send,
    ) -> crate::Result<(Type, DataType)> {
        let mut known = lock(&self.known);
        let answer = known.get(&key).cloned().unwrap_or_else(|| ask_blocking(&self.client, Vec::new(), ask));
        // Only the server's own refusal will come again.
        if answer.as_ref().map_or_else(|error| error.code().is_some(), |_| true) {
            known.insert(key, answer.clone());
        }
        answer
    }
}

async fn type_of(profile: &Profile, sql: &str) -> crate::Result<(Type, DataType)> {
    let column = describe(profile, &Relation::query(sql)).await?.remove(0);
    Ok((column.ty, column.field.data_type().clone()))
}

impl CallTypes for CachedCallTypes {
    fn result_type(&self, sql: &str) -> Result<(Type, DataType)> {
        Ok(self.ask(sql.to_owned(), async |profile| type_of(&profile, sql).await)?)
    }

    fn stored_type(&self, field: &Field) -> Option<Type> {
        let first_alike = async |profile: Profile| {
            for ty in types_of_columns_named(field.name(), |sql| profile.query(sql)).await? {
                let found =
                    type_of(&profile, &format!("SELECT defaultValueOfTypeName({})", quote::string(&ty))).await?;
                if found.1 == *field.data_type() {
                    return Ok(found);
                }
            }
            Ok((Type::Nothing, DataType::Null))
        };
        let found =
            self.ask(format!("column {} {}", quote::identifier(field.name()), field.data_type()), first_alike).ok();
        found.map(|(ty, _)| ty).filter(|ty| *ty != Type::Nothing)
    }
}
