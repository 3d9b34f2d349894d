//! What `EXPLAIN ANALYZE` shows of a scan.

use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder, MetricCategory, MetricType};

use crate::Summary;

type Figure = fn(&Summary) -> u64;

const FIGURES: [(&str, MetricCategory, Figure); 3] = [
    ("server_rows_read", MetricCategory::Rows, |summary| summary.progress.read_rows),
    ("server_bytes_read", MetricCategory::Bytes, |summary| summary.progress.read_bytes),
    ("bytes_received", MetricCategory::Bytes, |summary| summary.bytes.received),
];

/// The counters of one stream. The rows that it received are DataFusion's `output_rows`.
pub(super) struct StreamCounters {
    figures: [Count; 3],
    pub external_rows: Count,
}

impl StreamCounters {
    pub(super) fn new(metrics: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let counter = |name, category| {
            MetricBuilder::new(metrics).with_type(MetricType::Summary).with_category(category).counter(name, partition)
        };
        Self {
            figures: FIGURES.map(|(name, category, _)| counter(name, category)),
            external_rows: counter("external_rows_sent", MetricCategory::Rows),
        }
    }

    /// Catches up with `summary`, so that a stream which is dropped early still counts.
    pub(super) fn record(&self, summary: &Summary) {
        for (count, (.., figure)) in self.figures.iter().zip(FIGURES) {
            count.add((figure(summary) as usize).saturating_sub(count.value()));
        }
    }
}
