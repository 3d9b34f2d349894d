//! `arrowhouse-adbc install`

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

const USAGE: &str = "usage: arrowhouse-adbc install [--library FILE] [--to FOLDER]

Writes the manifest by which ADBC driver managers find the driver `arrowhouse`.

  --library FILE  The shared library. By default, the one beside this program
  --to FOLDER     Where the manifest goes. By default, the user's folder of ADBC drivers";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if arguments.iter().any(|argument| argument == "--help" || argument == "-h") {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let Some([library, folder]) = parse(&arguments) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    match install(library, folder) {
        Ok(manifest) => println!("{}", manifest.display()),
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn parse(arguments: &[OsString]) -> Option<[Option<PathBuf>; 2]> {
    let (_, flags) = arguments.split_first().filter(|(verb, _)| *verb == "install")?;
    let mut values = [None, None];
    for pair in flags.chunks(2) {
        values[["--library", "--to"].iter().position(|flag| pair[0] == *flag)?] = Some(pair.get(1)?.into());
    }
    Some(values)
}

fn install(library: Option<PathBuf>, folder: Option<PathBuf>) -> io::Result<PathBuf> {
    let library = match library {
        Some(library) => library,
        None => std::env::current_exe()?.with_file_name(format!("{DLL_PREFIX}adbc_driver_arrowhouse{DLL_SUFFIX}")),
    };
    adbc_driver_arrowhouse::install_manifest(&library, folder.as_deref())
}
