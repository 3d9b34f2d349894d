//! Installing a package into the user's cache, once per version.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, path};

use super::package::Package;
use super::{failed, no_python};
use crate::Result;
use crate::error::{bail, error};

/// The folder that holds the package.
pub(super) fn folder(package: &Package) -> Result<PathBuf> {
    let name = format!("{}-{}", package.name, package.version);
    cached(&name, |staging, staged, lock| install(package, staging, staged, lock))
}

/// A folder of the cache, which is always complete. If it is missing, `fill` gets a folder to work in, the path to
/// make it at, and the lock that keeps others from doing the same.
pub(super) fn cached(name: &str, fill: impl FnOnce(&Path, &Path, &File) -> Result<()>) -> Result<PathBuf> {
    let cache = cache_folder()?;
    let (folder, staging) = (cache.join(name), cache.join("installing"));
    if folder.exists() {
        return Ok(folder);
    }
    let lock = lock(&cache).map_err(failed(cache.display()))?;
    if folder.exists() {
        return Ok(folder);
    }
    let _ = fs::remove_dir_all(&staging);
    fs::create_dir(&staging).map_err(failed(staging.display()))?;
    // Test harnesses capture `eprintln!`, and this wait needs its explanation.
    let _ = writeln!(io::stderr(), "Installing {name} into {}, once", cache.display());
    let staged = staging.join("package");
    let filled = fill(&staging, &staged, &lock);
    let moved = filled.and_then(|()| fs::rename(&staged, &folder).map_err(failed(folder.display())));
    let _ = fs::remove_dir_all(&staging);
    moved.map(|()| folder)
}

fn cache_folder() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let root = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    let root =
        root.ok_or_else(|| error!(Usage, "the local server needs a cache folder: set HOME or XDG_CACHE_HOME"))?;
    path::absolute(root.join("arrowhouse")).map_err(failed(root.display()))
}

fn lock(cache: &Path) -> io::Result<File> {
    fs::create_dir_all(cache)?;
    let file = File::create(cache.join("install.lock"))?;
    file.lock()?;
    Ok(file)
}

fn install(Package { name, version, .. }: &Package, staging: &Path, staged: &Path, lock: &File) -> Result<()> {
    let pip = Command::new("python3")
        .args(["-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check", "--no-user"])
        // Its dependencies serve data frames, which the server does not use.
        .args(["--no-deps", "--only-binary=:all:", &format!("{name}=={version}"), "--target"])
        .arg(staged)
        .env("TMPDIR", staging)
        .env("PIP_REQUIRE_VIRTUALENV", "false")
        // pip shares the lock, which so outlasts this process if it is killed first.
        .stdin(lock.try_clone().map_err(failed("cannot share the install lock"))?)
        .output()
        .map_err(no_python)?;
    if !pip.status.success() {
        let cause = String::from_utf8_lossy(&pip.stderr);
        bail!(Unsupported, "the local server needs pip to install {name} {version}: {}", cause.trim());
    }
    Ok(())
}
