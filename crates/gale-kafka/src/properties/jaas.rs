//! The user name and password in a Java client's `sasl.jaas.config`. No error quotes any of it.

use anyhow::{Context as _, Result, bail, ensure};

#[derive(Debug, PartialEq)]
pub struct Login {
    pub is_plain: bool,
    pub username: String,
    pub password: String,
}

pub fn parse(config: &str) -> Result<Login> {
    let words = words(config)?;
    let [module, _flag, options @ ..] = &words[..] else { bail!("it names no login module") };
    let is_plain = match module.rsplit('.').next() {
        Some("PlainLoginModule") => true,
        Some("ScramLoginModule") => false,
        _ => bail!(
            "only PlainLoginModule and ScramLoginModule are translated; set librdkafka's `sasl.*` properties"
        ),
    };
    let (options, odd) = options.as_chunks();
    ensure!(odd.is_empty(), "an option has no value; put values in double quotes");
    let option = |name: &str| options.iter().find(|[known, _]| known == name).map(|[_, value]| value.clone());
    ensure!(option("tokenauth").is_none_or(|flag| flag == "false"), "delegation tokens are not supported");
    Ok(Login {
        is_plain,
        username: option("username").context("it has no `username`")?,
        password: option("password").context("it has no `password`")?,
    })
}

/// Splits at blanks, `=` and `;`, outside quotes.
fn words(config: &str) -> Result<Vec<String>> {
    // A backslash outside quotes is a continued line of a properties file.
    let is_separator = |letter: &char| letter.is_whitespace() || "=;\\".contains(*letter);
    let (mut words, mut letters) = (Vec::new(), config.chars().peekable());
    while let Some(first) = letters.find(|letter| !is_separator(letter)) {
        let mut word = String::new();
        if first == '"' || first == '\'' {
            loop {
                match letters.next().context("a quote is not closed")? {
                    letter if letter == first => break,
                    '\\' => word.extend(letters.next().map(unescape)),
                    letter => word.push(letter),
                }
            }
        } else {
            word.push(first);
            word.extend(std::iter::from_fn(|| letters.next_if(|letter| !is_separator(letter))));
        }
        words.push(word);
    }
    Ok(words)
}

fn unescape(letter: char) -> char {
    match letter {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_password_survives_its_quotes() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let letters = Vec::from_iter("ab \"'\\=;é".chars());
            let password =
                String::from_iter((0..random.usize(..12)).map(|_| *random.choice(&letters).unwrap()));
            let quote = random.choice(['"', '\'']).unwrap();
            let quoted = password.replace('\\', "\\\\").replace(quote, &format!("\\{quote}"));
            let gap = random.choice([" ", "\r\n  ", " \\\n\t"]).unwrap();
            let config = format!(
                "a.b.ScramLoginModule required{gap}password = {quote}{quoted}{quote}{gap}username=me;"
            );
            assert_eq!(parse(&config).unwrap(), Login { is_plain: false, username: "me".into(), password });
        }
    }

    #[test]
    fn errors_quote_nothing() {
        for config in [
            "hunter2",
            "hunter2 required;",
            "PlainLoginModule required password=\"hunter2",
            "PlainLoginModule required hunter2",
        ] {
            assert!(!format!("{:#}", parse(config).unwrap_err()).contains("hunter2"));
        }
    }
}
