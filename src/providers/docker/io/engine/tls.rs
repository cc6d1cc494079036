//! TLS to an engine, from a folder with Docker's `ca.pem`, `cert.pem` and `key.pem`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::ResolvesClientCert;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, SignatureScheme};

use super::failure::Failure;
use crate::providers::http::tls;

/// Trusts the system's authorities and those in `ca.pem`.
pub fn config(folder: &Path) -> Result<ClientConfig, Failure> {
    let system = rustls_native_certs::load_native_certs();
    if !system.errors.is_empty() {
        return Err(Failure::SystemCertificates);
    }
    let path = folder.join("ca.pem");
    let pem = std::fs::read(&path)
        .map_err(|error| Failure::UnreadableCertificate(path.clone(), error.into()))?;
    let authorities: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();

    let authorities = authorities.map_err(|_| Failure::InvalidCertificate(path))?;
    let certificate = ClientCertificate {
        folder: folder.into(),
    };
    Ok(tls::trusting([system.certs, authorities].concat())
        .with_client_cert_resolver(Arc::new(certificate)))
}

/// Read at each handshake, so that a long `watch` picks up a renewed certificate.
#[derive(Debug)]
struct ClientCertificate {
    folder: PathBuf,
}

impl ResolvesClientCert for ClientCertificate {
    /// Without a usable certificate lapse offers none, and the engine decides whether it needs one.
    #[expect(
        clippy::disallowed_methods,
        reason = "with no certificate, the engine refuses the connection"
    )]
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_file_iter(self.folder.join("cert.pem"))
            .ok()?
            .collect();
        let key = PrivateKeyDer::from_pem_file(self.folder.join("key.pem")).ok()?;
        let key = rustls::crypto::ring::sign::any_supported_type(&key).ok()?;
        Some(Arc::new(CertifiedKey::new(chain.ok()?, key)))
    }

    fn has_certs(&self) -> bool {
        true
    }
}
