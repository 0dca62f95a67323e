//! Keeps text in CSV from becoming a formula when a spreadsheet opens it.

/// Puts a `'` before the text that starts at `start`, if it is like a formula. Text that is like one after any number
/// of `'` gets another, so that taking one off such text always gives back what was written.
#[inline]
pub fn escape(out: &mut Vec<u8>, start: usize) {
    if out.get(start).is_some_and(|first| b"=+-@' \t\r\n".contains(first)) && is_formula(&out[start..]) {
        out.insert(start, b'\'');
    }
}

fn is_formula(text: &[u8]) -> bool {
    let skipped = text.iter().take_while(|&&byte| byte == b'\'' || byte.is_ascii_whitespace()).count();
    match &text[skipped..] {
        [b'=', ..] => true,
        [b'+' | b'-', rest @ ..] => {
            !is_number(rest) && (rest.split(|byte| b"-/".contains(byte)).any(is_cell) || computes(rest))
        }
        [b'@', rest @ ..] => computes(rest),
        _ => false,
    }
}

fn is_number(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}

/// As `A1`, `$AB$12` and `A1:B2` are.
fn is_cell(text: &[u8]) -> bool {
    text.trim_ascii().split(|&byte| byte == b':').all(|cell| {
        let cell = Vec::from_iter(cell.iter().copied().filter(|&byte| byte != b'$'));
        let (column, row) = cell.split_at(cell.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        (1..=3).contains(&column.len()) && !row.is_empty() && row.iter().all(u8::is_ascii_digit)
    })
}

/// Whether it has a call, a reference to another sheet or program, or an operator. Phone numbers have only `-`, `/` and
/// brackets that follow no name. Prose may have an operator, or a word before a bracket.
fn computes(text: &[u8]) -> bool {
    let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let ends_in_name = |text: &[u8]| {
        text.iter().rev().take_while(|byte| is_of_name(byte)).take(64).any(|it| !it.is_ascii_digit())
    };
    let before_brackets = || (0..text.len()).filter(|&at| text[at] == b'(').map(|at| &text[..at]);
    let has_reference =
        text.windows(2).any(|pair| pair[0] == b'!' && (pair[1].is_ascii_alphanumeric() || pair[1] == b'$'));
    let mut words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let is_prose = matches!((words.next(), words.next()), (Some(first), Some([next, ..]))
        if (first == b">" || first.iter().all(is_of_name)) && is_of_name(next));
    let has_operator =
        text.iter().any(|byte| b"=+*^&|<>".contains(byte)) && text.iter().any(u8::is_ascii_alphanumeric);
    before_brackets().any(ends_in_name)
        || has_reference
        || !is_prose && (has_operator || before_brackets().map(<[u8]>::trim_ascii_end).any(ends_in_name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn escaped(text: &str) -> String {
        let mut out = Vec::from(text);
        escape(&mut out, 0);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn formulas_are_escaped_and_numbers_phones_and_handles_are_not() {
        for text in [
            "=1+1",
            "=",
            " \t=A1",
            "@SUM(A1)",
            "+1+1",
            "-2*3",
            "-A1",
            "-A1-B1",
            "+1-A1",
            "-a b+NOW()",
            "+cmd|' /C calc'!A0",
            "-LOG10 (5)",
            "'=1",
        ] {
            assert_eq!(escaped(text), format!("'{text}"));
        }
        for text in [
            "-1.5e+3",
            "+47 22 33 44 55",
            "+1 (555) 123-4567",
            "@bob_99",
            "@bob hi!",
            "- item",
            "- buy milk (2)",
            "@ann Q&A",
            "-> next 1",
            "-",
            "+++",
            "'tis",
            "a=b",
        ] {
            assert_eq!(escaped(text), text);
        }
    }

    #[test]
    fn escaping_can_be_undone() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let text = String::from_iter(
                (0..random.usize(..7))
                    .map(|_| random.choice("=+-@' A1(".as_bytes()).map_or(' ', |&it| it.into())),
            );
            let written = escaped(&text);
            let read =
                written.strip_prefix('\'').filter(|rest| is_formula(rest.as_bytes())).unwrap_or(&written);
            assert_eq!(read, text);
        }
    }
}
