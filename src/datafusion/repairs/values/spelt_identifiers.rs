//! DataFusion has no type for a UUID or an IPv6 address, and compares their text, which has several spellings. A literal
//! beside such a column gets the one that the column has.

use datafusion::logical_expr::{Expr, lit};

use super::instants::text;
use super::origin::stems_from_table;
use super::scope::{Operand, Scope};
use crate::types::{Type, Zone};
use crate::value::scalar::{parse_text, write_text};

pub(super) fn meet(operands: &mut [Operand]) {
    let passes_on = |expr: &Expr, _: &Scope| (!matches!(expr, Expr::Column(_) | Expr::Alias(_))).then_some(false);
    for ty in [Type::Uuid, Type::Ipv6] {
        let respelt: Vec<_> = operands.iter().map(|operand| other_spelling(&ty, text(operand.expr)?)).collect();
        if respelt.iter().any(Option::is_some)
            && operands.iter().any(|operand| stems_from_table(operand.expr, operand.scope, passes_on, |own| *own == ty))
        {
            for (operand, text) in operands.iter_mut().zip(respelt) {
                text.into_iter().for_each(|text| operand.set(lit(text)));
            }
        }
    }
}

fn other_spelling(ty: &Type, written: &str) -> Option<String> {
    let (zone, mut value, mut printed) = (Zone::new("UTC"), Vec::new(), Vec::new());
    parse_text(ty, written, &zone, &mut value).and_then(|()| write_text(ty, &value, &zone, &mut printed)).ok()?;
    String::from_utf8(printed).ok().filter(|printed| printed != written)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn datafusion_has_no_uuid() {
        let sql = "SELECT CAST('550E8400-E29B-41D4-A716-446655440000' AS UUID)";
        assert!(super::super::unrepaired(sql).await.contains("Unsupported SQL type"));
    }
}
