//! Errors of a client as a whole, such as a broker that is away or refuses it.

use rdkafka::types::RDKafkaErrorCode as Code;

pub struct ClientError {
    code: Code,
    pub reason: String,
}

impl ClientError {
    /// `None` for an error that only sums up others, which name the cause.
    pub fn new(code: Code, reason: &str) -> Option<Self> {
        // librdkafka appends a duration, which would make each repeat look like a new cause.
        let reason = reason.split(" (after ").next().unwrap_or(reason).to_owned();
        (code != Code::AllBrokersDown).then_some(Self { code, reason })
    }

    /// Whether a password, certificate or the like is to blame.
    pub fn is_setup(&self) -> bool {
        matches!(self.code, Code::Authentication | Code::SaslAuthenticationFailed | Code::SSL)
    }

    /// Whether only a new client can succeed. That one also reads the secrets again.
    pub fn needs_new_client(&self) -> bool {
        self.code == Code::Fatal || self.is_setup()
    }
}
