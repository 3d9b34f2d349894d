//! Debian 12's packages, unpacked into the cache folder. Nothing is installed, so no root is needed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::cache_folder;

pub fn unpacked(name: &str, packages: &str) -> PathBuf {
    let cache = cache_folder();
    if !cache.join(name).exists() {
        let staging = TempDir::new_in(&cache).unwrap();
        let unpacked = staging.path().join(name);
        for package in download(staging.path(), packages) {
            run(Command::new("dpkg").arg("-x").arg(package).arg(&unpacked));
        }
        // Another run may have got there first.
        assert!(fs::rename(unpacked, cache.join(name)).is_ok() || cache.join(name).exists());
    }
    cache.join(name)
}

/// The packages and whichever of their libraries this machine lacks.
fn download(folder: &Path, packages: &str) -> impl Iterator<Item = PathBuf> + use<> {
    for partial in ["lists/partial", "archives/partial"] {
        fs::create_dir_all(folder.join(partial)).unwrap();
    }
    let place = folder.display();
    let options = [format!("-oDir::State::Lists={place}/lists"), format!("-oDir::Cache={place}")];
    let fetch = format!("install --yes --download-only --reinstall --no-install-recommends {packages}");
    for action in ["update", &fetch] {
        run(Command::new("apt-get").args(&options).arg("-oDebug::NoLocking=1").args(action.split(' ')));
    }
    let files = fs::read_dir(folder.join("archives")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "deb"))
}

fn run(command: &mut Command) {
    const ADVICE: &str = "this test's server comes from Debian 12; on another system add `-- --skip debian`";
    let output = command.output().expect(ADVICE);
    assert!(output.status.success(), "{ADVICE}\n{}", String::from_utf8_lossy(&output.stderr));
}
