//! Tells a file's format and codec from its first bytes, its name and the options.

use super::{FileOptions, damaged};
use crate::Result;
use crate::error::bail;
use crate::store::Format;
use crate::store::codec::Codec;
use crate::store::format::split_extension;
use crate::store::formats::ipc::read::CONTINUATION;

pub(super) const START_BYTES: usize = 512;

/// The first bytes outrank the name, since `.arrow` is used for streams too. Native and text have no mark.
pub(super) fn recognise(name: &str, start: &[u8], options: &FileOptions) -> Result<(Format, Codec)> {
    let by_name = split_extension(name).map(|(_, format, _)| format);
    let (named, codec) = (options.format.map(|format| format.layers().0).or(by_name), Codec::of(name, start));
    let is_text = named.is_some_and(Format::is_untyped);
    let format = match (start, named) {
        // A block begins with its counts of columns and rows, which can be any bytes.
        (_, Some(Format::Native)) if !matches!(codec, Codec::Lz4 | Codec::Zstd) && Codec::split(name).1 != codec => {
            return Ok((Format::Native, Codec::None));
        }
        (_, Some(Format::Native)) => Format::Native,
        ([b'P', b'A', b'R', b'1', next, ..], _) if !is_text || next.is_ascii_control() => Format::Parquet,
        ([b'A', b'R', b'R', b'O', b'W', b'1', 0, ..], _) => Format::ArrowFile,
        _ if start.starts_with(&CONTINUATION) => Format::ArrowStream,
        ([b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..], _) => {
            bail!(Unsupported, "this is a workbook or a ZIP archive; save the sheet as CSV, or unpack the archive")
        }
        (_, Some(text @ (Format::Csv | Format::Tsv | Format::JsonLines))) => text,
        (_, Some(output @ (Format::Table | Format::Vertical | Format::Raw | Format::Null))) => {
            bail!(Usage, "the format {output} cannot be read")
        }
        ([], _) => bail!(Malformed, "the file is empty"),
        (_, Some(Format::ArrowStream)) if codec != Codec::None => Format::ArrowStream,
        (_, Some(format)) if codec != Codec::None => {
            bail!(Unsupported, "{format} is read in pieces, so unpack the file first")
        }
        (_, Some(_)) => return Err(damaged("it does not begin as a Parquet or Arrow file does")),
        (_, None) if is_plain_text(name) && codec == Codec::None => text_format(start),
        (_, None) => bail!(
            Unsupported,
            "this is not Parquet or Arrow, and no extension such as .csv, .tsv, .jsonl or .native says what it is";
            "name its format with <input_format>"
        ),
    };
    Ok((format, if matches!(format, Format::Parquet | Format::ArrowFile) { Codec::None } else { codec }))
}

pub(super) fn is_plain_text(name: &str) -> bool {
    Codec::split(name).0.to_ascii_lowercase().ends_with(".txt")
}

fn text_format(start: &[u8]) -> Format {
    match start.trim_ascii_start() {
        [b'{', ..] => Format::JsonLines,
        text if text.iter().take_while(|byte| **byte != b'\n').any(|byte| *byte == b'\t') => Format::Tsv,
        _ => Format::Csv,
    }
}
