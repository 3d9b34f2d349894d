//! The column list and `PARTITIONED BY` of a table of files.

use std::sync::Arc;

use arrow::compute::can_cast_types;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, exec_err, plan_datafusion_err, plan_err};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::functions::expr_fn::{character_length, regexp_like, to_local_time};
use datafusion::logical_expr::{CreateExternalTable, Expr, LogicalPlan, LogicalPlanBuilder, cast, ident, lit};
use datafusion::physical_plan::collect;
use datafusion::sql::sqlparser::ast::{CharacterLength, ColumnDef, DataType as SqlType};

use super::super::table_of;
use super::Declared;
use crate::convert::column_type;
use crate::store::folders::pairs;
use crate::store::read::Content;
use crate::store::{FileOptions, Files};

const LENGTH_KEY: &str = "arrowhouse.length";

/// Text that ends in an offset, or counts from 1970.
const INSTANT: &str = r"(?i):\d\d([.,]\d+)?\s*([ap]m\s*)?(z|utc|gmt|(utc|gmt)?[+-]\d[\d:]*)\s*$|^\d{9,}(\.\d+)?$";

pub(super) struct Columns {
    listed: Vec<Column>,
    /// Whether only `PARTITIONED BY` lists columns, so that the files give the others.
    keeps_others: bool,
}

struct Column {
    declared: FieldRef,
    /// The column of the files that it stands for.
    stored: FieldRef,
    /// Whether it is a `TIMESTAMP` whose text names no zone.
    is_wall_time: bool,
}

impl Columns {
    /// `None` if the statement leaves all columns to the files.
    pub(super) fn new(statement: &CreateExternalTable, files: &Files) -> Result<Option<Self>> {
        statement.table_partition_cols.iter().try_for_each(|key| check_folders(key, files))?;
        let declared = statement.schema.fields();
        if declared.is_empty() {
            return Ok(None);
        }
        let schema = files.schema();
        let by_name: Vec<_> = declared.iter().map(|field| find(schema.fields(), field.name())).collect();
        let stored = match by_name.iter().position(Option::is_none) {
            None => by_name.into_iter().flatten().cloned().collect(),
            Some(missing) => by_position(declared, files).ok_or_else(|| not_found(&declared[missing], files))?,
        };
        let is_key = |field: &FieldRef| statement.table_partition_cols.iter().any(|key| is_named(key, field.name()));
        let listed = declared.iter().cloned().zip(stored).map(|(declared, stored)| Column {
            declared,
            stored,
            is_wall_time: false,
        });
        Ok(Some(Self { listed: listed.collect(), keeps_others: declared.iter().all(is_key) }))
    }

    /// Text is parsed in UTC, after which a time on the wall looks like an instant.
    pub(super) async fn find_wall_times(&mut self, session: &dyn Session, files: &Files) -> Result<()> {
        for column in &mut self.listed {
            let name = column.stored.name();
            column.is_wall_time = match (column.declared.data_type(), column.stored.data_type()) {
                (DataType::Timestamp(_, None), DataType::Timestamp(_, None) | DataType::Date32) => true,
                (DataType::Timestamp(_, None), DataType::Utf8) => {
                    let texts = scan(table_of(session, files.clone()).await?)?.build()?;
                    !has_row(session, &texts, name, regexp_like(ident(name), lit(INSTANT), None)).await?
                }
                _ => false,
            };
        }
        Ok(())
    }

    /// The options under which text is parsed as the declared types, if the list has a column of text.
    pub(super) fn reading(&self, files: &Files) -> Option<FileOptions> {
        let is_text = |column: &&Column| files.shape.of_text.fields().find(column.stored.name()).is_some();
        let types =
            self.listed.iter().filter(is_text).filter_map(|it| Some((it.stored.name().clone(), it.parsed_as()?)));
        let column_types: Vec<_> = types.collect();
        (!column_types.is_empty()).then(|| FileOptions { column_types, ..files.options.clone() })
    }

    /// `table` with the declared names and types.
    pub(super) async fn view(
        &self,
        session: &dyn Session,
        table: Arc<dyn TableProvider>,
    ) -> Result<Arc<dyn TableProvider>> {
        let schema = table.schema();
        let is_listed = |field: &FieldRef| self.listed.iter().any(|column| column.stored.name() == field.name());
        let others = schema.fields().iter().filter(|field| self.keeps_others && !is_listed(field));
        let mut values: Vec<_> = others.map(|field| ident(field.name())).collect();
        for Column { declared, stored, is_wall_time } in &self.listed {
            let (name, to) = (declared.name(), declared.data_type());
            let from = schema.field_with_name(stored.name())?.data_type();
            if !converts(from, to) {
                return plan_err!(
                    "the column `{name}` is {from} in the files, which {to} cannot hold; cast it in a query"
                );
            }
            let value = match from {
                DataType::Timestamp(_, Some(_)) if *is_wall_time => to_local_time(vec![ident(stored.name())]),
                _ => ident(stored.name()),
            };
            values.push(if from == to { value } else { cast(value, to.clone()) }.alias(name));
        }
        let plan = scan(table)?.project(values)?.build()?;
        for column in &self.listed {
            check_values(session, &plan, &column.declared).await?;
        }
        Ok(Arc::new(Declared(ViewTable::new(plan, None))))
    }
}

impl Column {
    /// A ClickHouse type. JSON's own lists and objects need none, and unlike ClickHouse's they can be NULL.
    fn parsed_as(&self) -> Option<String> {
        let parsed = match self.declared.data_type() {
            nested if nested.is_nested() && self.stored.data_type().is_nested() => return None,
            DataType::Time32(_) | DataType::Time64(_) | DataType::Interval(_) => DataType::Utf8,
            other => other.clone(),
        };
        column_type(&Field::new("", parsed, true)).ok().map(|ty| ty.to_string())
    }
}

/// DataFusion folds the names of columns to lower case, and leaves those after `PARTITIONED BY` as they are written.
fn is_named(written: &str, name: &str) -> bool {
    written.trim_matches(['"', '`']).to_lowercase() == name.to_lowercase()
}

/// A name matches as it is, or else apart from letter case if only one does.
fn find<'a>(fields: &'a Fields, name: &str) -> Option<&'a FieldRef> {
    let mut alike = fields.iter().filter(|field| is_named(name, field.name()));
    fields.find(name).map(|(_, field)| field).or_else(|| alike.next().filter(|_| alike.next().is_none()))
}

fn check_folders(key: &str, files: &Files) -> Result<()> {
    let has_key = |path: &str| pairs(path).iter().any(|(name, _)| is_named(key, name));
    match files.files.iter().find(|file| !has_key(&file.object.below)) {
        Some(file) => plan_err!("PARTITIONED BY: {} lies in no folder `{key}=…` below the LOCATION", file.object.name),
        None => Ok(()),
    }
}

/// Renames the cells of CSV or TSV in their order, if that cannot mix them up or take a row for the header.
fn by_position(declared: &Fields, files: &Files) -> Option<Vec<FieldRef>> {
    let names = |fields: &Fields| fields.iter().map(|field| field.name().clone()).collect::<Vec<_>>();
    let schema = files.schema();
    let is_delimited = |content: &Content| matches!(content, Content::Text(survey) if survey.is_delimited());
    let mut own = files.files.iter().zip(&*files.schemas).filter(|(_, own)| !own.fields().is_empty());
    if !own.all(|(file, own)| is_delimited(&file.content) && names(own.fields()) == names(schema.fields())) {
        return None;
    }
    let is_cell = |field: &&FieldRef| files.shape.of_text.fields().find(field.name()).is_some();
    let mut cells = schema.fields().iter().filter(is_cell);
    let mut is_header_known = files.options.header.is_some();
    let mut stored = Vec::new();
    for field in declared {
        let named = find(schema.fields(), field.name());
        if let Some(folder) = named.filter(|named| !is_cell(named)) {
            stored.push(folder.clone());
            continue;
        }
        let cell =
            cells.next().filter(|cell| files.options.header == Some(false) || named.is_none_or(|it| it == *cell))?;
        is_header_known |= named.is_some();
        stored.push(cell.clone());
    }
    (is_header_known && cells.next().is_none()).then_some(stored)
}

fn not_found(missing: &Field, files: &Files) -> datafusion::error::DataFusionError {
    let schema = files.schema();
    let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    plan_datafusion_err!(
        "the files have no column `{}`, but {:.300}; a list renames the columns of CSV or TSV only if it has all of \
         them in their order, and OPTIONS has `format.has_header`",
        missing.name(),
        names.join(", ")
    )
}

/// Whether a cast keeps each value or fails, apart from rounding to a float.
fn converts(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let digits = |number: &DataType| match *number {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => Some(scale),
        _ if number.is_floating() => Some(i8::MAX),
        _ => number.is_integer().then_some(0),
    };
    match (from, to) {
        (Null, _) => true,
        (Dictionary(_, values), _) => converts(values, to),
        (List(own) | LargeList(own) | FixedSizeList(own, _), List(item) | FixedSizeList(item, _)) => {
            converts(own.data_type(), item.data_type())
        }
        (Struct(own), Struct(fields)) => fields
            .iter()
            .all(|field| own.find(field.name()).is_some_and(|(_, own)| converts(own.data_type(), field.data_type()))),
        _ if from.is_nested() || to.is_nested() => from == to,
        (Timestamp(own, _), Timestamp(unit, _)) => own <= unit,
        (Timestamp(..), _) => to.is_string(),
        _ if from.is_numeric() => to.is_string() || to.is_floating() || digits(from) <= digits(to),
        _ => can_cast_types(from, to),
    }
}

/// Keeps the `n` of each `VARCHAR(n)`, which DataFusion's planner drops.
pub(in crate::datafusion) fn keep_lengths(written: &[ColumnDef], table: &mut CreateExternalTable) -> Result<()> {
    let mut fields = table.schema.fields().to_vec();
    for (column, field) in written.iter().zip(&mut fields) {
        if let SqlType::Varchar(Some(CharacterLength::IntegerLength { length, .. }))
        | SqlType::Char(Some(CharacterLength::IntegerLength { length, .. }))
        | SqlType::String(Some(length)) = &column.data_type
        {
            Arc::make_mut(field).metadata_mut().insert(LENGTH_KEY.into(), length.to_string());
        }
    }
    table.schema = Arc::new(Schema::new(fields).try_into()?);
    Ok(())
}

async fn check_values(session: &dyn Session, table: &LogicalPlan, declared: &Field) -> Result<()> {
    let name = declared.name();
    if !declared.is_nullable() && has_row(session, table, name, ident(name).is_null()).await? {
        return exec_err!("the column `{name}` is declared NOT NULL, and the files have a NULL in it");
    }
    if let Some(length) = declared.metadata().get(LENGTH_KEY).and_then(|length| length.parse::<i64>().ok())
        && has_row(session, table, name, character_length(ident(name)).gt(lit(length))).await?
    {
        return exec_err!(
            "the column `{name}` is declared with {length} characters, and the files have longer text in it"
        );
    }
    Ok(())
}

async fn has_row(session: &dyn Session, table: &LogicalPlan, column: &str, condition: Expr) -> Result<bool> {
    let rows = LogicalPlanBuilder::from(table.clone()).project([ident(column)])?.filter(condition)?;
    let plan = session.create_physical_plan(&rows.limit(0, Some(1))?.build()?).await?;
    Ok(collect(plan, session.task_ctx()).await?.iter().any(|batch| batch.num_rows() > 0))
}

fn scan(table: Arc<dyn TableProvider>) -> Result<LogicalPlanBuilder> {
    LogicalPlanBuilder::scan("files", provider_as_source(table), None)
}
