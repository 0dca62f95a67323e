//! The web servers, their tokens, and logs.

mod token;

use anyhow::Result;
use clap::Subcommand;
use gale_ui::Ui;

use crate::settings::Settings;

#[derive(Subcommand)]
pub enum Verb {
    /// Serve the web UI, the REST API and Prometheus metrics
    Ui,
    /// Print a token for signing in to the UI, or for a script or scraper
    Token(token::Token),
}

impl Verb {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Ui => {
                tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
                match Ui::bind(&settings.all).await?.run().await {}
            }
            Self::Token(token) => token.run(settings),
        }
    }
}
