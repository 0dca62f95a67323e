//! Where the keys for S3 come from, in the order that AWS's own tools use.

use reqsign_aws_v4::{Credential, DefaultCredentialProvider, StaticCredentialProvider};
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::{Context, ProvideCredential, ProvideCredentialChain};

use super::RemoteOptions;

/// OpenDAL gives its providers no way to run a profile's `credential_process`.
#[derive(Debug)]
struct WithCommands(DefaultCredentialProvider);

impl ProvideCredential for WithCommands {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> reqsign_core::Result<Option<Credential>> {
        self.0.provide_credential(&context.clone().with_command_execute(TokioCommandExecute)).await
    }
}

pub fn providers(options: &RemoteOptions) -> anyhow::Result<ProvideCredentialChain<Credential>> {
    if let Some((id, key)) = options.access_key.as_ref().zip(options.secret_key.as_ref()) {
        let mut keys = StaticCredentialProvider::new(&id.reveal()?, &key.reveal()?);
        if let Some(token) = &options.session_token {
            keys = keys.with_session_token(&token.reveal()?);
        }
        return Ok(ProvideCredentialChain::new().push(keys));
    }
    let mut usual = DefaultCredentialProvider::builder();
    if let Some(profile) = options.profile.as_deref().filter(|profile| !profile.is_empty()) {
        usual = usual.with_profile(profile).no_env().no_web_identity();
    }
    if !options.instance_metadata {
        usual = usual.no_imds();
    }
    Ok(ProvideCredentialChain::new().push(WithCommands(usual.build())))
}
