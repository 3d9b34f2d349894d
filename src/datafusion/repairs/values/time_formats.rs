//! Where `to_timestamp` and its kin take a format, DataFusion gives midnight for a time that is not complete, and reads
//! `.%f` as a count of nanoseconds, so that `.5` is 0.000000005.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{Expr, lit};

use super::instants::text;

pub(super) fn repair(expr: &mut Expr) -> Result<()> {
    let Expr::ScalarFunction(call) = expr else { return Ok(()) };
    let name = call.func.name();
    if !name.starts_with("to_timestamp") && !matches!(name, "to_unixtime" | "to_time") {
        return Ok(());
    }
    for argument in call.args.iter_mut().skip(1) {
        let Some(format) = text(argument) else { continue };
        if let Some(missing) = missing_field(format) {
            return plan_err!(
                "{name} would lose the time, since its format lacks {missing}: add that to it and to the text"
            );
        }
        if format.contains(".%f") {
            *argument = lit(format.replace(".%f", "%.f"));
        }
    }
    Ok(())
}

fn missing_field(format: &str) -> Option<&'static str> {
    let fields = format.split("%%").flat_map(|part| part.split('%').skip(1));
    let fields: String =
        fields.filter_map(|field| field.chars().find(|letter| letter.is_alphabetic() || *letter == '+')).collect();
    let has = |letters: &str| fields.contains(|field| letters.contains(field));
    match (has("HkIl"), has("M")) {
        _ if has("TRXrcs+") => None,
        (true, true) => (!has("Hk") && !has("pP")).then_some("%p beside %I"),
        (true, false) => Some("%M"),
        (false, _) => has("MSz").then_some("%H"),
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_drops_an_hour_without_minutes() {
        let sql = "SELECT to_timestamp('2024031011', '%Y%m%d%H')";
        assert_eq!(super::super::unrepaired(sql).await, "2024-03-10T00:00:00");
    }
}
