//! The browsers that are signed in to this server.

use std::collections::HashMap;

use parking_lot::Mutex;
use ring::rand::{SecureRandom, SystemRandom};

use super::Caller;

pub const LIFETIME_SECS: u64 = 12 * 3600;
/// For each role, so that readers cannot push admins out.
const MAX_SESSIONS: usize = 1000;

/// By the random id that the cookie holds.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Session>>);

pub struct Session {
    /// It is checked at each request, so a session ends with its token or the cluster's credentials.
    pub token: String,
    pub caller: Caller,
    pub ends_unix_secs: u64,
}

impl Sessions {
    /// Returns the new session's id.
    pub fn begin(&self, session: Session) -> String {
        let mut secret = [0; 32];
        SystemRandom::new().fill(&mut secret).expect("the system has random numbers");
        let mut all = self.0.lock();
        let of_role = || all.iter().filter(|(_, other)| other.caller == session.caller);
        let oldest = of_role().min_by_key(|(_, other)| other.ends_unix_secs).map(|(id, _)| id.clone());
        if let Some(oldest) = oldest.filter(|_| of_role().count() >= MAX_SESSIONS) {
            all.remove(&oldest);
        }
        all.insert(hex::encode(secret), session);
        hex::encode(secret)
    }

    pub fn token(&self, id: &str, unix_secs: u64) -> Option<String> {
        self.0.lock().get(id).filter(|session| session.ends_unix_secs > unix_secs).map(|it| it.token.clone())
    }

    pub fn end(&self, id: &str) {
        self.0.lock().remove(id);
    }
}
