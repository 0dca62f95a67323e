//! What windows are, worked out from all of one key's tuples at once.

use std::collections::BTreeSet;

use gale::windows::{Extent, Window};

use super::ms;

#[derive(Clone, Copy, Debug)]
pub enum Form {
    TimeByTime(i64, i64),
    TimeByCount(i64, i64),
    CountByTime(i64, i64),
    CountByCount(i64, i64),
    Session(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expected {
    pub start: Option<i64>,
    pub end: i64,
    /// In order of time, and then of arrival.
    pub numbers: Vec<u32>,
    /// The least watermark that closes it.
    pub closes_at: i64,
}

fn end_after(time: i64, slide: i64) -> i64 {
    (time + 1..).find(|end| end % slide == 0).unwrap()
}

impl Form {
    pub fn window(self) -> Window {
        let count = |count| Extent::Tuples(count as u64);
        match self {
            Self::TimeByTime(length, slide) => Window::sliding(ms(length), ms(slide)),
            Self::TimeByCount(length, slide) => Window::sliding(ms(length), count(slide)),
            Self::CountByTime(length, slide) => Window::sliding(count(length), ms(slide)),
            Self::CountByCount(length, slide) => Window::sliding(count(length), count(slide)),
            Self::Session(gap) => Window::session(ms(gap)),
        }
    }

    pub fn is_late(self, time: i64, watermark: i64) -> bool {
        match self {
            Self::TimeByTime(_, slide) => end_after(time, slide) <= watermark,
            _ => time < watermark,
        }
    }

    /// `tuples` are times and numbers, in order of arrival.
    pub fn windows(self, mut tuples: Vec<(i64, u32)>) -> Vec<Expected> {
        tuples.sort_by_key(|(time, _)| *time);
        let window = |start: Option<i64>, end, of: &[(i64, u32)]| {
            let inside =
                of.iter().filter(|(time, _)| start.is_none_or(|start| start <= *time) && *time < end);
            Expected { start, end, numbers: inside.map(|(_, n)| *n).collect(), closes_at: end }
        };
        let mut all = Vec::new();
        match self {
            Self::TimeByTime(length, slide) => {
                let ends = tuples.iter().flat_map(|&(time, _)| time + 1..=time + length);
                let ends = BTreeSet::from_iter(ends.filter(|end| end % slide == 0));
                all.extend(ends.into_iter().map(|end| window(Some(end - length), end, &tuples)));
            }
            Self::CountByTime(length, slide) => {
                for end in BTreeSet::from_iter(tuples.iter().map(|&(time, _)| end_after(time, slide))) {
                    let count = tuples.partition_point(|(time, _)| *time < end);
                    all.push(window(None, end, &tuples[count.saturating_sub(length as usize)..count]));
                }
            }
            Self::TimeByCount(length, slide) | Self::CountByCount(length, slide) => {
                for full in (1..=tuples.len().div_ceil(slide as usize)).map(|round| round * slide as usize) {
                    let (count, is_timed) = (full.min(tuples.len()), matches!(self, Self::TimeByCount(..)));
                    let first = if is_timed { 0 } else { full.saturating_sub(length as usize).min(count) };
                    let end = tuples[count - 1].0 + 1;
                    let closes_at = if count == full { end } else { i64::MAX };
                    all.push(Expected {
                        closes_at,
                        ..window(is_timed.then_some(end - length), end, &tuples[first..count])
                    });
                }
            }
            Self::Session(gap) => {
                let sessions = tuples.chunk_by(|earlier, later| later.0 - earlier.0 < gap);
                all.extend(sessions.map(|own| window(Some(own[0].0), own[own.len() - 1].0 + gap, own)));
            }
        }
        all.retain(|window| !window.numbers.is_empty());
        all
    }
}
