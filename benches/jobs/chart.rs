//! Draws the jobs as `docs/jobs.svg`.

use std::fmt::Write;

use crate::Result;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/jobs.svg");
const LEFT: usize = 150;
const PANEL: usize = 170;
const TOP: usize = 56;
const ROW: usize = 22;
const LONGEST_BAR: f64 = 125.0;

/// Each job has a ratio for each workload.
pub fn draw(workloads: &[&str], jobs: &[(String, Vec<f64>)]) -> Result<()> {
    let (right, bottom) = (LEFT + workloads.len() * PANEL, TOP + jobs.len() * ROW);
    let unit = LONGEST_BAR / jobs.iter().flat_map(|(_, ratios)| ratios).copied().fold(1.0, f64::max);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {right} {bottom}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LEFT}' y='20' font-weight='bold'>Wall time ÷ the server's own, which is grey (shorter is better)</text>\n"
    );
    for (panel, name) in workloads.iter().enumerate() {
        writeln!(svg, "<text x='{}' y='{}'>{name}</text>", LEFT + panel * PANEL, TOP - 10)?;
    }
    for (row, (name, ratios)) in jobs.iter().enumerate() {
        let y = TOP + row * ROW;
        writeln!(svg, "<text x='{}' y='{}' text-anchor='end'>{name}</text>", LEFT - 8, y + 12)?;
        for (panel, ratio) in ratios.iter().enumerate() {
            let (x, width) = (LEFT + panel * PANEL, ratio * unit);
            writeln!(svg, "<rect x='{x}' y='{y}' width='{unit:.1}' height='16' fill='#dddddd'/>")?;
            writeln!(svg, "<rect x='{x}' y='{}' width='{width:.1}' height='10' fill='#0072b2'/>", y + 3)?;
            writeln!(svg, "<text x='{:.1}' y='{}'>{ratio:.2}×</text>", x as f64 + width.max(unit) + 4.0, y + 12)?;
        }
    }
    Ok(std::fs::write(PATH, svg + "</svg>\n")?)
}
