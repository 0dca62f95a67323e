//! `gale token`.

use anyhow::{Context, Result};
use clap::Args;
use gale_cluster::entry::token::{self, Grant};
use gale_cluster::settings::{CREDENTIALS_FILE, credentials_file};
use gale_model::duration::parse_duration;
use gale_rpc::credentials::Credentials;
use jiff::Timestamp;

use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct Token {
    /// Let its bearer also read logs, tap streams and change topologies
    #[arg(long)]
    admin: bool,
    /// How long it is valid, such as 30m, 8h or 90d [default: 12h with --admin, else 365d]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    expires: Option<u64>,
}

impl Token {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let file = credentials_file(&settings.all)?.with_context(|| {
            format!("{CREDENTIALS_FILE} is not set, and a cluster without credentials needs no token")
        })?;
        let credentials = Credentials::read(&file)?;
        let (kind, usual_secs) = match self.admin {
            true => ("An admin's", 12 * 3600),
            false => ("A read-only", 365 * 86_400),
        };
        let wanted = (gale_cluster::unix_ms() / 1000).saturating_add(self.expires.unwrap_or(usual_secs));
        let expires_unix_secs = wanted.min(credentials.expires_unix_secs);
        show::say(token::issue(&credentials.identity, Grant { is_admin: self.admin, expires_unix_secs })?);
        let end = Timestamp::from_second(expires_unix_secs.try_into()?)?;
        let reason = if expires_unix_secs < wanted { ", when these credentials expire" } else { "" };
        show::remark(format!("{kind} token, valid until {end}{reason}."));
        Ok(())
    }
}

fn seconds(text: &str) -> Result<u64> {
    Some(parse_duration(text)?.as_secs()).filter(|&seconds| seconds > 0).context("expected a second or more")
}
