//! The progress of all scans of a session.

use std::sync::{Arc, Mutex};

use crate::Progress;
use crate::tasks::lock;

/// Sums the server's progress over the scans of a session that has it as an extension.
///
/// ```
/// use std::sync::Arc;
///
/// use arrowhouse::datafusion::ScanProgress;
/// use arrowhouse::datafusion::prelude::{SessionConfig, SessionContext};
///
/// let progress = Arc::new(ScanProgress::default());
/// let ctx = SessionContext::new_with_config(SessionConfig::new().with_extension(progress.clone()));
/// println!("{} rows read", progress.so_far().read_rows);
/// ```
#[derive(Debug, Default)]
pub struct ScanProgress(Mutex<Progress>);

impl ScanProgress {
    /// The rows and bytes that have been read, and those that the scans so far expect to read.
    pub fn so_far(&self) -> Progress {
        *lock(&self.0)
    }

    /// A callback for one scan, which reports its own sums.
    pub(super) fn reporter(self: Arc<Self>) -> impl Fn(&Progress) + Send + Sync {
        let last = Mutex::new(Progress::default());
        move |now| {
            let (before, mut sum) = (std::mem::replace(&mut *lock(&last), *now), lock(&self.0));
            sum.read_rows += now.read_rows.saturating_sub(before.read_rows);
            sum.read_bytes += now.read_bytes.saturating_sub(before.read_bytes);
            sum.total_rows = sum.total_rows.saturating_add(now.total_rows.saturating_sub(before.total_rows));
            sum.total_bytes = sum.total_bytes.saturating_add(now.total_bytes.saturating_sub(before.total_bytes));
        }
    }
}
