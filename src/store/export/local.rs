//! A local file that reaches the disk while it is written, so that little is left to wait for at its end.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use tokio::task::{JoinHandle, spawn_blocking};

use crate::io::Pooled;

const SYNC_BYTES: usize = 8 << 20;

pub(super) struct LocalFile {
    file: Arc<File>,
    unsynced_bytes: usize,
    /// The system reports a failure to one sync only, so each outcome counts.
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl LocalFile {
    pub(super) fn new(file: File) -> Self {
        Self { file: Arc::new(file), unsynced_bytes: 0, syncing: None }
    }

    pub(super) async fn write(&mut self, bytes: Pooled) -> io::Result<()> {
        self.unsynced_bytes += bytes.len();
        self.start(move |mut file| file.write_all(bytes.bytes())).await??;
        if self.unsynced_bytes >= SYNC_BYTES && self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.end_sync().await?;
            (self.syncing, self.unsynced_bytes) = (Some(self.start(File::sync_data)), 0);
        }
        Ok(())
    }

    pub(super) async fn close(mut self) -> io::Result<()> {
        let last = self.start(File::sync_all);
        self.end_sync().await?;
        last.await?
    }

    async fn end_sync(&mut self) -> io::Result<()> {
        match self.syncing.take() {
            Some(syncing) => syncing.await?,
            None => Ok(()),
        }
    }

    fn start(&self, work: impl FnOnce(&File) -> io::Result<()> + Send + 'static) -> JoinHandle<io::Result<()>> {
        let file = self.file.clone();
        spawn_blocking(move || work(&file))
    }
}
