//! Finds the files on this machine that a path or a pattern names, each once.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;

use super::listing::{MATCHING, bad_pattern, fixed_part};
use crate::Result;
use crate::error::bail;
use crate::store::storage;

/// The files, after the folder that they were searched from. A name that exists is never a pattern.
pub(super) fn paths(path: PathBuf) -> Result<(PathBuf, Vec<PathBuf>)> {
    // `glob` may drop a leading `./`.
    let plain = |path: &Path| path.strip_prefix(".").unwrap_or(path).to_owned();
    let text = path.to_string_lossy();
    let (root, mut files) = match (path.metadata(), fixed_part(&text)) {
        (Ok(found), _) if !found.is_file() && !found.is_dir() => bail!(Usage, "this is neither a file nor a folder"),
        (Ok(_), _) => (path.clone(), below(vec![path.clone()])?),
        (Err(_), Some(root)) => (root.into(), matching(&plain(&path).to_string_lossy())?),
        (Err(cause), None) => return Err(storage(cause)),
    };
    files.sort();
    files.dedup();
    Ok((plain(&root), each_once(files, &root)?.iter().map(|path| plain(path)).collect()))
}

/// `glob` would follow a link to a parent folder round and round, so `**` is walked here.
fn matching(pattern: &str) -> Result<Vec<PathBuf>> {
    let expand = |pattern: &str| -> Result<Vec<_>> {
        glob::glob_with(pattern, MATCHING).map_err(bad_pattern)?.map(|path| path.map_err(storage)).collect()
    };
    let Some((start, _)) = pattern.split_once("**") else { return below(expand(pattern)?) };
    let whole = Pattern::new(pattern.trim_end_matches('/')).map_err(bad_pattern)?;
    let mut files = below(if start.is_empty() { vec![".".into()] } else { expand(start)? })?;
    files.retain(|path| {
        path.strip_prefix(".").unwrap_or(path).ancestors().any(|part| whole.matches_path_with(part, MATCHING))
    });
    Ok(files)
}

fn below(paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    fn walk(path: PathBuf, parents: &mut Vec<PathBuf>, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
        if !path.is_dir() {
            files.push(path);
            return Ok(());
        }
        let real = path.canonicalize()?;
        if !parents.contains(&real) {
            parents.push(real);
            path.read_dir()?.try_for_each(|entry| walk(entry?.path(), parents, files))?;
            parents.pop();
        }
        Ok(())
    }
    let mut files = Vec::new();
    paths.into_iter().try_for_each(|path| walk(path, &mut Vec::new(), &mut files)).map_err(storage)?;
    Ok(files)
}

/// Leaves out what links find a second time. Two links to one file elsewhere both stay, since caches and annexes keep
/// equal files that way.
fn each_once(files: Vec<PathBuf>, root: &Path) -> Result<Vec<PathBuf>> {
    let real = |path: &Path| Path::new(".").join(path).canonicalize().unwrap_or_else(|_| path.to_owned());
    let real_root = real(root);
    let is_direct = |path: &PathBuf| real(path) == real_root.join(path.strip_prefix(root).unwrap_or(path));
    // A file that is hidden is not read, so a link to it is the only way there.
    let is_hidden = |path: &Path| {
        path.strip_prefix(root).unwrap_or(path).iter().any(|name| super::listing::is_no_data(&name.to_string_lossy()))
    };
    let (mut kept, linked): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| is_direct(path) || is_hidden(path));
    let direct: HashSet<_> = kept.iter().filter(|path| !is_hidden(path)).map(|path| real(path)).collect();
    let mut entries = HashSet::new();
    let entry = |path: &Path| real(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default());
    kept.extend(linked.into_iter().filter(|path| !direct.contains(&real(path)) && entries.insert(entry(path))));
    Ok(kept)
}

/// The absolute path without `.` and `..`. Links stay as they are, unless `..` leads out of one.
pub(super) fn clean_absolute(path: &Path) -> Result<PathBuf> {
    let mut clean = PathBuf::new();
    for part in std::path::absolute(path).map_err(storage)?.components() {
        if part != Component::ParentDir {
            clean.push(part);
            continue;
        }
        if clean.is_symlink() {
            clean = clean.canonicalize().map_err(storage)?;
        }
        clean.pop();
    }
    Ok(clean)
}
