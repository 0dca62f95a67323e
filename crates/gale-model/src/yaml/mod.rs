//! YAML as people save it and as Storm reads it: `yes` and `off` are booleans, `<<` merges, and the last of a
//! repeated key wins. An error has the line and the cause, but quotes no value, which may be a secret.
//!
//! ```
//! let read = gale_model::yaml::parse(b"\xef\xbb\xbf debug: yes\r\n word: 'yes'\r\n")?;
//! assert_eq!(read, serde_json::json!({"debug": true, "word": "yes"}));
//! # Ok::<(), gale_model::yaml::YamlError>(())
//! ```

mod explain;
mod node;
mod pasted;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;

use serde::de::DeserializeSeed;
use serde_json::Value;

use self::node::{Node, ParseState};

/// The largest file that is read. A caller need take no more than one byte beyond it from a file.
pub const MAX_BYTES: usize = 4 << 20;
/// The scanner's time for each token grows with the brackets that are open.
const MAX_OPEN_BRACKETS: usize = 256;

/// Why a file cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct YamlError {
    /// The line at fault, from 1, unless it is the whole file.
    pub line: Option<usize>,
    /// What is wrong, and the cure where that is known.
    pub cause: String,
}

impl fmt::Display for YamlError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "line {line}: {}", self.cause),
            None => formatter.write_str(&self.cause),
        }
    }
}

/// What a file holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    /// Null for a file of comments only.
    pub value: Value,
    /// The keys of the outermost map with their lines, in the file's order, repeats included.
    pub keys: Vec<(String, usize)>,
}

/// The value of a file.
pub fn parse(bytes: &[u8]) -> Result<Value, YamlError> {
    Ok(document(&text(bytes)?)?.value)
}

/// The text of a file: UTF-8, or what its byte order mark says. Other bytes become U+FFFD, which [`document`]
/// lets pass in comments only.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, YamlError> {
    check_size(bytes.len())?;
    Ok(encoding_rs::UTF_8.decode(bytes).0)
}

/// Parses text, such as that of [`text`] after substitutions.
pub fn document(text: &str) -> Result<Document, YamlError> {
    check_size(text.len())?;
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    check_characters(text)?;
    // Not before it fails, since a sound file may hold the same characters in a text.
    read(text).or_else(|error| read(&pasted::mended(text).ok_or(error)?))
}

fn read(text: &str) -> Result<Document, YamlError> {
    let mut found = Document::default();
    for part in yaml_serde::Deserializer::from_str(text) {
        let reading = ParseState::of(text);
        let read = Node::root(&reading).deserialize(part);
        let value = read.map_err(|error| explain::error(text, &error, reading.refusal()))?;
        if value.is_null() {
            continue;
        }
        let keys = reading.into_keys();
        if !found.value.is_null() {
            let cause = "a second document begins; remove the `---` before it".to_owned();
            return Err(YamlError { line: keys.first().map(|&(_, line)| line), cause });
        }
        found = Document { value, keys };
    }
    Ok(found)
}

fn check_size(bytes: usize) -> Result<(), YamlError> {
    if bytes > MAX_BYTES {
        return Err(YamlError { line: None, cause: format!("it is larger than {} MiB", MAX_BYTES >> 20) });
    }
    Ok(())
}

fn check_characters(text: &str) -> Result<(), YamlError> {
    let mut open = 0;
    for (line, number) in text.lines().zip(1..) {
        let refuse = |cause| Err(YamlError { line: Some(number), cause });
        for character in line.chars() {
            match character {
                '[' | '{' if open == MAX_OPEN_BRACKETS => {
                    return refuse(format!("more than {MAX_OPEN_BRACKETS} brackets are open"));
                }
                '[' | '{' => open += 1,
                ']' | '}' => open = open.saturating_sub(1),
                '\t' | '\u{85}' => {}
                _ if character.is_control() => {
                    let code = u32::from(character);
                    return refuse(format!(
                        "there is a control character (U+{code:04X}); save it as UTF-8 text"
                    ));
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// The first line that is neither empty nor a comment, for an error about the whole of a document.
pub fn first_content_line(text: &str) -> Option<usize> {
    let has_content = |line: &str| !matches!(line.trim(), "" | "---") && !line.trim_start().starts_with('#');
    text.lines().position(has_content).map(|index| index + 1)
}
