//! The slips that people make in YAML, in words that say what to do.

use super::YamlError;
use super::node::ScalarPosition;
use crate::config::CURLY_QUOTES;

const STRAIGHTEN: &str = "type straight quotes (\") instead";

/// What comes along when text is copied from a web page, and cannot be told from a space or from nothing.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{200b}' | '\u{feff}') || character.is_whitespace() && !character.is_ascii()
}

/// Why a scalar that YAML allows is not what its author meant.
pub fn scalar(scalar: &str, plain: bool, place: ScalarPosition) -> Option<String> {
    let closes_nothing = scalar.ends_with('”') && !scalar.contains('“');
    if scalar.contains(char::REPLACEMENT_CHARACTER) {
        Some(format!("{place} is not UTF-8; save the file as UTF-8"))
    } else if !plain {
        None
    } else if scalar.starts_with(CURLY_QUOTES) || closes_nothing {
        Some(format!("curly quotes around {place} would become part of it; {STRAIGHTEN}"))
    } else if scalar.starts_with(is_invisible) || scalar.ends_with(is_invisible) || scalar.contains(":\u{a0}")
    {
        Some(format!("{place} has a no-break or invisible space; type a plain space instead"))
    } else {
        None
    }
}

/// The parser's error, or the `refusal` that was passed through it.
pub fn error(text: &str, error: &yaml_serde::Error, refusal: Option<String>) -> YamlError {
    let noticed = error.location().map(|location| location.line());
    if let Some(cause) = refusal {
        return YamlError { line: noticed, cause };
    }
    // The form is `PROBLEM at line 3 column 1, while CONTEXT at line 2 column 4`.
    let message = error.to_string();
    let (problem, context) = message.split_once(", while ").unwrap_or((&message, ""));
    let problem = problem.split(" at line ").next().unwrap_or(problem);
    let Some(noticed) = noticed else {
        return YamlError { line: None, cause: joined(problem, usual_cure(problem, context)) };
    };
    // A map or list of lines may have begun long before the slip. Anything else that is open is the slip.
    let opened = context.split(" at line ").nth(1).and_then(|place| place.split(' ').next()?.parse().ok());
    let opened = opened.filter(|_| !context.contains("block")).unwrap_or(noticed).min(noticed);
    // An unclosed quote runs on to the next line that has one.
    let unclosed = text.lines().zip(1..=noticed).find(|(line, _)| has_curly_for_straight(line));
    let near = text.lines().zip(1..=noticed).skip(opened.saturating_sub(1));
    let mut slips = near.filter_map(|(line, number)| Some((number, slip(line)?)));
    let (line, cure) = match unclosed {
        Some((_, number)) => (number, format!("a curly quote stands for a straight one; {STRAIGHTEN}")),
        None => slips.next().unwrap_or_else(|| (opened, usual_cure(problem, context).to_owned())),
    };
    YamlError { line: Some(line), cause: joined(problem, &cure) }
}

fn joined(problem: &str, cure: &str) -> String {
    if cure.is_empty() { problem.to_owned() } else { format!("{problem}: {cure}") }
}

fn has_curly_for_straight(line: &str) -> bool {
    let odd = |quote| line.matches(quote).count() % 2 == 1;
    let is_comment = line.trim_start().starts_with('#');
    !is_comment && (odd('"') && line.contains(['“', '”']) || odd('\'') && line.contains(['‘', '’']))
}

fn slip(line: &str) -> Option<String> {
    let indent = &line[..line.len() - line.trim_start().len()];
    let line = line.split('#').next().unwrap_or(line);
    let cure = if indent.contains('\t') || line.trim_start().starts_with("-\t") {
        "indent with spaces, not tabs"
    } else if line.contains(is_invisible) {
        "there is a no-break or invisible space; type a plain space instead"
    } else if line.contains(CURLY_QUOTES) {
        return Some(format!("there is a curly quote; {STRAIGHTEN}"));
    } else if line.contains('：') {
        "there is a full-width colon; type `: ` instead"
    } else {
        return None;
    };
    Some(cure.to_owned())
}

fn usual_cure(problem: &str, context: &str) -> &'static str {
    let cures = [
        ("expected ':'", "write `key: value`, with a space after the colon"),
        (
            "mapping values are not allowed",
            "check the indentation and the line above, or quote a value with `: `",
        ),
        ("expected key", "check the quotes, and that the line is indented as far as its neighbours"),
        ("expected '-'", "check the quotes, and that the line is indented as far as its neighbours"),
        ("document start", "indent the line as far as the first key"),
        ("escape", "double each backslash, or use single quotes"),
        ("hexadecimal", "double each backslash, or use single quotes"),
        ("quoted scalar", "a quote is not closed"),
        ("flow", "a bracket is not closed, or a comma is missing"),
        ("cannot start any token", "put the value in quotes"),
        ("repetition limit", "its aliases expand too far"),
        ("recursion limit", "it is nested more than 128 deep"),
        ("anchor", "put a value that begins with `*` or `&` in quotes"),
        ("alias", "put a value that begins with `*` or `&` in quotes"),
    ];
    let found = cures.into_iter().find(|(sign, _)| problem.contains(sign) || context.contains(sign));
    found.map_or("", |(_, cure)| cure)
}
