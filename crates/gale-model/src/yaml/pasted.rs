//! What copying from a web page or a chat adds to YAML.

const FENCE: &str = "```";
const NO_BREAK_SPACE: char = '\u{a0}';

/// The text without code fences, and with plain spaces before and after each value, if there is anything to
/// mend. Lines keep their numbers.
pub fn mended(text: &str) -> Option<String> {
    if !text.contains(NO_BREAK_SPACE) && !text.contains(FENCE) {
        return None;
    }
    let is_space = |character| character == ' ' || character == NO_BREAK_SPACE;
    let mut mended = String::with_capacity(text.len());
    for line in text.lines() {
        let line = if line.starts_with(FENCE) { "" } else { line.trim_end_matches(is_space) };
        let item = line.trim_start_matches(|character| is_space(character) || character == '-');
        let after_key = item.trim_start_matches(|c: char| c.is_alphanumeric() || "._-".contains(c));
        let value = after_key.strip_prefix(':').map_or(item, |value| value.trim_start_matches(is_space));
        mended += &line[..line.len() - value.len()].replace(NO_BREAK_SPACE, " ");
        mended += value;
        mended.push('\n');
    }
    Some(mended)
}
