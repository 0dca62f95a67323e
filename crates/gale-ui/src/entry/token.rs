//! Tokens for HTTP: `gale1.<role>.<expiry>.<certificate>.<signature>`.
//!
//! Whoever holds a credentials file signs one with its key, and adds its certificate. So a server needs only the
//! cluster's authority to check a token, nothing is stored, and renewing the credentials leaves it valid.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use gale_proto::credentials::{Identity, Role};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use webpki::ring::ECDSA_P256_SHA256;
use webpki::{EndEntityCert, KeyUsage};

use super::Caller;

/// It is signed too, and nothing that TLS signs with the same key starts like this.
const VERSION: &str = "gale1";

/// What a token allows, and until when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// Its bearer's role.
    pub caller: Caller,
    /// It also ends when the credentials that made it do.
    pub expires_unix_secs: u64,
}

/// Signs a token. Only an admin's credentials can make an admin's.
pub fn issue(identity: &Identity, Grant { caller, expires_unix_secs }: Grant) -> Result<String> {
    let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes())?;
    ensure!(
        may_grant(&certificate, caller),
        "these credentials cannot make that token; use the file `admin`"
    );
    let role = if caller == Caller::Admin { "admin" } else { "reader" };
    sign(identity, &format!("{VERSION}.{role}.{expires_unix_secs}.{}", BASE64.encode(certificate)))
}

fn sign(identity: &Identity, claim: &str) -> Result<String> {
    let (key, random) = (PrivatePkcs8KeyDer::from_pem_slice(identity.key.as_bytes())?, SystemRandom::new());
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, key.secret_pkcs8_der(), &random);
    let signature = key.ok().and_then(|key| key.sign(&random, claim.as_bytes()).ok());
    let signature = signature.ok_or_else(|| anyhow!("the credentials' key cannot sign"))?;
    Ok(format!("{claim}.{}", BASE64.encode(signature)))
}

fn may_grant(certificate: &CertificateDer, caller: Caller) -> bool {
    match Role::of(std::slice::from_ref(certificate)) {
        Some(Role::Admin) => true,
        Some(Role::Reader | Role::Daemon) => caller == Caller::Reader,
        Some(Role::Worker(_)) | None => false,
    }
}

/// Drops the line breaks and spaces that copying from a terminal adds.
pub(super) fn tidy(token: &str) -> String {
    token.split_whitespace().collect()
}

/// Checks a token against the cluster's root certificate, given as PEM.
pub fn verify(token: &str, authority: &str, now_unix_secs: u64) -> Result<Grant, &'static str> {
    let (claim, signature) = token.trim().rsplit_once('.').unwrap_or_default();
    let (grant, certificate) = parse(claim).ok_or("that is not a whole token; `gale token` prints one")?;
    if grant.expires_unix_secs <= now_unix_secs {
        return Err("the token has expired; `gale token` prints a new one");
    }
    let is_sound = || {
        let root = CertificateDer::from_pem_slice(authority.as_bytes()).ok()?;
        let roots = [webpki::anchor_from_trusted_cert(&root).ok()?];
        let signer = EndEntityCert::try_from(&certificate).ok()?;
        let now = UnixTime::since_unix_epoch(Duration::from_secs(now_unix_secs));
        signer
            .verify_for_usage(&[ECDSA_P256_SHA256], &roots, &[], now, KeyUsage::client_auth(), None, None)
            .ok()?;
        signer.verify_signature(ECDSA_P256_SHA256, claim.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
        may_grant(&certificate, grant.caller).then_some(grant)
    };
    is_sound().ok_or("the token is damaged, or was not made with this cluster's credentials")
}

fn parse(claim: &str) -> Option<(Grant, CertificateDer<'static>)> {
    let [VERSION, role, expiry, certificate] = Vec::from_iter(claim.splitn(4, '.'))[..] else { return None };
    let caller = match role {
        "admin" => Caller::Admin,
        "reader" => Caller::Reader,
        _ => return None,
    };
    Some((Grant { caller, expires_unix_secs: expiry.parse().ok()? }, BASE64.decode(certificate).ok()?.into()))
}
