//! Storm's rule for a jar's command line: after the class, every word but a few of Storm's own flags is for `main`.

use std::ffi::OsString;

use super::jar::FLUX_CLASS;

const VERBS: [&str; 3] = ["jar", "submit", "local"];
/// Each takes a value.
const OWN_FLAGS: [&str; 5] = ["-c", "--config", "--jars", "--artifacts", "--local-ttl"];

/// The command line with `--` before the class and its arguments, if it runs a jar's `main`.
pub fn separated(mut words: Vec<OsString>) -> Vec<OsString> {
    let is = |word: &OsString, known: &[&str]| known.iter().any(|known| word == known);
    let is_main = |[jar, class]: &[OsString; 2]| {
        jar.as_encoded_bytes().ends_with(b".jar")
            && !class.as_encoded_bytes().starts_with(b"-")
            && class != FLUX_CLASS
    };
    // The value of `--jars` is a jar too.
    let jar = (1..words.len().saturating_sub(1)).find(|&at| {
        words[..at].iter().any(|word| is(word, &VERBS))
            && !is(&words[at - 1], &OWN_FLAGS)
            && words[at..].first_chunk().is_some_and(is_main)
    });
    let Some(jar) = jar.filter(|&jar| !words[..jar].iter().any(|word| word == "--")) else { return words };
    let (mut rest, mut for_main) = (words.split_off(jar + 1).into_iter(), vec![OsString::from("--")]);
    while let Some(word) = rest.next() {
        let has_value =
            word.to_str().and_then(|word| word.split_once('=')).is_some_and(|it| OWN_FLAGS.contains(&it.0));
        match word {
            _ if word == "--" => for_main.extend(&mut rest),
            _ if is(&word, &OWN_FLAGS) => words.extend([word].into_iter().chain(rest.next())),
            _ if has_value => words.push(word),
            _ => for_main.push(word),
        }
    }
    [words, for_main].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_storms_flags_are_taken_from_after_the_class() {
        for (given, expected) in [
            ("jar a.jar Main x --wait -c k=v --help", "jar a.jar -c k=v -- Main x --wait --help"),
            ("jar --replace --jars b.jar a.jar Main", "jar --replace --jars b.jar a.jar -- Main"),
            ("local a.jar Main --local-ttl=3 -- -c x", "local a.jar --local-ttl=3 -- Main -c x"),
            (
                "jar a.jar org.apache.storm.flux.Flux -R t.yaml",
                "jar a.jar org.apache.storm.flux.Flux -R t.yaml",
            ),
            ("submit program -- in.jar out", "submit program -- in.jar out"),
            ("kill a.jar b", "kill a.jar b"),
        ] {
            let words = format!("gale {given}").split(' ').map(Into::into).collect();
            assert_eq!(super::separated(words).join(" ".as_ref()), *format!("gale {expected}"));
        }
    }
}
