//! Debian 12's packages, unpacked into the cache folder. Nothing is installed, so no root is needed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::failed;
use super::install::cached;
use crate::Result;
use crate::error::bail;

/// The folder `name` of the cache, with these packages and whichever of their libraries this machine lacks.
#[doc(hidden)]
pub fn debian_packages(name: &str, packages: &str) -> Result<PathBuf> {
    cached(name, |staging, unpacked, _| {
        download(staging, packages)?;
        for entry in fs::read_dir(staging.join("archives")).map_err(failed(staging.display()))? {
            let package = entry.map_err(failed(staging.display()))?.path();
            if package.extension().is_some_and(|extension| extension == "deb") {
                run(Command::new("dpkg").arg("-x").arg(package).arg(unpacked))?;
            }
        }
        Ok(())
    })
}

fn download(folder: &Path, packages: &str) -> Result<()> {
    let place = folder.display();
    for partial in ["lists/partial", "archives/partial"] {
        fs::create_dir_all(folder.join(partial)).map_err(failed(&place))?;
    }
    let options = [format!("-oDir::State::Lists={place}/lists"), format!("-oDir::Cache={place}")];
    let fetch = format!("install --yes --download-only --reinstall --no-install-recommends {packages}");
    for action in ["update", &fetch] {
        run(Command::new("apt-get").args(&options).arg("-oDebug::NoLocking=1").args(action.split(' ')))?;
    }
    Ok(())
}

fn run(command: &mut Command) -> Result<()> {
    const NEED: &str = "this server comes from Debian 12, and needs its apt-get and dpkg";
    let output = command.output().map_err(failed(NEED))?;
    if !output.status.success() {
        bail!(Unsupported, "{NEED}: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(())
}
