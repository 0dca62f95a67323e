//! Decimal numbers as a whole part and a fraction, which add up without rounding.

use gale_model::value::Value;

const DIGITS: usize = 18;
/// The fraction that makes a whole.
pub const ONE: i64 = 10_i64.pow(DIGITS as u32);
/// A float such as JSON's 19.99 is taken for a decimal if it has no more digits than this after the point.
const FLOAT_SCALE: i64 = 1_000_000;

/// The whole part and the fraction of a value that reads as this float, unless it is no short decimal.
pub fn decimal(value: Value, number: f64) -> Option<(i64, i64)> {
    if let Value::Text(text) = value
        && let Some(parts) = of_text(text.trim())
    {
        return Some(parts);
    }
    let scaled = (number * FLOAT_SCALE as f64).round();
    let is_exact = scaled.abs() < 1e15 && scaled / FLOAT_SCALE as f64 == number;
    is_exact.then(|| (scaled as i64 / FLOAT_SCALE, scaled as i64 % FLOAT_SCALE * (ONE / FLOAT_SCALE)))
}

fn of_text(text: &str) -> Option<(i64, i64)> {
    let (whole, digits) = text.split_once('.')?;
    let scale = 10_i64.pow(DIGITS.checked_sub(digits.len())? as u32);
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let whole = if matches!(whole, "" | "-" | "+") { 0 } else { whole.parse().ok()? };
    Some((whole, sign * digits.parse::<i64>().ok()? * scale))
}

pub fn nearest_float(whole: i128, fraction: i64) -> f64 {
    let exact = whole.checked_mul(ONE.into()).and_then(|scaled| scaled.checked_add(fraction.into()));
    // Parsing rounds once, where a division would round twice.
    exact.and_then(|scaled| format!("{scaled}e-{DIGITS}").parse().ok()).unwrap_or(whole as f64)
}
