//! The compression around a whole file, whatever its format.

use std::io::{self, BufWriter, Write};

use async_compression::tokio::bufread as unpack;
use lz4_flex::frame::{FrameEncoder, FrameInfo};
use tokio::io::{AsyncBufRead, AsyncRead};

/// The bytes of a file, from its start.
pub(crate) type Bytes = Box<dyn AsyncRead + Send + Unpin>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Codec {
    #[default]
    None,
    Brotli,
    Bzip2,
    Gzip,
    Lz4,
    Xz,
    Zlib,
    Zstd,
}

/// Each codec's extensions, and the first bytes of its files where those tell.
const CODECS: [(Codec, &[&str], &[u8]); 7] = [
    (Codec::Brotli, &["br"], b""),
    (Codec::Bzip2, &["bz2"], b"BZh"),
    (Codec::Gzip, &["gz", "gzip"], b"\x1f\x8b\x08"),
    (Codec::Lz4, &["lz4"], b"\x04\x22\x4d\x18"),
    (Codec::Xz, &["xz"], b"\xfd7zXZ\0"),
    (Codec::Zlib, &["deflate", "zz"], b""),
    (Codec::Zstd, &["zst", "zstd"], b"\x28\xb5\x2f\xfd"),
];

impl Codec {
    /// A name without its codec's extension, and that codec.
    pub(crate) fn split(name: &str) -> (&str, Self) {
        let named = |(stem, extension)| {
            let found =
                CODECS.iter().find(|(_, known, _)| known.iter().any(|known| known.eq_ignore_ascii_case(extension)))?;
            Some((stem, found.0))
        };
        name.rsplit_once('.').and_then(named).unwrap_or((name, Self::None))
    }

    /// The first bytes outrank the name, since a download may have unpacked a file without renaming it.
    pub(crate) fn of(name: &str, start: &[u8]) -> Self {
        let named = Self::split(name).1;
        let is_marked = |(codec, _, mark): &&(Self, _, &[u8])| match codec {
            Self::Brotli | Self::Zlib => *codec == named,
            // Text can begin with these letters too. A digit and the first block's mark follow them.
            Self::Bzip2 => start.starts_with(mark) && (named == Self::Bzip2 || start.get(4..7) == Some(b"1AY")),
            _ => start.starts_with(mark),
        };
        // pzstd begins with a frame that is to be skipped.
        let skippable = if matches!(start, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) { Self::Zstd } else { Self::None };
        CODECS.iter().find(is_marked).map_or(skippable, |(codec, ..)| *codec)
    }

    pub(crate) fn unpack(self, packed: impl AsyncBufRead + Send + Unpin + 'static) -> Bytes {
        // Programs append to a compressed file by adding a member.
        macro_rules! members {
            ($decoder:ident) => {{
                let mut decoder = unpack::$decoder::new(packed);
                decoder.multiple_members(true);
                Box::new(decoder)
            }};
        }
        match self {
            Self::None => Box::new(packed),
            Self::Brotli => members!(BrotliDecoder),
            Self::Bzip2 => members!(BzDecoder),
            Self::Gzip => members!(GzipDecoder),
            Self::Lz4 => members!(Lz4Decoder),
            Self::Xz => members!(XzDecoder),
            Self::Zlib => members!(ZlibDecoder),
            Self::Zstd => members!(ZstdDecoder),
        }
    }

    pub(crate) fn is_written(self) -> bool {
        !matches!(self, Self::Brotli | Self::Zlib)
    }

    pub(crate) fn pack<'a>(self, out: impl Write + Send + 'a) -> io::Result<Box<dyn Packer + 'a>> {
        Ok(match self {
            // Without a capacity, it passes each write on.
            Self::None => Box::new(BufWriter::with_capacity(0, out)),
            Self::Bzip2 => Box::new(bzip2::write::BzEncoder::new(out, bzip2::Compression::default())),
            Self::Gzip => Box::new(flate2::write::GzEncoder::new(out, flate2::Compression::default())),
            Self::Lz4 => Box::new(FrameEncoder::with_frame_info(FrameInfo::new().content_checksum(true), out)),
            Self::Xz => Box::new(liblzma::write::XzEncoder::new(out, 3)),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Box::new(encoder)
            }
            Self::Brotli | Self::Zlib => return Err(io::ErrorKind::Unsupported.into()),
        })
    }
}

pub(crate) trait Packer: Write + Send {
    /// Writes the codec's end, and flushes.
    fn close(&mut self) -> io::Result<()>;
}

impl<W: Write + Send> Packer for BufWriter<W> {
    fn close(&mut self) -> io::Result<()> {
        self.flush()
    }
}

macro_rules! packers {
    ($($encoder:ty: $finish:ident),*) => {$(
        impl<W: Write + Send> Packer for $encoder {
            fn close(&mut self) -> io::Result<()> {
                self.$finish()?;
                self.get_mut().flush()
            }
        }
    )*};
}
packers!(
    bzip2::write::BzEncoder<W>: try_finish,
    flate2::write::GzEncoder<W>: try_finish,
    FrameEncoder<W>: try_finish,
    liblzma::write::XzEncoder<W>: try_finish,
    zstd::Encoder<'static, W>: do_finish
);
