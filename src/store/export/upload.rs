//! A multipart upload that holds a few parts at a time, and is aborted unless it completes.

use std::mem;

use object_store::MultipartUpload;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::error::bail;
use crate::store::location::PartRule;
use crate::store::storage;
use crate::{Error, Result};

const MAX_PARTS: usize = 10_000;
const PARTS_IN_FLIGHT: usize = 3;

pub(super) struct Upload {
    /// Gone once it is completed or aborted.
    upload: Option<Box<dyn MultipartUpload>>,
    rule: PartRule,
    part: Vec<u8>,
    parts_begun: usize,
    in_flight: JoinSet<object_store::Result<()>>,
}

impl Upload {
    pub(super) fn new(upload: Box<dyn MultipartUpload>, rule: PartRule) -> Self {
        Self { upload: Some(upload), rule, part: Vec::new(), parts_begun: 0, in_flight: JoinSet::new() }
    }

    pub(super) async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.parts_begun == MAX_PARTS {
                bail!(Limit, "the file needs more than the {MAX_PARTS} parts that a store takes; give a file size");
            }
            let room = part_bytes(self.rule, self.parts_begun) - self.part.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.part.reserve_exact(room);
            self.part.extend_from_slice(now);
            if now.len() == room {
                self.send_part().await?;
            }
            bytes = later;
        }
        Ok(())
    }

    async fn send_part(&mut self) -> Result<()> {
        self.wait_until(PARTS_IN_FLIGHT - 1).await?;
        if let Some(upload) = &mut self.upload {
            self.in_flight.spawn(upload.put_part(mem::take(&mut self.part).into()));
            self.parts_begun += 1;
        }
        Ok(())
    }

    async fn wait_until(&mut self, in_flight: usize) -> Result<()> {
        while self.in_flight.len() > in_flight
            && let Some(outcome) = self.in_flight.join_next().await
        {
            outcome.map_err(storage)??;
        }
        Ok(())
    }

    pub(super) async fn close(&mut self) -> Result<()> {
        if !self.part.is_empty() {
            self.send_part().await?;
        }
        self.wait_until(0).await
    }

    pub(super) async fn complete(mut self) -> Result<()> {
        if let Some(upload) = &mut self.upload
            && let Err(error) = upload.complete().await
        {
            self.abort().await;
            return Err(error.into());
        }
        self.upload = None;
        Ok(())
    }

    pub(super) async fn abort(mut self) {
        self.in_flight.shutdown().await;
        if let Some(upload) = self.upload.take() {
            abort(upload).await;
        }
    }
}

/// Small parts save memory, and large ones let a file reach hundreds of gigabytes.
fn part_bytes(rule: PartRule, parts_begun: usize) -> usize {
    let mebibytes = match rule {
        PartRule::AnySizes => 8 * (1 + parts_begun / 1000),
        PartRule::OneSize => 32,
        // They grow only when parts of one size would soon run out.
        PartRule::Unknown if parts_begun < 8000 => 8,
        PartRule::Unknown => 128,
    };
    mebibytes << 20
}

async fn abort(mut upload: Box<dyn MultipartUpload>) {
    if let Err(error) = upload.abort().await {
        tracing::warn!("an unfinished upload was left in the store: {}", Error::from(error));
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(upload), Ok(runtime)) = (self.upload.take(), Handle::try_current()) {
            runtime.spawn(abort(upload));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_of_one_size_where_a_store_may_demand_it() {
        for (rule, equal_parts, gigabytes) in
            [(PartRule::AnySizes, 1000, 461), (PartRule::OneSize, MAX_PARTS, 335), (PartRule::Unknown, 8000, 335)]
        {
            let sizes: Vec<_> = (0..MAX_PARTS).map(|part| part_bytes(rule, part)).collect();
            assert_eq!(sizes.iter().take_while(|size| **size == sizes[0]).count(), equal_parts);
            assert_eq!(sizes.iter().sum::<usize>() / 1_000_000_000, gigabytes);
        }
    }
}
