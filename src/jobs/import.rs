//! Loads files into a table, several at a time.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, stream};

use crate::client::catalog::ColumnKind;
use crate::convert::parse::Rules;
use crate::error::bail;
use crate::jobs::{FolderKey, Scope};
use crate::store::folders::pairs;
use crate::store::read::{File, Shape, Target, TargetColumn};
use crate::store::{FileOptions, Files, ImportSummary, Location};
use crate::value::spelling::Spelling;
use crate::{Error, ErrorKind, Insert, Result};

/// An error lists the loaded files up to this many, and else says where they end.
const LISTED_FILES: usize = 20;
/// To read such a file before its first rows are sent costs next to nothing.
const SHORT_FILE_BYTES: u64 = 4 << 20;

impl FileOptions {
    /// Parses text and the names of folders straight into the columns of an insert's table, under that insert's
    /// choices. Nothing is inferred then, so a file is read only once.
    ///
    /// Types are inferred if the insert has yet to [create](Insert::create) its table, and for the columns that it
    /// [adds](Insert::add_columns).
    pub async fn for_insert(mut self, insert: &Insert) -> Result<Self> {
        self.keeps_rejects = insert.load.rejects.is_some() || insert.rejects.is_some();
        match insert.target().await {
            Err(missing) if insert.creates_after(&missing) => {}
            target => self.target = Some(Arc::new(target?)),
        }
        Ok(self)
    }
}

impl Insert {
    /// Loads a file, a folder or a pattern. [`Files`] takes several, and has more choices.
    pub async fn import(self, location: impl Into<Location>) -> Result<ImportSummary> {
        let options = FileOptions::default().limits(*self.client.config().limits()).for_insert(&self).await?;
        self.files(&Files::open_as([location.into()], options).await?).await
    }

    /// Loads each file as one statement. A deduplication token and a query id gain the file's URL or absolute path.
    ///
    /// Files go one after another where the table, or a view of it, may keep only the last row of a key.
    /// After a failure no further file begins, and those under way finish. The error says which are loaded.
    pub async fn files(mut self, files: &Files) -> Result<ImportSummary> {
        if self.load.creates {
            self.load.layout.column_types.splice(..0, files.options.column_types.iter().cloned());
        }
        let own = self.load.rejects.as_ref().and_then(|path| path.canonicalize().ok());
        let is_own = |file: &&File| own.is_some() && Path::new(&file.object.identity).canonicalize().ok() == own;
        if let Some(file) = files.files.iter().find(is_own) {
            bail!(Usage, "{} is an input, so it cannot keep rejected rows", file.object.name; "name another file with <rejects>");
        }
        let load = |insert: Self| insert.creating(Some(files.schema()), |insert| insert.load_files(files));
        let (summary, rejected_rows) = self.rejecting(load).await?;
        Ok(ImportSummary { rejected_rows, ..summary })
    }

    async fn load_files(self, files: &Files) -> Result<ImportSummary> {
        let files = match &files.options.target {
            Some(_) => files.clone(),
            None if files.needs_target() => files.for_target(files.options.clone().for_insert(&self).await?).await?,
            None => files.for_target(files.options.clone()).await?,
        };
        self.widening(Some(files.schema()), |insert| insert.load_resolved(&files)).await
    }

    /// Loads files that are read for its table.
    async fn load_resolved(self, files: &Files) -> Result<ImportSummary> {
        let takes_several = files.files.len() > 1 && self.takes_any_order().await;
        let at_once = if takes_several { self.load.files_at_once.unwrap_or(files.concurrency) } else { 1 };
        let (insert, load) = self.begin(scope(files)).await?;
        let (summary, removed_rows) = load.finish(insert.load_all(files, at_once).await).await?;
        Ok(ImportSummary { removed_rows, ..summary })
    }

    /// Its table, as the readers of files see it.
    async fn target(&self) -> Result<Target> {
        let mut columns = Vec::new();
        for column in self.described().await?.into_iter().filter(|column| !column.is_computed()) {
            columns.push(TargetColumn {
                ty: column.ty(self.client.config().limits())?,
                has_default: !column.default.is_empty(),
                is_nested: false,
                is_ephemeral: column.kind == ColumnKind::Ephemeral,
                name: column.name,
            });
        }
        let settings = self.settings();
        let rules = Rules { skip_unknown: self.skips_unknown, ..self.conversions.encoder(&settings).text_rules() };
        Ok(Target { adds_columns: self.load.adds_columns, ..Target::new(columns, rules, settings.release()) })
    }

    async fn load_all(&self, files: &Files, at_once: usize) -> Result<ImportSummary> {
        let has_failed = AtomicBool::new(false);
        let loads = (0..files.files.len()).map(|index| self.load_one(files, index, &has_failed));
        let concurrency = at_once.min(self.client.most_at_once());
        let mut outcomes: Vec<_> =
            stream::iter(loads.collect::<Vec<_>>()).buffer_unordered(concurrency).collect().await;
        outcomes.sort_by_key(|(index, _)| *index);
        let (mut summary, mut failures) = (ImportSummary::default(), Vec::new());
        for (name, (_, outcome)) in files.names().zip(outcomes) {
            match outcome {
                None => {}
                Some(Ok(rows)) => {
                    summary.rows += rows;
                    summary.files.push(name.to_owned());
                }
                Some(Err(error)) => failures.push(error),
            }
        }
        match failures.into_iter().reduce(Error::also) {
            None => Ok(summary),
            Some(error) if files.files.len() == 1 => Err(error),
            Some(error) => Err(with_loaded(error, &summary)),
        }
    }

    /// The rows of one file, or nothing if it was not begun.
    async fn load_one(&self, files: &Files, index: usize, has_failed: &AtomicBool) -> (usize, Option<Result<u64>>) {
        if has_failed.load(Ordering::Relaxed) {
            return (index, None);
        }
        let file = &files.files[index];
        let name = &file.object.name;
        // Each file is a statement of its own, so its timestamps need not be as coarse as another's.
        let shape = Shape { in_microseconds: file.far_years(), ..Shape::clone(&files.shape) };
        let part = match self.part(&file.object.identity) {
            part if files.files.len() > 1 => part.among_others(),
            part if file.object.size() <= SHORT_FILE_BYTES => part.of_short_input(),
            part => part,
        };
        let rejects = part.rejects.clone();
        let outcome = match file.read(&shape, &files.options, &|_| true).await {
            Ok(_) if files.schemas[index].fields().is_empty() => Ok(0),
            Ok(reader) => match part.stream(reader.ahead()).await {
                Err(error) if error.kind() != ErrorKind::Source => Err(error.context(name)),
                outcome => outcome.map(|summary| summary.rows),
            },
            Err(error) => Err(error),
        };
        if let (Some(tally), Ok(rows)) = (&self.tally, &outcome) {
            tally.end_file(&file.object.identity, *rows);
        }
        if let (Some(rejects), Err(error)) = (rejects, &outcome)
            && !error.may_have_taken_effect()
        {
            rejects.withdraw();
        }
        has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
        (index, Some(outcome))
    }
}

/// The keys of the folders that the files are in.
fn scope(files: &Files) -> Scope {
    let dates = Spelling { lossless: true, ..Spelling::default() };
    let mut keys = Vec::new();
    for (name, value) in files.files.iter().flat_map(|file| pairs(&file.object.identity)) {
        let moment = value.and_then(|value| dates.moment(&String::from_utf8_lossy(&value)).ok());
        let is_date = moment.is_some_and(|moment| moment.scale.is_none());
        if keys.iter().all(|key: &FolderKey| key.name != name) {
            keys.push(FolderKey { name, is_date });
        }
    }
    if keys.is_empty() { Scope::All } else { Scope::Folders(keys) }
}

fn with_loaded(error: Error, ImportSummary { rows, files, .. }: &ImportSummary) -> Error {
    let names = match &files[..] {
        [] => return error.note("no other file was loaded"),
        [.., last] if files.len() > LISTED_FILES => format!("all {} other files up to {last}", files.len()),
        _ => files.join(", "),
    };
    error.with_possible_effect(&format!("already loaded: {rows} rows from {names}"))
}
