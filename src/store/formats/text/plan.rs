//! Decides which columns a text file gives, and from which of its cells or keys.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::guess::{Choices, Object, type_of};
use super::names::{Names, leaves};
use super::survey::{EmptyRows, Survey, Syntax};
use crate::convert::parse::{Rules, SKIP_ADVICE, mapping};
use crate::convert::{BatchDecoder, column_type, omission_flag};
use crate::error::{bail, error};
use crate::limits::Depth;
use crate::native::Header;
use crate::store::read::{FileOptions, Target, TargetColumn};
use crate::types::{Type, Zone};
use crate::{Limits, ReadOptions, Result, StringLayout};

/// Where a column's values are in a row of CSV or TSV.
#[derive(Clone, Debug)]
pub(super) enum Place {
    Cell(usize),
    /// The elements of a tuple.
    Parts(Vec<Place>),
    /// Under a key of JSON, or nowhere.
    Key,
}

#[derive(Clone, Debug)]
pub(super) struct Output {
    pub name: String,
    pub ty: Type,
    pub place: Place,
    pub rules: Rules,
    /// Whether a row without its key takes the column's DEFAULT, which only the server can compute.
    pub has_default: bool,
}

/// A text file that is ready to be read.
#[derive(Clone, Debug)]
pub(crate) struct TextFile {
    pub(super) survey: Survey,
    pub(super) outputs: Vec<Output>,
    pub(super) read_options: ReadOptions,
    /// Keys of JSON that are known, but not wanted.
    pub(super) ignored: Vec<String>,
    pub(crate) schema: SchemaRef,
}

/// The columns of text without a table. `is_complete` says whether the guesses saw every row.
pub(crate) fn inferred(guesses: Object, is_complete: bool, options: &FileOptions) -> Result<Schema> {
    let mut fields =
        guesses.fields(Choices { for_sql: options.for_sql, is_complete, any_bytes: options.is_binary() }).to_vec();
    for (name, _) in &options.column_types {
        match fields.iter().any(|field| field.name() == name) {
            true => {}
            // A key of JSON may come later.
            false if !is_complete => fields.push(Field::new(name, DataType::Null, true).into()),
            false => bail!(Usage, "the text has no column `{name}`"; "<column_type> names it"),
        }
    }
    Ok(Schema::new(fields))
}

/// Gives a target that adds columns those of the `inferred` ones that it lacks.
pub(crate) fn add_to_target(inferred: &Schema, surveys: &mut [&mut Survey], options: &mut FileOptions) -> Result<()> {
    let Some(target) = options.target.as_mut().filter(|target| target.adds_columns) else { return Ok(()) };
    let (known, target) = (Names::new(target.all_names()), Arc::make_mut(target));
    let is_json = surveys.iter().any(|survey| matches!(survey.syntax, Syntax::Json { .. }));
    for field in inferred.fields().iter().filter(|field| known.find(field.name().as_bytes()).is_none()) {
        let named = surveys.iter().find_map(|survey| survey.named_type(field.name()).transpose());
        let ty = named.unwrap_or_else(|| column_type(field))?.optional_on(target.release);
        let name = if is_json { field.name() } else { field.name().trim() };
        if target.column(name).is_none() {
            let name = name.to_owned();
            target.columns.push(TargetColumn { name, ty, has_default: false, is_nested: false, is_ephemeral: false });
        }
    }
    surveys.iter_mut().for_each(|survey| survey.options.target.clone_from(&options.target));
    Ok(())
}

impl Survey {
    /// For a table's columns. `elsewhere` are those that the file's folders give.
    pub(crate) fn for_target(mut self, target: &Target, elsewhere: &[String]) -> Result<TextFile> {
        let rules = Rules { spelling: self.spelling.clone(), ..target.rules.clone() };
        let output = |column: &TargetColumn, place| {
            let ty = column.ty.unpacked();
            let is_json = matches!(place, Place::Key);
            // The insert turns these NULLs into the column's own default.
            let ty = if rules.null_as_default && !ty.holds_null() { Type::Nullable(Box::new(ty)) } else { ty };
            Output {
                name: column.name.clone(),
                ty,
                place,
                rules: rules.clone(),
                has_default: is_json && column.has_default,
            }
        };
        let outputs: Vec<_> = match &self.syntax {
            Syntax::Empty => Vec::new(),
            Syntax::Delimited(layout) => {
                places(&layout.names, target)?.into_iter().map(|(column, place)| output(column, place)).collect()
            }
            Syntax::Json { keys, .. } => {
                let seen = Names::new(keys);
                let is_seen = |column: &&TargetColumn| seen.find(column.name.as_bytes()).is_some();
                let whole: Vec<_> =
                    target.columns.iter().filter(|column| column.is_nested && is_seen(column)).collect();
                let is_part = |name: &str| {
                    whole.iter().any(|it| name.strip_prefix(&it.name).is_some_and(|rest| rest.starts_with('.')))
                };
                let is_usual = |column: &TargetColumn| {
                    column.is_usual() && !elsewhere.contains(&column.name) && !column.ty.contains(&Type::holds_sql)
                };
                let wanted = target
                    .columns
                    .iter()
                    .filter(|column| (is_seen(column) || is_usual(column)) && !is_part(&column.name));
                wanted.map(|column| output(column, Place::Key)).collect()
            }
        };
        if self.empty_rows == EmptyRows::BlankAtTheEnd {
            let is_escaped = matches!(&self.syntax, Syntax::Delimited(layout) if layout.dialect.escapes);
            let fits = |output: &Output| {
                let ty = target.column(&output.name).map_or(&output.ty, |column| &column.ty);
                if is_escaped { *ty.base() == Type::String } else { ty.holds_null() }
            };
            self.empty_rows = if outputs.iter().all(fits) { EmptyRows::Nulls } else { EmptyRows::Blank };
        }
        let read_options = ReadOptions::default().strings(StringLayout::Binary);
        let mut file =
            TextFile { survey: self, outputs, read_options, ignored: Vec::new(), schema: Schema::empty().into() };
        let flag = |output: &Output| Arc::new(omission_flag(&output.name));
        let mut fields = file.decoder()?.schema().fields().to_vec();
        fields.extend(file.outputs.iter().filter(|output| output.has_default).map(flag));
        file.schema = Arc::new(Schema::new(fields));
        Ok(file)
    }

    /// The type that the options or the file itself give a column.
    fn named_type(&self, name: &str) -> Result<Option<Type>> {
        if let Some((_, ty)) = self.options.column_types.iter().rfind(|(column, _)| column == name) {
            return Type::parse(ty, Depth::default())
                .map(Some)
                .map_err(|error| error.advise("<column_type> takes ClickHouse's types"));
        }
        let Syntax::Delimited(layout) = &self.syntax else { return Ok(None) };
        let position = layout.names.iter().position(|own| own.as_deref() == Some(name));
        Ok(position.and_then(|at| layout.types.as_ref()?.get(at).cloned()))
    }

    /// For those of the `inferred` columns that it may have and that are `wanted`.
    pub(crate) fn with_types(self, inferred: &Schema, wanted: impl Fn(&str) -> bool) -> Result<TextFile> {
        let cells = self.columns();
        let place = |name: &String| match self.syntax {
            Syntax::Json { .. } => Some(Place::Key),
            _ => cells.iter().find(|(_, own)| own == name).map(|(at, _)| Place::Cell(*at)),
        };
        let any_bytes = if self.options.is_binary() { StringLayout::Binary } else { StringLayout::Utf8 };
        let (mut outputs, mut fields, mut ignored) = (Vec::new(), Vec::new(), Vec::new());
        for (field, place) in inferred.fields().iter().filter_map(|field| Some((field, place(field.name())?))) {
            let (name, named) = (field.name().clone(), self.named_type(field.name())?);
            let mut rules = Rules { spelling: self.spelling.clone(), ..Rules::new(Zone::utc()) };
            rules.spelling.lossless = named.is_none();
            match (wanted(&name), &named) {
                (false, _) => {
                    ignored.push(name);
                    continue;
                }
                (_, None) => fields.push(field.clone()),
                (_, Some(ty)) => fields.push(Arc::new(self.options.field_of(&name, ty)?)),
            }
            let ty = named.map_or_else(|| type_of(field), |ty| Ok(ty.unpacked()))?;
            outputs.push(Output { name, ty, place, rules, has_default: false });
        }
        let read_options = ReadOptions::default().strings(any_bytes);
        Ok(TextFile { survey: self, outputs, read_options, ignored, schema: Arc::new(Schema::new(fields)) })
    }
}

impl TextFile {
    pub(super) fn decoder(&self) -> Result<BatchDecoder> {
        let headers: Vec<_> = self.outputs.iter().map(|output| Header::new(&output.name, output.ty.clone())).collect();
        let zone = self.outputs.first().map_or_else(Zone::utc, |output| output.rules.zone.clone());
        BatchDecoder::new(mapping(&self.read_options, &zone), &headers, &Limits::default())
    }

    /// Whether reading it for this table would give just the same.
    pub(crate) fn suits(&self, target: &Target) -> bool {
        let suits = |field: &Arc<Field>| {
            let own = column_type(field).map(|ty| ty.on(target.release));
            // A list that an object omits is NULL without a table, and empty in one.
            let is_same =
                |column: &TargetColumn| own.is_ok_and(|own| own == column.ty) && !field.data_type().is_nested();
            target.column(field.name()).is_some_and(|column| !column.has_default && is_same(column))
        };
        self.schema.fields().iter().all(suits)
    }
}

/// Each column of the table that the header names, with its cells.
fn places<'a>(names: &[Option<String>], target: &'a Target) -> Result<Vec<(&'a TargetColumn, Place)>> {
    let all = target.all_names();
    let (known, mut cells) = (Names::new(&all), std::collections::HashMap::new());
    for (at, name) in names.iter().enumerate().filter_map(|(at, name)| Some((at, name.as_ref()?))) {
        match known.find(name.as_bytes()).map(|found| &all[found]) {
            Some(column) if cells.insert(column.as_str(), at).is_some() => {
                bail!(Malformed, "the header names the column `{column}` twice")
            }
            None if !target.rules.skip_unknown => {
                bail!(Usage, "the table has no column `{}` to insert into", name.trim(); SKIP_ADVICE)
            }
            _ => {}
        }
    }
    fn place_of(name: &str, ty: &Type, cell: &impl Fn(&str) -> Option<usize>) -> Option<Place> {
        let part = |(at, element): (usize, &crate::types::Element)| {
            place_of(&format!("{name}.{}", ty.element_name(at)), &element.ty, cell)
        };
        let parts =
            || ty.elements().iter().enumerate().map(part).collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty());
        cell(name).map(Place::Cell).or_else(|| parts().map(Place::Parts))
    }
    let cell = |name: &str| cells.get(name).copied();
    let found = |column: &'a TargetColumn| match place_of(&column.name, &column.ty, &cell) {
        None if leaves(&column.name, &column.ty).iter().any(|leaf| cell(leaf).is_some()) => {
            Some(Err(error!(Malformed, "the header names only some elements of the tuple `{}`", column.name)))
        }
        place => place.map(|place| Ok((column, place))),
    };
    target.columns.iter().filter_map(found).collect()
}
