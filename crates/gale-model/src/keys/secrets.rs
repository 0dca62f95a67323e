//! Hides the secrets in settings before they are shown.

use serde_json::Value;

use crate::config::Config;

const MASK: &str = "********";
const SECRET_PARTS: [&str; 8] =
    ["password", "passwd", "passphrase", "secret", "token", "jaas", "apikey", "topology.environment"];
const SECRET_LAST_WORDS: [&str; 9] =
    ["key", "pass", "pwd", "auth", "authorization", "payload", "pem", "dsn", "credentials"];

/// Whether showing a setting might give away a password or the like.
pub fn holds_secret(key: &str, value: &Value) -> bool {
    mask(value, names_a_secret(key)) != *value
}

/// The settings with every secret replaced by stars.
pub fn masked(config: &Config) -> Config {
    config.iter().map(|(key, value)| (key, mask(value, names_a_secret(key)))).collect()
}

fn names_a_secret(key: &str) -> bool {
    let lower = key.to_ascii_lowercase();
    let last_word = lower.rsplit(['.', '_', '-']).next().unwrap_or_default();
    SECRET_PARTS.iter().any(|part| lower.contains(part))
        || SECRET_LAST_WORDS.contains(&last_word)
        || key.ends_with("Key")
}

fn mask(value: &Value, is_secret: bool) -> Value {
    match value {
        // This only says where a connector finds its secret.
        Value::Object(map)
            if map.len() == 1 && map.get("env").or(map.get("file")).is_some_and(Value::is_string) =>
        {
            value.clone()
        }
        Value::Object(map) => {
            map.iter().map(|(key, value)| (key, mask(value, is_secret || names_a_secret(key)))).collect()
        }
        Value::Array(items) => items.iter().map(|item| mask(item, is_secret)).collect(),
        Value::String(_) | Value::Number(_) if is_secret => MASK.into(),
        Value::String(text) => mask_within(text).into(),
        _ => value.clone(),
    }
}

/// Finds secrets in URLs, connection strings and JVM options.
fn mask_within(text: &str) -> String {
    let names = text
        .split('=')
        .rev()
        .skip(1)
        .filter_map(|before| before.trim_end().rsplit([' ', '?', '&', ';']).next());
    if names.into_iter().any(names_a_secret) {
        return MASK.to_owned();
    }
    match text.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        Some((scheme, place)) => format!("{scheme}://{MASK}@{place}"),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_hidden_wherever_they_are_and_the_rest_is_kept() {
        let hidden = json!({
            "db.password": 1234, "AWS_SECRET_ACCESS_KEY": "1234", "accessKey": "1234", "tokens": ["1234"],
            "topology.environment": {"ANY": "1234"}, "client": {"properties": {"sasl.jaas.config": "1234"}},
            "url": "postgres://app:12@34@db/shop", "jdbc": "jdbc:mysql://db/shop?user=app&password=1234",
            "worker.childopts": "-Xmx1g -Djavax.net.ssl.keyStorePassword=1234",
        });
        let shown = json!(masked(&serde_json::from_value(hidden).unwrap()));
        assert!(!shown.to_string().contains("34"), "{shown}");
        assert_eq!(shown["url"], "postgres://********@db/shop");
        let kept = json!({
            "topology.workers": 2, "key.field": "word", "monkey": "a=b", "url": "http://db:80/?size=2",
            "client": {"sasl.password": {"env": "KAFKA_PASSWORD"}}, "db.password": null,
        });
        assert_eq!(json!(masked(&serde_json::from_value(kept.clone()).unwrap())), kept);
    }
}
