//! Asks an object store for no more keys than a folder or a pattern needs.

use futures::{StreamExt, TryStreamExt, stream};
use glob::Pattern;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{ListResult, ObjectMeta};

use super::listing::{MATCHING, WILDCARDS, bad_pattern};
use crate::Result;
use crate::error::bail;
use crate::store::location::Bucket;

/// More folders than this are found sooner in one listing of them all.
const FOLDERS_ONE_BY_ONE: usize = 64;
const LISTED_AT_ONCE: usize = 8;

/// The objects below `folder`, or at least those of them that `name` matches if it is a pattern.
pub(super) async fn candidates(bucket: &Bucket, folder: &Key, name: &str) -> Result<Vec<ObjectMeta>> {
    let (Some(store), Some(wildcard)) = (bucket.by_prefix.as_deref(), name.find(WILDCARDS)) else {
        return below(bucket, folder.clone()).await;
    };
    let prefix = &name[..wildcard];
    let first_level = &name[..name[wildcard..].find('/').map_or(name.len(), |slash| wildcard + slash)];
    if first_level.contains("**") {
        return Ok(with_prefix(store, prefix, None).await?.objects);
    }
    let pattern = Pattern::new(first_level).map_err(bad_pattern)?;
    let ListResult { mut objects, common_prefixes: mut folders } = with_prefix(store, prefix, Some("/")).await?;
    // The keys that begin with a slash come as a folder without a name.
    folders.retain(|folder| !folder.as_ref().is_empty() && pattern.matches_with(folder.as_ref(), MATCHING));
    folders.sort();
    folders.dedup();
    if folders.len() > FOLDERS_ONE_BY_ONE {
        return Ok(with_prefix(store, prefix, None).await?.objects);
    }
    let listings: Vec<_> = folders.into_iter().map(|folder| below(bucket, folder)).collect();
    objects.extend(stream::iter(listings).buffered(LISTED_AT_ONCE).try_concat().await?);
    Ok(objects)
}

/// The objects directly in `folder` whose names begin with `start`.
pub(crate) async fn beginning_with(bucket: &Bucket, folder: &Key, start: &str) -> Result<Vec<ObjectMeta>> {
    let prefix = folder.clone().join(start);
    let mut found = match bucket.by_prefix.as_deref() {
        Some(store) => with_prefix(store, prefix.as_ref(), Some("/")).await?,
        None => bucket.store.list_with_delimiter(Some(folder)).await?,
    };
    found.objects.retain(|meta| meta.location.as_ref().starts_with(prefix.as_ref()));
    Ok(found.objects)
}

async fn below(bucket: &Bucket, folder: Key) -> Result<Vec<ObjectMeta>> {
    Ok(bucket.store.list(Some(&folder)).try_collect().await?)
}

async fn with_prefix(
    store: &dyn PaginatedListStore,
    prefix: &str,
    delimiter: Option<&'static str>,
) -> Result<ListResult> {
    let mut all = ListResult { common_prefixes: Vec::new(), objects: Vec::new() };
    let mut page_token = None;
    loop {
        let options = PaginatedListOptions { delimiter: delimiter.map(Into::into), page_token, ..Default::default() };
        let page = store.list_paginated(Some(prefix).filter(|prefix| !prefix.is_empty()), options).await?;
        all.objects.extend(page.result.objects);
        all.common_prefixes.extend(page.result.common_prefixes);
        page_token = page.page_token.filter(|token| !token.is_empty());
        if page_token.is_none() {
            return Ok(all);
        }
    }
}

/// A listing drops a slash at either end of a key, so two objects can come under one name. An empty one is a folder's
/// marker.
pub(super) fn distinct(mut objects: Vec<ObjectMeta>) -> Result<Vec<ObjectMeta>> {
    objects.sort_by(|a, b| a.location.cmp(&b.location).then(b.size.cmp(&a.size)));
    objects.dedup_by(|later, earlier| later.location == earlier.location && later.size == 0);
    if let Some(pair) = objects.windows(2).find(|pair| pair[0].location == pair[1].location) {
        bail!(Storage, "another key differs from {} only by a slash at its start or end; rename it", pair[0].location);
    }
    Ok(objects)
}
