//! One row for each key of an upsert. No I/O.

use anyhow::{Context as _, Result};

use super::cells::Cells;

/// Keeps the last row of each key, with the sums of the columns in `add`, and sorts by key.
///
/// PostgreSQL refuses a statement that has a key twice, and writers that lock in one order cannot deadlock.
/// Rows that cannot be summed exactly are an error, and must be sent apart.
pub fn fold(cells: &mut Cells, mut rows: Vec<usize>, key: &[usize], add: &[usize]) -> Result<Vec<usize>> {
    let unsummed = &*cells;
    let key_of = |row| key.iter().map(move |&column| unsummed.get(row, column));
    rows.sort_by(|&left, &right| key_of(left).cmp(key_of(right)));
    let groups = Vec::from_iter(rows.chunk_by(|&left, &right| key_of(left).eq(key_of(right))));
    for group in groups.iter().filter(|group| group.len() > 1) {
        for &column in add {
            let plus = |sum: Decimal, &row| sum.plus(Decimal::read(cells.get(row, column)?)?);
            let sum = group.iter().try_fold(Decimal::ZERO, plus).context("the amounts cannot be summed")?;
            cells.set(group[group.len() - 1], column, &sum.to_string());
        }
    }
    Ok(groups.iter().map(|group| group[group.len() - 1]).collect())
}

/// `digits` with a point `scale` places from the right. Floats would spoil a `numeric` column.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    scale: u32,
}

impl Decimal {
    const ZERO: Self = Self { digits: 0, scale: 0 };

    fn read(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        Some(match text.split_once('.') {
            None => Self { digits: text.parse().ok()?, scale: 0 },
            Some((_, fraction)) if !fraction.bytes().all(|digit| digit.is_ascii_digit()) => return None,
            Some((whole, fraction)) => {
                Self { digits: format!("{whole}{fraction}").parse().ok()?, scale: fraction.len() as u32 }
            }
        })
    }

    fn plus(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        let widened = |number: Self| number.digits.checked_mul(10i128.checked_pow(scale - number.scale)?);
        Some(Self { digits: widened(self)?.checked_add(widened(other)?)?, scale })
    }
}

impl std::fmt::Display for Decimal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scale = self.scale as usize;
        let digits = format!("{:0width$}", self.digits.unsigned_abs(), width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let (sign, point) = (if self.digits < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" });
        write!(f, "{sign}{whole}{point}{fraction}")
    }
}
