//! A bar chart of word-count throughput, as SVG.

use crate::inputs::Input;
use crate::measure::Metric;
use crate::results::Results;
use crate::trial::{Engine, Load, SOURCES};

const LABEL_WIDTH: usize = 200;
const BAR_WIDTH: usize = 420;
const WIDTH: usize = LABEL_WIDTH + BAR_WIDTH + 100;
const TITLE_HEIGHT: usize = 44;
const ROW_HEIGHT: usize = 26;

pub fn word_count(results: &Results) -> String {
    let mut bars: Vec<_> = results
        .trials()
        .filter(|trial| !trial.in_python)
        .filter(|trial| (trial.input, trial.load, trial.width) == (Input::Dictionary, Load::FlatOut, SOURCES))
        .filter_map(|trial| Some((trial, results.summary(trial, Metric::Throughput)?.median)))
        .collect();
    bars.sort_by(|left, right| right.1.total_cmp(&left.1));

    let height = TITLE_HEIGHT + bars.len() * ROW_HEIGHT + 8;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="26" font-size="15" font-weight="bold">Word count, lines a second</text>
"##
    );
    for (index, &(trial, rate)) in bars.iter().enumerate() {
        let top = TITLE_HEIGHT + index * ROW_HEIGHT;
        let length = (rate / bars[0].1 * BAR_WIDTH as f64).ceil() as usize;
        let colour = if trial.engine == Engine::Gale { "#1f6feb" } else { "#9aa4af" };
        let (label, figure) = (trial.setup(), Metric::Throughput.format(rate));
        let (text_y, label_x, figure_x) = (top + 14, LABEL_WIDTH - 8, LABEL_WIDTH + length + 6);
        svg += &format!(
            r#"<text x="{label_x}" y="{text_y}" text-anchor="end">{label}</text>
<rect x="{LABEL_WIDTH}" y="{top}" width="{length}" height="18" fill="{colour}"/>
<text x="{figure_x}" y="{text_y}">{figure}</text>
"#
        );
    }
    svg + "</svg>\n"
}
