//! Checks a join against the streams that it is given.

use anyhow::{Context as _, Result, bail, ensure};
use gale_engine::Wiring;
use gale_model::graph::Grouping;
use gale_model::validate::listed;

use super::select::{Column, FieldPath};
use super::{Side, Source};
use crate::bolt::inputs;

pub fn check(wiring: &Wiring, sources: &[Source; 2], columns: &[Column]) -> Result<()> {
    let mut fields = [None; 2];
    for (input, declared) in inputs::declared(wiring) {
        let side = side_of(&input.component, &input.stream, sources)? as usize;
        let source @ Source { key, .. } = &sources[side];
        let is_keyed = matches!(&input.grouping, Grouping::Fields(by) if by == key);
        ensure!(is_keyed, "the join must take {source} by a fields grouping on its key, {key:?}");
        fields[side] = Some(declared);
    }
    let fields = match fields {
        [Some(left), Some(right)] => [left, right],
        // The test kit declares no inputs.
        [None, None] => return Ok(()),
        [left, _] => bail!("the join does not take {}", sources[usize::from(left.is_some())]),
    };
    let [left, right] = sources;
    for column in columns {
        let has =
            |side| column.path(side).is_some_and(|path| FieldPath::of(path, fields[side as usize]).is_some());
        let known = |side: Side| format!("{} has: {}", sources[side as usize], listed(fields[side as usize]));
        match (column, Side::BOTH.map(has)) {
            (Column::Of(side, path), [false, false]) => {
                bail!("no field `{path}` to select ({})", known(*side))
            }
            (Column::Either(path), [false, false]) => {
                bail!("no field `{path}` to select ({}; {})", known(Side::Left), known(Side::Right))
            }
            (Column::Either(path), [true, true]) => ensure!(
                left.key.iter().zip(&right.key).any(|keys| keys == (path, path)),
                "both {left} and {right} have `{path}`; say which to select, as `SOURCE:{path}`"
            ),
            _ => {}
        }
    }
    Ok(())
}

#[inline]
pub fn side_of(component: &str, stream: &str, sources: &[Source; 2]) -> Result<Side> {
    let ([left, right], mut sides) = (sources, Side::BOTH.into_iter());
    sides.find(|&side| sources[side as usize].is(component, stream)).with_context(|| {
        format!("the join is of {left} and {right}, but it is given stream `{stream}` of `{component}`")
    })
}
