//! Tokens for HTTP: `gale1.<role>.<expiry>.<certificate>.<signature>`.
//!
//! Whoever holds a credentials file signs one with its key, and adds its certificate. So a server needs only the
//! cluster's authority to check a token, nothing is stored, and renewing the credentials leaves it valid.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use gale_rpc::credentials::{Identity, Role};
use rustls::SignatureScheme::{ECDSA_NISTP256_SHA256, ECDSA_NISTP384_SHA384};
use rustls::crypto::ring::sign::any_ecdsa_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use webpki::ring::{ECDSA_P256_SHA256, ECDSA_P384_SHA384};
use webpki::{EndEntityCert, KeyUsage};

/// It is signed too, and nothing that TLS signs with the same key starts like this.
pub(super) const VERSION: &str = "gale1";

/// What a token allows, and until when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// Whether its bearer is an admin, or a reader.
    pub is_admin: bool,
    /// It also ends when the credentials that made it do.
    pub expires_unix_secs: u64,
}

/// Signs a token. Only an admin's credentials can make an admin's.
pub fn issue(identity: &Identity, Grant { is_admin, expires_unix_secs }: Grant) -> Result<String> {
    let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes())?;
    let is_allowed = may_grant(&certificate, is_admin);
    ensure!(is_allowed, "these credentials cannot make that token; use the file `admin`");
    let role = if is_admin { "admin" } else { "reader" };
    sign(identity, &format!("{VERSION}.{role}.{expires_unix_secs}.{}", BASE64.encode(certificate)))
}

fn sign(identity: &Identity, claim: &str) -> Result<String> {
    let key = any_ecdsa_type(&PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?)?;
    let signer = key.choose_scheme(&[ECDSA_NISTP384_SHA384, ECDSA_NISTP256_SHA256]);
    let signature = signer.context("the credentials' key cannot sign")?.sign(claim.as_bytes())?;
    Ok(format!("{claim}.{}", BASE64.encode(signature)))
}

fn may_grant(certificate: &CertificateDer, is_admin: bool) -> bool {
    match Role::of(std::slice::from_ref(certificate)) {
        Some(Role::Admin) => true,
        Some(Role::Reader | Role::Daemon) => !is_admin,
        Some(Role::Worker(_)) | None => false,
    }
}

/// Drops the line breaks and spaces that copying from a terminal adds.
pub fn tidy(token: &str) -> String {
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
        let (algorithms, signature) =
            ([ECDSA_P384_SHA384, ECDSA_P256_SHA256], BASE64.decode(signature).ok()?);
        signer.verify_for_usage(&algorithms, &roots, &[], now, KeyUsage::client_auth(), None, None).ok()?;
        let is_signed =
            algorithms.iter().any(|&it| signer.verify_signature(it, claim.as_bytes(), &signature).is_ok());
        (is_signed && may_grant(&certificate, grant.is_admin)).then_some(grant)
    };
    is_sound().ok_or("the token is damaged, or was not made with this cluster's credentials")
}

fn parse(claim: &str) -> Option<(Grant, CertificateDer<'static>)> {
    let [VERSION, role, expiry, certificate] = Vec::from_iter(claim.splitn(4, '.'))[..] else { return None };
    let is_admin = match role {
        "admin" => true,
        "reader" => false,
        _ => return None,
    };
    let grant = Grant { is_admin, expires_unix_secs: expiry.parse().ok()? };
    Some((grant, BASE64.decode(certificate).ok()?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authority::{Authority, issue_worker};

    const NOW: u64 = 2_000_000_000;

    #[test]
    fn a_token_is_worth_no_more_than_the_credentials_that_made_it() {
        let authority = Authority::generate().unwrap();
        let [admin, reader, daemon] =
            [Role::Admin, Role::Reader, Role::Daemon].map(|role| authority.issue(&role, NOW + 99).unwrap());
        let (worker, root) = (issue_worker(&daemon, "t-1-9").unwrap(), &admin.identity.authority);
        let foreign = Authority::generate().unwrap().issue(&Role::Admin, NOW + 99).unwrap();
        let makers = [
            (&admin, [true; 2]),
            (&reader, [true, false]),
            (&daemon, [true, false]),
            (&worker, [false; 2]),
            (&foreign, [false; 2]),
        ];
        for (maker, expected) in makers {
            let certificate =
                BASE64.encode(CertificateDer::from_pem_slice(maker.identity.certificate.as_bytes()).unwrap());
            let token = |role| {
                sign(&maker.identity, &format!("{VERSION}.{role}.{}.{certificate}", NOW + 999)).unwrap()
            };
            assert_eq!(["reader", "admin"].map(|role| verify(&token(role), root, NOW).is_ok()), expected);
            assert!(verify(&token("reader"), root, NOW + 100).is_err());
        }
    }

    #[test]
    fn a_token_ends_on_time_and_with_any_change() {
        let identity = Authority::generate().unwrap().issue(&Role::Admin, NOW + 99).unwrap().identity;
        let grant = Grant { is_admin: false, expires_unix_secs: NOW + 1 };
        let (token, root) = (issue(&identity, grant).unwrap(), &identity.authority);
        assert_eq!(verify(&format!("{token}\n"), root, NOW), Ok(grant));
        assert!(verify(&token, root, NOW + 1).unwrap_err().contains("expired"));
        assert!(verify(&token.replace("reader", "admin"), root, NOW).is_err());
        for index in 0..token.len() {
            let other = if &token[index..=index] == "9" { "8" } else { "9" };
            let changed = format!("{}{other}{}", &token[..index], &token[index + 1..]);
            assert!(
                verify(&changed, root, NOW).is_err() && verify(&token[..index], root, NOW).is_err(),
                "{index}"
            );
        }
    }
}
