//! Hides the secrets in settings before they are shown.

use serde_json::Value;

use crate::config::Config;

const MASK: &str = "********";
const SECRET_PARTS: &str = "password passwd passphrase secret token jaas apikey accesskey privatekey webhook \
    user.info topology.environment";
const SECRET_LAST_WORDS: &str =
    "key pass pwd auth authorization cookie payload pem dsn sig credential credentials";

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
    let last_hump = key.rfind(|c: char| c.is_ascii_uppercase()).map_or("", |start| &lower[start..]);
    SECRET_PARTS.split(' ').any(|part| lower.contains(part))
        || SECRET_LAST_WORDS.split(' ').any(|word| word == last_word || word == last_hump)
}

/// Whether the next word of a command line is a secret.
fn is_secret_flag(word: &str) -> bool {
    word.starts_with('-') && !word.contains(['=', ' ']) && names_a_secret(word)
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
        Value::Array(items) => {
            let after_flag = items.iter().map(|item| item.as_str().is_some_and(is_secret_flag));
            let items = items.iter().zip([false].into_iter().chain(after_flag));
            items.map(|(item, after_flag)| mask(item, is_secret || after_flag)).collect()
        }
        Value::String(_) | Value::Number(_) if is_secret => MASK.into(),
        Value::String(text) => mask_within(text).into(),
        _ => value.clone(),
    }
}

/// Finds secrets in URLs, connection strings, command lines, headers, JSON and PEM.
fn mask_within(text: &str) -> String {
    // A bare colon is more often between a host and its port.
    let before_values = ["=", ": ", "\":", "':"].into_iter().flat_map(|sign| text.rsplit(sign).skip(1));
    let mut names = before_values
        .filter_map(|before| before.trim_end_matches([' ', '"', '\'']).rsplit(ends_a_word).next());
    if names.any(names_a_secret)
        || text.split_whitespace().rev().skip(1).any(is_secret_flag)
        || text.contains("PRIVATE KEY-----")
    {
        return MASK.to_owned();
    }
    let Some((login, place)) = text.rsplit_once('@') else { return text.to_owned() };
    match login.split_once("://") {
        Some((scheme, _)) => format!("{scheme}://{MASK}@{place}"),
        None if login.contains(':') => format!("{MASK}@{place}"),
        None => text.to_owned(),
    }
}

fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || "?&;\"'".contains(character)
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
            "command": ["run", "--password", "1234"], "line": "run --api-key 1234 -v", "dbPass": "1234",
            "body": r#"{"user":"app","password":"1234"}"#, "headers": ["Authorization: Bearer 1234"],
            "yaml": "user: app\npass: 1234", "slack.webhook": "https://chat/1234", "basic.auth.user.info": "app:1234",
            "mysql": "app:1234@tcp(db)/shop", "oracle": "jdbc:oracle:thin:app/1234@db", "blob": "https://b/c?sv=1&sig=1234",
            "identity": "-----BEGIN EC PRIVATE KEY-----\n1234",
        });
        let shown = json!(masked(&serde_json::from_value(hidden).unwrap()));
        assert!(!shown.to_string().contains("34"), "{shown}");
        assert_eq!(shown["url"], "postgres://********@db/shop");
        let kept = json!({
            "topology.workers": 2, "key.field": "word", "monkey": "a=b", "url": "http://db:80/?size=2",
            "client": {"sasl.password": {"env": "KAFKA_PASSWORD"}}, "db.password": null,
            "servers": "token-service:80,auth:81", "owner": "ops@example.com", "bypass": "on",
            "command": ["run", "--port", "80"], "note": "order: by key",
        });
        assert_eq!(json!(masked(&serde_json::from_value(kept.clone()).unwrap())), kept);
    }
}
