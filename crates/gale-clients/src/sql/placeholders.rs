//! The placeholders in PostgreSQL's SQL. No I/O.

/// Replaces each `?` or `$n` outside quotes and comments with `parameter(index)`, counting from 0. As in JDBC,
/// `??` stands for the operator `?`.
pub fn replace(sql: &str, parameter: impl Fn(usize) -> String) -> String {
    let (mut out, mut rest, mut count) = (String::new(), sql, 0);
    while !rest.is_empty() {
        let token;
        (token, rest) = rest.split_at(token_length(rest).min(rest.len()));
        match (token, token.strip_prefix('$').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1)))
        {
            ("??", _) => out.push('?'),
            ("?", _) => {
                // The spaces keep `LIMIT?` two words.
                out += &format!(" {} ", parameter(count));
                count += 1;
            }
            (_, Some(index)) => out += &parameter(index),
            _ => out += token,
        }
    }
    out
}

fn token_length(sql: &str) -> usize {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let through =
        |from: usize, end: &str| sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len());
    let run = |from: usize, goes_on: &dyn Fn(char) -> bool| {
        sql[from..].find(|letter| !goes_on(letter)).map_or(sql.len(), |at| from + at)
    };
    match sql.as_bytes() {
        [b'?', b'?', ..] => 2,
        [b'\'', ..] => through(1, "'"),
        [b'"', ..] => through(1, "\""),
        [b'E' | b'e', b'\'', ..] => escaped_length(sql.as_bytes()),
        [b'-', b'-', ..] => through(2, "\n"),
        [b'/', b'*', ..] => comment_length(sql.as_bytes()),
        [b'$', b'0'..=b'9', ..] => run(1, &|letter| letter.is_ascii_digit()),
        [b'$', ..] => match run(1, &is_in_name) {
            end if sql[end..].starts_with('$') => through(end + 1, &sql[..=end]),
            end => end,
        },
        _ => run(0, &|letter| is_in_name(letter) || letter == '$').max(sql.ceil_char_boundary(1)),
    }
}

/// The length of an `E'...'`, in which a backslash hides the next character.
fn escaped_length(sql: &[u8]) -> usize {
    let mut at = 2;
    loop {
        match sql.get(at..).unwrap_or_default() {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] | [] => return at + 1,
            _ => at += 1,
        }
    }
}

/// Comments nest.
fn comment_length(sql: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < sql.len() {
        (at, depth) = match sql[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}
