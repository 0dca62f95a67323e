//! Making credentials: the cluster's authority issues them to people, daemons and etcd, and a daemon issues
//! them to its workers.

use std::time::Duration;

use anyhow::{Context, Result};
use gale_model::format::Versioned;
use gale_rpc::credentials::{Credentials, Identity, Role, WORKER_DOMAIN};
use rcgen::ExtendedKeyUsagePurpose::{self, ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    NameConstraints, date_time_ymd,
};
use serde::{Deserialize, Serialize};

/// The subjects of the three kinds of signer. They are rebuilt from these to sign, so they can never change.
const GALE_ROOT: &str = "Gale cluster";
const ETCD_ROOT: &str = "Gale etcd";
const WORKER_ISSUER: &str = "Gale workers";

/// The two roots of a cluster. No running process needs them.
#[derive(Serialize, Deserialize)]
pub struct Authority {
    gale: Identity,
    etcd: Identity,
}

impl Versioned for Authority {
    const KIND: &'static str = "gale-authority";
    const VERSION: u32 = 1;
}

impl Authority {
    /// The authority of a new cluster. It does not expire, so renewed and older credentials accept each other.
    pub fn generate() -> Result<Self> {
        let root = |subject| {
            let key = KeyPair::generate()?;
            let certificate = signer(subject).self_signed(&key)?.pem();
            anyhow::Ok(Identity { authority: certificate.clone(), certificate, key: key.serialize_pem() })
        };
        Ok(Self { gale: root(GALE_ROOT)?, etcd: root(ETCD_ROOT)? })
    }

    /// Credentials with a new key.
    pub fn issue(&self, role: &Role, expires_unix_secs: u64) -> Result<Credentials> {
        let by_gale = |params| sign(params, (GALE_ROOT, &self.gale), expires_unix_secs);
        let identity = by_gale(bearer(&role.name(), vec![ClientAuth, ServerAuth])?)?;
        let mut credentials = Credentials { identity, expires_unix_secs, etcd: None, worker_issuer: None };
        if *role == Role::Daemon {
            let mut issuer = signer(WORKER_ISSUER);
            issuer.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            let permitted_subtrees = vec![GeneralSubtree::DnsName(WORKER_DOMAIN.to_owned())];
            issuer.name_constraints =
                Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
            credentials.worker_issuer = Some(by_gale(issuer)?);
            let client = bearer(&role.name(), vec![ClientAuth])?;
            credentials.etcd = Some(sign(client, (ETCD_ROOT, &self.etcd), expires_unix_secs)?);
        }
        Ok(credentials)
    }

    /// What the etcd member on this host shows to its clients and to the other members.
    pub fn issue_etcd_member(&self, host: &str, expires_unix_secs: u64) -> Result<Identity> {
        let member = bearer(host, vec![ClientAuth, ServerAuth])
            .with_context(|| format!("`{host}` is no host name"))?;
        sign(member, (ETCD_ROOT, &self.etcd), expires_unix_secs)
    }
}

/// Credentials for the workers of one topology, which last as long as the daemon's do.
pub fn issue_worker(daemon: &Credentials, topology_id: &str) -> Result<Credentials> {
    let (issuer, expires_unix_secs) = (daemon.worker_issuer.as_ref(), daemon.expires_unix_secs);
    let issuer = issuer.context("the credentials are not a daemon's")?;
    let worker = bearer(&Role::worker(topology_id).name(), vec![ClientAuth, ServerAuth])?;
    let mut identity = sign(worker, (WORKER_ISSUER, issuer), expires_unix_secs)?;
    identity.certificate += &issuer.certificate;
    Ok(Credentials { identity, expires_unix_secs, etcd: None, worker_issuer: None })
}

fn signer(subject: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn bearer(name: &str, uses: Vec<ExtendedKeyUsagePurpose>) -> Result<CertificateParams> {
    let mut params = CertificateParams::new([name.to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.extended_key_usages = uses;
    Ok(params)
}

/// A certificate's start is left in the distant past, so that no host's slow clock refuses it.
fn sign(
    mut params: CertificateParams,
    (subject, issuer): (&str, &Identity),
    expires_unix_secs: u64,
) -> Result<Identity> {
    params.not_after = date_time_ymd(1970, 1, 1) + Duration::from_secs(expires_unix_secs);
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let certificate =
        params.signed_by(&key, &Issuer::new(signer(subject), KeyPair::from_pem(&issuer.key)?))?.pem();
    Ok(Identity { authority: issuer.authority.clone(), certificate, key: key.serialize_pem() })
}

#[cfg(test)]
mod tests {
    use tokio_rustls::{TlsAcceptor, TlsConnector};

    use super::*;

    /// The role that the server sees, if a client that expects `expected` and the server accept each other.
    async fn handshake(client: &Identity, server: &Identity, expected: &Role) -> Option<Role> {
        let (near, far) = tokio::io::duplex(1 << 16);
        let connector = TlsConnector::from(std::sync::Arc::new(client.client_config().unwrap()));
        let acceptor = TlsAcceptor::from(std::sync::Arc::new(server.server_config().unwrap()));
        let (_client, accepted) =
            tokio::join!(connector.connect(expected.name().try_into().unwrap(), near), acceptor.accept(far));
        Role::of(accepted.ok()?.get_ref().1.peer_certificates()?)
    }

    #[tokio::test]
    async fn each_certificate_is_good_for_its_own_role_cluster_and_time_only() {
        let (authority, later) = (Authority::generate().unwrap(), crate::unix_ms() / 1000 + 3600);
        let daemon = authority.issue(&Role::Daemon, later).unwrap();
        let to_daemon = async |client: &Identity| handshake(client, &daemon.identity, &Role::Daemon).await;
        for role in [Role::Admin, Role::Reader, Role::Daemon] {
            assert_eq!(to_daemon(&authority.issue(&role, later).unwrap().identity).await, Some(role));
        }
        let [first, second] = ["a b-1-9", "a b-2-9"].map(|id| issue_worker(&daemon, id).unwrap().identity);
        let own = Role::worker("a b-1-9");
        assert_eq!(to_daemon(&first).await.as_ref(), Some(&own));
        assert_eq!(handshake(&first, &first, &own).await.as_ref(), Some(&own));
        assert_eq!(handshake(&first, &second, &own).await, None);
        assert_eq!(handshake(&daemon.identity, &first, &Role::Daemon).await, None);

        let issuer = daemon.worker_issuer.as_ref().unwrap();
        let mut overreaching =
            sign(bearer(&Role::Admin.name(), vec![ClientAuth]).unwrap(), (WORKER_ISSUER, issuer), later)
                .unwrap();
        overreaching.certificate += &issuer.certificate;
        let mut foreign = Authority::generate().unwrap().issue(&Role::Admin, later).unwrap().identity;
        foreign.authority.clone_from(&daemon.identity.authority);
        let expired = authority.issue(&Role::Admin, later - 7200).unwrap().identity;
        for refused in [overreaching, foreign, expired] {
            assert_eq!(to_daemon(&refused).await, None);
        }
    }
}
