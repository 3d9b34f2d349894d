//! The file by which a driver manager finds the driver by its name.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Writes `arrowhouse.toml` for the shared `library`, and returns its path.
///
/// Without a `folder`, it goes where driver managers look for the user's drivers.
pub fn install_manifest(library: &Path, folder: Option<&Path>) -> io::Result<PathBuf> {
    let library = fs::canonicalize(library).map_err(|error| about(library, &error))?;
    let Some(library) = library.to_str().filter(|_| library.is_file()) else {
        return Err(io::Error::other(format!("{} is not a file whose name is UTF-8", library.display())));
    };
    let folder = folder.map(Path::to_owned).or_else(user_folder);
    let folder =
        folder.ok_or_else(|| io::Error::other("the user has no home folder; name a folder for the manifest"))?;
    let manifest = folder.join("arrowhouse.toml");
    let text = format!(
        "manifest_version = 1\nname = \"arrowhouse\"\nversion = \"{}\"\nlicense = \"{}\"\n\n\
         [ADBC]\nversion = \"1.1.0\"\n\n\
         [Driver]\nentrypoint = \"AdbcDriverArrowhouseInit\"\nshared = \"{}\"\n",
        env!("CARGO_PKG_VERSION"),
        env!("CARGO_PKG_LICENSE"),
        library.chars().map(escaped).collect::<String>()
    );
    fs::create_dir_all(&folder).and_then(|()| fs::write(&manifest, text)).map_err(|error| about(&manifest, &error))?;
    Ok(manifest)
}

fn user_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    match env::consts::OS {
        "windows" => Some(variable("LOCALAPPDATA")?.join("ADBC").join("Drivers")),
        "macos" => Some(env::home_dir()?.join("Library/Application Support/ADBC/Drivers")),
        _ => Some(variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")))?.join("adbc/drivers")),
    }
}

/// For a TOML string.
fn escaped(c: char) -> String {
    if c.is_control() || "\"\\".contains(c) { format!("\\u{:04X}", u32::from(c)) } else { c.into() }
}

fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
