//! Values and conditions, from the grammar's forms.

use super::grammar::{BOOLEAN, CHOICES, COMPARISONS, DIRECTIONS, INTEGER, KINDS, Kind, OPERANDS, PICKS};
use super::{Generator, Scope, row_keys};

impl Generator {
    pub(super) fn column(&mut self, kind: Kind, scope: &Scope) -> String {
        let columns: Vec<_> = scope.iter().filter(|(letter, _)| *letter == kind.letter).collect();
        self.rng.choice(columns).map_or_else(|| self.pick(kind.literals).into(), |(_, sql)| sql.clone())
    }

    pub(super) fn expression(&mut self, kind: Kind, scope: &Scope, depth: u8) -> String {
        if depth == 0 || self.chance(50) {
            return self.column(kind, scope);
        }
        let (forms, any) = match self.rng.u8(..10) {
            0 | 1 => (CHOICES, kind),
            2..6 if kind.letter == 'b' => (COMPARISONS, self.kind()),
            _ => (kind.forms, kind),
        };
        format!("({})", self.fill(forms, any, scope, depth - 1))
    }

    /// One of `forms`, with `any` as the kind of `$x`.
    pub(super) fn fill(&mut self, forms: &'static str, any: Kind, scope: &Scope, depth: u8) -> String {
        let keys = row_keys(scope);
        let mut forms = self.choices(forms);
        forms.retain(|form| keys.is_some() || !form.contains("$r"));
        let mut pieces = self.rng.choice(forms).unwrap().split('$');
        let mut sql = pieces.next().unwrap().to_owned();
        let mut operand = String::new();
        for (at, piece) in pieces.enumerate() {
            let is_named = |kind: &Kind| piece[..1].to_lowercase().starts_with(kind.letter);
            let only_operand = OPERANDS.into_iter().find(is_named);
            let kind = only_operand.or(KINDS.into_iter().find(is_named)).unwrap_or(any);
            let is_key = sql.contains("BY ");
            operand = match &piece[..1] {
                "=" => operand,
                "r" => keys.clone().unwrap(),
                "o" => self.pick(DIRECTIONS).into(),
                _ if piece.starts_with(char::is_uppercase) => self.column(kind, scope),
                // A bare number would be read as a position.
                _ if is_key && self.chance(5) => format!("({})", self.pick(kind.literals)),
                _ if at > 0 && !is_key && self.chance(40) => self.pick(kind.literals).into(),
                _ if only_operand.is_none() => self.expression(kind, scope, depth),
                _ if self.chance(15) => self.fill(kind.forms, any, scope, 0),
                _ => self.column(kind, scope),
            };
            sql += &operand;
            sql += &piece[1..];
        }
        sql
    }

    pub(super) fn condition(&mut self, scope: &Scope) -> String {
        let forms = if self.chance(50) { COMPARISONS } else { BOOLEAN.forms };
        let any = self.kind();
        format!("({})", self.fill(forms, any, scope, 1))
    }

    pub(super) fn aggregate(&mut self, kind: Kind, scope: &Scope) -> String {
        let forms = if row_keys(scope).is_some() && self.chance(15) { PICKS } else { kind.aggregates };
        let call = self.fill(forms, kind, scope, 1);
        let filter = if self.chance(15) { format!(" FILTER (WHERE {})", self.condition(scope)) } else { String::new() };
        if call.contains('#') { call.replace('#', &filter) } else { call + &filter }
    }

    /// A condition between two sides.
    pub(super) fn link(&mut self, left: &Scope, right: &Scope) -> String {
        let kind = if self.chance(40) { INTEGER } else { self.kind() };
        let depth = u8::from(self.chance(25));
        let operator = self.pick("= | = | = | = | = | IS NOT DISTINCT FROM | <");
        let link = format!("({} {operator} {})", self.expression(kind, left, depth), self.column(kind, right));
        match self.rng.u8(..10) {
            0 => format!("{link} AND {}", self.link(left, right)),
            1 | 2 => format!("{link} AND {}", self.condition(&[&left[..], right].concat())),
            _ => link,
        }
    }
}
