//! Bounds on what a reply or a file may claim.

use crate::Result;
use crate::error::bail;

/// Bounds on what a reply or a file may claim. Past one comes an error of kind
/// [`Limit`](crate::ErrorKind::Limit) that names it. Each is also a URL option.
///
/// ```
/// let mut limits = arrowhouse::Limits::default();
/// limits.max_block_bytes = 256 << 20;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// One compression frame, packed or unpacked. 128 MiB, where servers send 1 MiB.
    pub max_frame_bytes: usize,
    /// One block in memory, with its sparse and replicated columns expanded. 4 GiB.
    pub max_block_bytes: usize,
    /// One String value. 1 GiB, which is the server's own limit.
    pub max_string_bytes: usize,
    /// One row of a CSV, TSV or JSON Lines file. 256 MiB.
    pub max_row_bytes: usize,
    /// A name, a type, a list of paths or a packet without a block. 16 MiB.
    pub max_metadata_bytes: usize,
    /// Levels of nesting in a type or a value. 128.
    pub max_type_depth: usize,
    /// Settings or password rules in the server's Hello, and nested exceptions. 4,096.
    pub max_list_entries: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_frame_bytes: 128 << 20,
            max_block_bytes: usize::try_from(4_u64 << 30).unwrap_or(isize::MAX as usize),
            max_string_bytes: 1 << 30,
            max_row_bytes: 256 << 20,
            max_metadata_bytes: 16 << 20,
            max_type_depth: 128,
            max_list_entries: 4096,
        }
    }
}

/// Checks a claimed size against the limit called `name`.
#[inline]
pub(crate) fn within(claim: u64, limit: usize, name: &str) -> Result<usize> {
    if claim > limit as u64 {
        bail!(Limit, "a claimed size of {claim} passes the limit {name}={limit}");
    }
    Ok(claim as usize)
}

/// The levels of nesting that are still allowed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Depth(usize);

impl Depth {
    /// For values whose nesting has been checked already.
    pub(crate) const CHECKED: Self = Self(usize::MAX);

    pub(crate) fn new(limits: &Limits) -> Self {
        Self(limits.max_type_depth)
    }

    pub(crate) fn deeper(self) -> Result<Self> {
        match self.0.checked_sub(1) {
            Some(left) => Ok(Self(left)),
            None => bail!(Limit, "the nesting passes the limit max_type_depth"),
        }
    }
}

impl Default for Depth {
    fn default() -> Self {
        Self::new(&Limits::default())
    }
}

/// The memory that the current block may still take.
#[derive(Debug)]
pub(crate) struct Budget {
    left: usize,
    limit: usize,
}

impl Budget {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self { left: limits.max_block_bytes, limit: limits.max_block_bytes }
    }

    /// For the caller's own data, which is no claim.
    pub(crate) fn unlimited() -> Self {
        Self { left: usize::MAX, limit: usize::MAX }
    }

    /// Takes `count` values of `width` bytes, and returns their size.
    #[inline]
    pub(crate) fn charge(&mut self, count: usize, width: usize) -> Result<usize> {
        let bytes = count.saturating_mul(width);
        if bytes > self.left {
            bail!(Limit, "the block needs more memory than the limit max_block_bytes={}", self.limit);
        }
        self.left -= bytes;
        Ok(bytes)
    }
}
