//! Arrays and maps that an outer join can leave NULL. The server has no NULL for them, so each goes into an array of
//! its own, a *box*, and the empty array that the join fills in stands for NULL.

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Sql, call};
use super::Value;
use crate::types::Type;

const NO_NULL: &str = "the server would fill in an empty array, map or tuple, and not NULL";

impl Value {
    /// No array on the server is Nullable, so one that can be NULL is a box.
    pub(crate) fn is_boxed(&self) -> bool {
        self.nullable && matches!(self.ty, Type::Array(_))
    }

    /// For any use that needs the value itself.
    pub(crate) fn check_unboxed(&self) -> Rendered<()> {
        (!self.is_boxed()).or_local(NO_NULL)
    }

    pub(crate) fn boxed(&self) -> Rendered<Self> {
        (matches!(self.ty, Type::Array(_) | Type::Map(_)) && !self.nullable).or_local(NO_NULL)?;
        Ok(Self::new(Sql::array([self.sql.clone()]), Type::array(self.ty.clone()), self.data_type.clone(), true))
    }

    /// What a box holds, which is empty in the place of NULL.
    pub(crate) fn unboxed(&self) -> Option<Self> {
        let Type::Array(inner) = &self.ty else { return None };
        let sql = call!("arrayElement", self, 1);
        self.nullable.then(|| Self::new(sql, (**inner).clone(), self.data_type.clone(), false))
    }
}
