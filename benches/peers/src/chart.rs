//! Draws the uncompressed reads as `docs/speed.svg`.

use std::fmt::Write;

use crate::Result;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/speed.svg");
const SERIES: [(&str, &str); 3] =
    [("arrowhouse", "#0072b2"), ("clickhouse + clickhouse-ext-arrow", "#e69f00"), ("clickhouse-arrow", "#999999")];
const PANELS: [(&str, f64); 2] = [("Wall time ÷ socket drain", 110.0), ("Client CPU ÷ socket drain", 480.0)];
const BAR_WIDTH: f64 = 300.0;
const TOP: usize = 60;
const BAR: usize = 15;
const GROUP: usize = 4 * BAR;

/// Each workload has a wall time and a CPU for each client that can read it.
pub fn draw(groups: &[(&str, Vec<Option<[f64; 2]>>)]) -> Result<()> {
    let bottom = TOP + groups.len() * GROUP;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 840 {bottom}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n"
    );
    for ((name, colour), x) in SERIES.iter().zip([110, 230, 480]) {
        writeln!(
            svg,
            "<rect x='{x}' y='10' width='12' height='12' fill='{colour}'/><text x='{}' y='20'>{name}</text>",
            x + 16
        )?;
    }
    for (group, (name, _)) in groups.iter().enumerate() {
        writeln!(svg, "<text x='102' y='{}' text-anchor='end'>{name}</text>", TOP + group * GROUP + 26)?;
    }
    for (panel, (title, left)) in PANELS.into_iter().enumerate() {
        let largest =
            groups.iter().flat_map(|(_, clients)| clients).flatten().map(|pair| pair[panel]).fold(1.0, f64::max);
        writeln!(svg, "<text x='{left}' y='48' font-weight='bold'>{title} (shorter is better)</text>")?;
        for (group, (_, clients)) in groups.iter().enumerate() {
            for (index, (figures, (_, colour))) in clients.iter().zip(SERIES).enumerate() {
                let (y, value) = (TOP + group * GROUP + index * BAR, figures.map(|pair| pair[panel]));
                let width = value.unwrap_or(0.0) / largest * BAR_WIDTH;
                let label = value.map_or("fails".into(), |value| format!("{value:.1}×"));
                writeln!(svg, "<rect x='{left}' y='{y}' width='{width:.1}' height='13' fill='{colour}'/>")?;
                writeln!(svg, "<text x='{:.1}' y='{}'>{label}</text>", left + width + 4.0, y + 11)?;
            }
        }
    }
    Ok(std::fs::write(PATH, svg + "</svg>\n")?)
}
