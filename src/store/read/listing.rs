//! Finds the files of a path, a folder or a pattern.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::TryStreamExt;
use glob::{MatchOptions, Pattern};
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::Object;
use crate::error::{bail, error};
use crate::store::location::{Bucket, Place, key};
use crate::store::{Format, Location};
use crate::{Error, ErrorKind, Result};

const WILDCARDS: [char; 3] = ['*', '?', '['];
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

#[derive(Default)]
pub(crate) struct Listing {
    /// In the order of their names. There is at least one.
    pub objects: Vec<Object>,
    /// Files beside them that were taken for something else than data.
    pub skipped: Vec<String>,
}

pub(crate) async fn list(location: &Location) -> Result<Listing> {
    let found = match location.resolve()? {
        Place::Local(path) => local(path).await,
        Place::Remote { bucket, key } => remote(&bucket, &key).await,
    };
    let mut found = found.map_err(|error| error.context(location))?;
    found.sort_by(|a, b| a.name.cmp(&b.name));
    let mut listing = Listing::default();
    // Beside other data, JSON is taken for a description of it.
    let is_json = |object: &Object| object.name.to_ascii_lowercase().ends_with(".json");
    let has_other_data = found.iter().any(|object| Format::of_path(&object.name).is_some() && !is_json(object));
    for object in found {
        let extension = Path::new(&object.name).extension();
        let is_asked_for = object.below.is_empty() || (extension.is_some() && extension == location.text().extension());
        let has_format = Format::of_path(&object.name).is_some() && !(has_other_data && is_json(&object));
        let mut segments = object.below.split('/');
        if segments.clone().any(|segment| segment.starts_with('.')) {
            continue;
        }
        // Spark and Delta Lake keep their own records under such names.
        if segments.any(|segment| segment.starts_with('_') && !segment.contains('=')) {
            listing.skipped.extend(has_format.then_some(object.name));
        } else if has_format || is_asked_for || (extension.is_none() && is_parquet(&object).await?) {
            listing.objects.push(object);
        } else {
            listing.skipped.extend((object.size() > 0).then_some(object.name));
        }
    }
    if listing.objects.is_empty() {
        bail!(Storage, "{location}: there is no Parquet, Arrow or Native file here");
    }
    Ok(listing)
}

/// Hive and Trino give their files no extension.
async fn is_parquet(object: &Object) -> Result<bool> {
    Ok(object.range(0..object.size().min(4)).await.map_err(|error| error.context(&object.name))? == "PAR1")
}

/// The folder of a pattern that lies before its first wildcard.
fn fixed_part(pattern: &str) -> Option<&str> {
    let wildcard = pattern.find(WILDCARDS)?;
    Some(&pattern[..pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1)])
}

fn object(bucket: &Bucket, name: String, below: &str, meta: ObjectMeta) -> Object {
    Object { name, below: below.to_owned(), bucket: bucket.clone(), meta, bytes_read: Arc::default() }
}

async fn remote(bucket: &Bucket, name: &str) -> Result<Vec<Object>> {
    let found =
        |below: &str, meta: ObjectMeta| object(bucket, format!("{}/{}", bucket.url, meta.location), below, meta);
    if !name.is_empty() && !name.ends_with('/') {
        match bucket.store.head(&key(name)?).await {
            // Some stores answer for a folder as for an empty file.
            Ok(meta) if meta.size > 0 || Format::of_path(name).is_some() => return Ok(vec![found("", meta)]),
            // A reply to HEAD has no text, so a refusal is left for the listing to explain.
            Ok(_) | Err(object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. }) => {}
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
    let (mut objects, mut listing) = (Vec::new(), bucket.store.list(Some(&folder)));
    while let Some(meta) = listing.try_next().await? {
        let path = meta.location.to_string();
        if matches(&path) {
            objects.push(found(path[folder.as_ref().len()..].trim_start_matches('/'), meta));
        }
    }
    Ok(objects)
}

async fn local(path: PathBuf) -> Result<Vec<Object>> {
    let bucket = Bucket { store: Arc::new(LocalFileSystem::new()), url: "file://".into() };
    let (root, paths) = tokio::task::spawn_blocking(move || local_paths(path)).await.map_err(storage)??;
    let mut objects = Vec::new();
    for path in paths {
        let below = path.strip_prefix(&root).unwrap_or(&path).to_string_lossy();
        let meta = bucket.store.head(&Key::from_filesystem_path(&path).map_err(storage)?).await?;
        objects.push(object(&bucket, path.display().to_string(), &below, meta));
    }
    Ok(objects)
}

/// The files, after the folder that they were searched from. A name that exists is never a pattern.
fn local_paths(path: PathBuf) -> Result<(PathBuf, Vec<PathBuf>)> {
    let text = path.to_string_lossy();
    let (root, matches) = match (path.metadata(), fixed_part(&text)) {
        (Ok(found), _) if !found.is_file() && !found.is_dir() => bail!(Usage, "this is neither a file nor a folder"),
        (Ok(_), _) => (path.clone(), vec![path]),
        (Err(_), Some(root)) => (root.into(), expand(&text)?),
        (Err(cause), None) => return Err(storage(cause)),
    };
    let mut files = Vec::new();
    for path in matches {
        match path.is_dir() {
            true => files.extend(expand(&format!("{}/**/*", Pattern::escape(&path.to_string_lossy())))?),
            false => files.push(path),
        }
    }
    files.retain(|path| !path.is_dir());
    files.sort();
    files.dedup();
    // `glob` may drop a leading `./`.
    let plain = |path: PathBuf| path.strip_prefix(".").map_or(path.clone(), Path::to_owned);
    Ok((plain(root), files.into_iter().map(plain).collect()))
}

fn expand(pattern: &str) -> Result<Vec<PathBuf>> {
    glob::glob_with(pattern, MATCHING).map_err(bad_pattern)?.map(|path| path.map_err(storage)).collect()
}

fn bad_pattern(cause: glob::PatternError) -> Error {
    error!(Usage, "{cause}")
}

fn storage(cause: impl Into<crate::BoxError>) -> Error {
    Error::wrap(ErrorKind::Storage, cause)
}
