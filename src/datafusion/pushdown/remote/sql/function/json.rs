//! `->` and `->>`, on JSON columns and on JSON text. Only the server computes them.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Node, Sql, call, choose};
use super::super::value::{Value, text, ticks};
use super::server::only_on_the_server;
use crate::types::Type;

/// Its arguments are a document, and the keys and positions of a path.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct JsonPath {
    /// Whether a string comes without its quotes, and JSON's null as NULL.
    pub as_text: bool,
    signature: Signature,
}

impl JsonPath {
    pub(crate) fn function(as_text: bool) -> Arc<ScalarUDF> {
        Arc::new(ScalarUDF::from(Self { as_text, signature: Signature::variadic_any(Volatility::Stable) }))
    }

    pub(crate) fn render(&self, document: &Value, path: &[Expr]) -> Rendered<Value> {
        let path = path
            .iter()
            .map(Expr::as_literal)
            .collect::<Option<Vec<_>>>()
            .or_local("the keys of a path have to be constants")?;
        let keys: Vec<_> = path
            .iter()
            .map_while(|key| key.try_as_str()?)
            .take_while(|key| !key.is_empty() && !key.contains('`'))
            .collect();
        let (json, rest) = match &document.ty {
            Type::Json(_) if keys.is_empty() => (call!("toJSONString", document), &path[..]),
            Type::Json(_) => (stored_path(&document.sql, &keys), &path[keys.len()..]),
            _ => (Some(text::as_string(document)).filter(|_| document.data_type.is_string()).or_types()?, &path[..]),
        };
        let steps = rest
            .iter()
            .map(|step| self::step(step))
            .collect::<Option<Vec<_>>>()
            .or_local("a path has only keys and positions")?;
        let json = if steps.is_empty() { json } else { call!("nullIf", extracted(&json, steps), "") };
        let sql = match self.as_text {
            true => choose(
                call!("startsWith", &json, "\""),
                call!("JSONExtractString", &json),
                call!("nullIf", &json, "null"),
            ),
            false => json,
        };
        Value::typed(sql, &DataType::Utf8View, true).or_types()
    }
}

/// The JSON text at the end of `steps`.
///
/// The server's parser rounds or quotes a number that 64 bits do not hold, or finds the whole document invalid. So such
/// a number passes it as a string with a mark.
fn extracted(json: &Sql, steps: Vec<Sql>) -> Sql {
    const LONG_NUMBER: &str = r"-?[0-9][0-9.]{18,}(?:[eE][+-]?[0-9]+)?|-?[0-9.]+[eE][+-]?[0-9]{3,}";
    // Strings are matched to skip them. Each match is followed by two characters that JSON cannot hold, around its number.
    let string_or_number = format!(r#"("(?:[^"\\]|\\.)*")|({LONG_NUMBER})"#);
    let fenced = call!("replaceRegexpAll", json, string_or_number, "\\1\u{1}\\2\u{2}");
    let numbers_fenced = call!("replaceAll", fenced, "\u{1}\u{2}", "");
    let quoted = call!("replaceAll", call!("replaceAll", numbers_fenced, "\u{1}", r#""\u0001#"#), "\u{2}", "\"");
    let raw = |json: Sql| Sql::call("JSONExtractRaw", [json].into_iter().chain(steps.clone()));
    let unquoted = call!("replaceRegexpAll", raw(quoted), r#""\\u0001#([-+.0-9eE]+)""#, r"\1");
    choose(call!("match", json, "[0-9.]{19}|[0-9][eE][+-]?[0-9]{3,}[],}[:space:]]"), unquoted, raw(json.clone()))
}

/// The JSON text of a value or of an object. By the name of a subcolumn, the server reads only that path.
fn stored_path(column: &Sql, keys: &[&str]) -> Sql {
    let text = |path: String| match column.node() {
        Node::Column(table, name) => call!("toJSONString", Node::Column(table.clone(), format!("{name}.{path}"))),
        _ => call!("toJSONString", call!("getSubcolumn", column, path)),
    };
    let object = [format!("^`{}`", keys[0])]
        .into_iter()
        .chain(keys[1..].iter().map(|key| (*key).to_owned()))
        .collect::<Vec<_>>();
    call!("coalesce", call!("nullIf", text(keys.join(".")), "null"), call!("nullIf", text(object.join(".")), "{}"))
}

/// Positions count from 0, or from -1 at the end.
fn step(step: &ScalarValue) -> Option<Sql> {
    let position = || ticks::integer(step).map(|at| Sql::from(at + i128::from(at >= 0)));
    text::bytes(step).map(Sql::from).or_else(position)
}

impl ScalarUDFImpl for JsonPath {
    fn name(&self) -> &str {
        if self.as_text { "json_path_text" } else { "json_path" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8View)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        only_on_the_server(self.name())
    }
}
