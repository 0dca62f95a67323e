//! Java's `.properties` format, in which `--filter` files are written.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

const SPACE: [char; 3] = [' ', '\t', '\x0c'];

/// The keys and values of a file. Unlike Java, it drops spaces at the end of a line, which nobody can see.
pub fn parse(text: &str) -> Result<HashMap<String, String>> {
    let text = text.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches(SPACE)).zip(1..);
    let mut properties = HashMap::new();
    while let Some((first, number)) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let (mut whole, mut last) = (String::new(), first);
        while ends_in_escape(last) {
            whole += &last[..last.len() - 1];
            last = lines.next().map_or("", |(line, _)| line);
        }
        let trimmed = last.trim_end_matches(SPACE);
        whole += if ends_in_escape(trimmed) { &last[..=trimmed.len()] } else { trimmed };
        let (key, value) = entry(&whole).with_context(|| format!("line {number}"))?;
        properties.insert(key, value);
    }
    Ok(properties)
}

fn ends_in_escape(text: &str) -> bool {
    (text.len() - text.trim_end_matches('\\').len()) % 2 == 1
}

fn entry(line: &str) -> Result<(String, String)> {
    ensure!(!line.contains(char::REPLACEMENT_CHARACTER), "it is not UTF-8; save the file as UTF-8");
    let separators = line.match_indices(|c| c == '=' || c == ':' || SPACE.contains(&c));
    let end = separators.map(|(at, _)| at).find(|&at| !ends_in_escape(&line[..at]));
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(SPACE);
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(SPACE);
    Ok((unescaped(key)?, unescaped(value)?))
}

fn unescaped(text: &str) -> Result<String> {
    const ADVICE: &str = r"`\u` must begin a character's code; write a backslash as `\\`";
    // UTF-16, since one character may be written as two escapes.
    let (mut units, mut characters) = (Vec::new(), text.chars());
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next() {
                Some('u') => {
                    let digits = String::from_iter(characters.by_ref().take(4));
                    let unit = u16::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 4);
                    units.push(unit.context(ADVICE)?);
                    continue;
                }
                Some('t') => '\t',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('f') => '\x0c',
                Some(other) => other,
                None => break,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok().context(ADVICE)
}
