//! How the UI and `gale offsets` may reach a spout's brokers.
//!
//! A topology names its brokers, and the variables and files that hold its secrets. Were those read
//! here, its author could have any file of this host sent to a server of theirs as a password.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use gale_model::config::Config;
use serde::Deserialize;
use serde_json::json;

use crate::{Properties, Subscription};

const CLUSTERS: &str = "gale.kafka.clusters";
/// These files only check the brokers' certificates.
const NEVER_SENT: [&str; 3] = ["ssl.ca.location", "ssl.truststore.location", "ssl.crl.location"];

/// Which of a topology's Kafka properties this process takes on trust.
pub struct Access {
    /// The operator's own properties, by list of brokers.
    clusters: BTreeMap<String, Properties>,
}

impl Access {
    /// Reads the operator's own properties from the settings.
    pub fn read(config: &Config) -> Result<Self> {
        let expected =
            || "a map from brokers, as host:port with commas between several, to their properties".to_owned();
        let clusters = config.read(CLUSTERS, expected, |clusters| BTreeMap::deserialize(clusters).ok())?;
        Ok(Self { clusters: clusters.unwrap_or_default() })
    }

    /// What to ask in place of the source that a topology gives. The caller sets the `replaced` properties itself.
    pub fn vet(&self, source: Subscription, replaced: &[&str]) -> Result<Subscription> {
        let named = |broker: &str| {
            source.brokers.split(',').any(|own| own.trim().eq_ignore_ascii_case(broker.trim()))
        };
        if let Some((brokers, properties)) =
            self.clusters.iter().find(|(brokers, _)| brokers.split(',').any(named))
        {
            // With the operator's brokers too, so that the operator's secrets go nowhere else.
            return Ok(Subscription { brokers: brokers.clone(), properties: properties.clone(), ..source });
        }
        let published = json!(source);
        for property in published["properties"].as_array().context("its properties cannot be checked")? {
            let (name, value) = (property["name"].as_str().unwrap_or_default(), &property["value"]);
            let is_on_host =
                name.ends_with(".location") && !NEVER_SENT.contains(&name) || !value["text"].is_string();
            let cause = match value.as_str() {
                _ if replaced.contains(&name) => continue,
                Some("withheld") => "it is a secret, which a topology does not publish",
                _ if is_on_host => "a topology may not name this host's files or variables",
                _ => continue,
            };
            bail!("`{name}`: {cause}; give the properties for {} in {CLUSTERS}", source.brokers);
        }
        Ok(source)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn source(brokers: &str, properties: Value) -> Subscription {
        let properties = serde_json::from_value(properties).unwrap();
        Subscription { brokers: brokers.into(), properties, ..Subscription::default() }
    }

    #[test]
    fn a_topology_names_none_of_the_uis_files_and_gets_none_of_its_secrets() {
        let own = json!({"sasl.password": {"env": "OWN"}});
        let config = Config::from_iter([(CLUSTERS, json!({"a:1, b:1": own}))]);
        let access = Access::read(&config).unwrap();
        let on_host = [
            json!({"sasl.password": {"file": "secret"}}),
            json!({"sasl.username": {"env": "SECRET"}}),
            json!({"ssl.key.location": "key.pem"}),
        ];
        for properties in on_host {
            let refusal = access.vet(source("c:1", properties.clone()), &[]).unwrap_err();
            assert!(refusal.to_string().contains(CLUSTERS));
            let vetted = access.vet(source("c:1,b:1", properties), &[]).unwrap();
            assert_eq!(vetted, source("a:1, b:1", own.clone()));
        }
        assert!(access.vet(source("c:1", json!({"security.protocol": "SSL"})), &[]).is_ok());
    }
}
