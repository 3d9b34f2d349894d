//! Finds the files of a path, a folder or a pattern.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::lake::refuse_tables;
use super::recognise::is_plain_text;
use super::{Object, keys, local};
use crate::error::{bail, error};
use crate::store::codec::Codec;
use crate::store::format::split_extension;
use crate::store::location::{Bucket, Place, key};
use crate::store::{Format, Location, storage};
use crate::{Error, Result};

pub(super) const WILDCARDS: [char; 3] = ['*', '?', '['];
pub(super) const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

#[derive(Default)]
pub(super) struct Listing {
    /// In the order of their names. There is at least one.
    pub objects: Vec<Object>,
    /// Files beside them that were taken for something else than data.
    pub skipped: Vec<String>,
}

/// With a `format`, files whose names have none are data too.
pub(super) async fn list(location: &Location, format: Option<Format>) -> Result<Listing> {
    let (mut listing, mut candidates) = (Listing::default(), Vec::new());
    for object in find(location).await? {
        let mut segments = object.below.split('/');
        if segments.clone().any(|segment| segment.starts_with('.')) {
            continue;
        }
        let (extension, rank) = (Path::new(&object.name).extension(), Rank::of(&object.name));
        let is_asked_for = object.below.is_empty() || (extension.is_some() && extension == location.text().extension());
        let is_unnamed = Path::new(Codec::split(&object.name).0).extension().is_none() || is_plain_text(&object.name);
        if segments.any(is_no_data) {
            listing.skipped.extend(rank.map(|_| object.name));
        } else if is_asked_for || (is_unnamed && format.is_some()) {
            candidates.push((object, rank, true));
        } else if extension.is_none() && is_parquet(&object).await? {
            candidates.push((object, Some(Rank::Typed), true));
        } else {
            candidates.push((object, rank, false));
        }
    }
    let best = candidates.iter().filter_map(|(_, rank, _)| *rank).max();
    for (object, rank, is_asked_for) in candidates {
        let is_data = match rank {
            Some(Rank::Typed | Rank::Text) => true,
            Some(Rank::OtherText | Rank::PackedJson) => best < Some(Rank::Typed),
            Some(Rank::Json) => best <= Some(Rank::PackedJson),
            None => false,
        };
        match is_data || is_asked_for {
            true => listing.objects.push(object),
            false => listing.skipped.extend((object.size() > 0).then_some(object.name)),
        }
    }
    if listing.objects.is_empty() {
        bail!(Storage, "{location}: there is no Parquet, Arrow, Native, CSV, TSV or JSON file here");
    }
    listing.skipped.sort();
    Ok(listing)
}

/// How surely a name in a folder means data. Beside other data, JSON is taken for a description of it.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Rank {
    Json,
    PackedJson,
    /// TSV, and any text under a codec.
    OtherText,
    Text,
    Typed,
}

impl Rank {
    fn of(name: &str) -> Option<Self> {
        let (stem, format, codec) = split_extension(name)?;
        let is_json = Codec::split(name).0[stem..].eq_ignore_ascii_case(".json");
        Some(match (format, codec) {
            (_, Codec::None) if is_json => Self::Json,
            _ if is_json => Self::PackedJson,
            (Format::Csv | Format::JsonLines, Codec::None) => Self::Text,
            _ if format.is_untyped() => Self::OtherText,
            _ => Format::of_path(name).map(|_| Self::Typed)?,
        })
    }
}

/// Spark and its kin keep their own records under such names.
pub(crate) fn is_no_data(segment: &str) -> bool {
    segment.starts_with('.') || (segment.starts_with('_') && !segment.contains('='))
}

/// All files at a location, in the order of their names. A folder that is a Delta, Iceberg or Hudi table is refused.
pub(crate) async fn find(location: &Location) -> Result<Vec<Object>> {
    let place = location.resolve()?;
    let finding = async {
        let (found, folder) = match place {
            Place::Local(path) => on_this_machine(path).await?,
            Place::Remote { bucket, key } => remote(&bucket, &key).await?,
        };
        if folder.is_some() || location.text().extension().is_none() {
            refuse_tables(&found, folder.as_ref()).await?;
        }
        Ok(found)
    };
    let mut found: Vec<Object> = finding.await.map_err(|error: Error| error.context(location))?;
    found.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(found)
}

/// Hive and Trino give their files no extension.
async fn is_parquet(object: &Object) -> Result<bool> {
    Ok(object.range(0..object.size().min(4)).await.map_err(|error| error.context(&object.name))? == "PAR1")
}

/// The folder of a pattern that lies before its first wildcard.
pub(crate) fn fixed_part(pattern: &str) -> Option<&str> {
    let wildcard = pattern.find(WILDCARDS)?;
    Some(&pattern[..pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1)])
}

fn object(bucket: &Bucket, name: String, identity: String, below: &str, meta: ObjectMeta) -> Object {
    Object { name, identity, below: below.to_owned(), bucket: bucket.clone(), meta, bytes_read: Arc::default() }
}

/// The files, and the folder if the name is one.
async fn remote(bucket: &Bucket, name: &str) -> Result<(Vec<Object>, Option<Key>)> {
    let found = |below: &str, meta: ObjectMeta| {
        let url = format!("{}/{}", bucket.url, meta.location);
        object(bucket, url.clone(), url, below, meta)
    };
    let mut empty_file = None;
    if !name.is_empty() && !name.ends_with('/') {
        match bucket.store.head(&key(name)?).await {
            Ok(meta) if meta.size > 0 => return Ok((vec![found("", meta)], None)),
            // Some stores answer for a folder as for an empty file.
            Ok(meta) => empty_file = split_extension(name).map(|_| found("", meta)),
            // A reply to HEAD has no text, so a refusal is left for the listing to explain.
            Err(object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. }) => {}
            Err(other) => return Err(other.into()),
        }
    }
    let folder = key(fixed_part(name).unwrap_or(name))?;
    let pattern =
        fixed_part(name).map(|_| Pattern::new(name.trim_end_matches('/')).map_err(bad_pattern)).transpose()?;
    // A pattern that matches a folder takes all that is in it.
    let matches = |path: &str| {
        let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        pattern.as_ref().is_none_or(|pattern| ends.any(|end| pattern.matches_with(&path[..end], MATCHING)))
    };
    let mut all = keys::candidates(bucket, &folder, name).await?;
    all.retain(|meta| matches(meta.location.as_ref()) && meta.location != folder);
    let all = keys::distinct(all)?;
    let folders: HashSet<_> =
        all.iter().flat_map(|meta| Path::new(meta.location.as_ref()).ancestors().skip(1)).collect();
    let mut objects = Vec::new();
    for meta in &all {
        let path = meta.location.as_ref();
        if meta.size > 0 || !(folders.contains(Path::new(path)) || is_marker(bucket, &meta.location).await) {
            objects.push(found(path[folder.as_ref().len()..].trim_start_matches('/'), meta.clone()));
        }
    }
    match empty_file.filter(|_| objects.is_empty()) {
        Some(file) => Ok((vec![file], None)),
        None => Ok((objects, pattern.is_none().then_some(folder))),
    }
}

/// Consoles mark a folder with an empty object whose key ends in `/`, which a listing drops. Hadoop has its own mark.
async fn is_marker(bucket: &Bucket, key: &Key) -> bool {
    key.as_ref().ends_with("_$folder$")
        || (!key.filename().is_some_and(is_no_data)
            && matches!(bucket.store.head(key).await, Err(object_store::Error::NotFound { .. })))
}

async fn on_this_machine(path: PathBuf) -> Result<(Vec<Object>, Option<Key>)> {
    let bucket = Bucket::local();
    let folder = path.is_dir().then(|| Key::from_filesystem_path(&path)).transpose().map_err(storage)?;
    let (root, paths) = tokio::task::spawn_blocking(move || local::paths(path)).await.map_err(storage)??;
    let mut objects = Vec::new();
    for path in paths {
        let below = path.strip_prefix(&root).unwrap_or(&path).to_string_lossy();
        let looking =
            async { Ok::<_, Error>(bucket.store.head(&Key::from_filesystem_path(&path).map_err(storage)?).await?) };
        let meta = match looking.await {
            // The hidden files of a writer come and go.
            Err(_) if below.split('/').any(|segment| segment.starts_with('.')) => continue,
            meta => meta?,
        };
        let identity = local::clean_absolute(&path)?.display().to_string();
        objects.push(object(&bucket, path.display().to_string(), identity, &below, meta));
    }
    Ok((objects, folder))
}

pub(super) fn bad_pattern(cause: glob::PatternError) -> Error {
    error!(Usage, "{cause}")
}
