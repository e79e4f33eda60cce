//! A control plane's keys and certificates, as files in its `pki` folder.

use std::error::Error;
use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use hearth_api::multicloud::Jwk;
use hearth_model::azure::ControlPlane;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_RSA_SHA256, PublicKeyData,
};
use sha2::{Digest, Sha256};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Writes those that last as long as the cluster, unless they came with its data, and returns its authority in PEM.
pub(crate) fn create(folder: &Path) -> Outcome<String> {
    let folder = &folder.join("pki");
    // It is written last.
    if fs::metadata(folder.join("encryption.json")).is_ok_and(|file| file.len() > 0) {
        return Ok(fs::read_to_string(folder.join("ca.crt"))?);
    }
    fs::create_dir_all(folder)?;
    let (authority, certificate) = authority(folder, "ca")?;
    issue(folder, "controller-manager", &authority, subject("system:kube-controller-manager", None, Vec::new())?)?;
    issue(folder, "scheduler", &authority, subject("system:kube-scheduler", None, Vec::new())?)?;
    issue(folder, "hearth", &authority, subject("hearth", Some("system:masters"), Vec::new())?)?;
    issue(
        folder,
        "etcd",
        &self::authority(folder, "etcd-ca")?.0,
        subject("etcd", None, vec!["127.0.0.1".to_owned()])?,
    )?;

    write(folder, "service-account.key", &KeyPair::generate_for(&PKCS_RSA_SHA256)?.serialize_pem())?;
    let key = BASE64_STANDARD.encode(Sha256::digest(hearth_kernel::new_secret()));
    write(folder, "encryption.json", &hearth_engines::kubernetes::encryption_config(&key))?;
    fs::File::open(folder)?.sync_all()?;
    Ok(certificate)
}

/// Writes what an API server that is about to start needs: a certificate for the names that it has now, and the means to
/// call kubelets.
pub(crate) fn certify_api_server(folder: &Path, cluster: &ControlPlane) -> Outcome<()> {
    let folder = &folder.join("pki");
    let names =
        "127.0.0.1 localhost kubernetes kubernetes.default kubernetes.default.svc kubernetes.default.svc.cluster.local";
    let mut names: Vec<String> = names.split(' ').map(str::to_owned).collect();
    let exposure = cluster.private.exposure.as_ref();
    names.extend(exposure.map(|exposure| exposure.host.clone()));
    let addresses = [cluster.service_address(), exposure.and_then(|exposure| exposure.address)];
    names.extend(addresses.iter().flatten().map(ToString::to_string));
    names.sort();
    names.dedup();

    let key = KeyPair::from_pem(&fs::read_to_string(folder.join("ca.key"))?)?;
    let issuer = Issuer::new(authority_subject("ca")?, key);
    issue(folder, "apiserver", &issuer, subject("kube-apiserver", None, names)?)?;
    issue(folder, "kubelet-client", &issuer, subject("kube-apiserver", Some("system:masters"), Vec::new())?)?;
    // The key is written last, so one that is there has its certificate.
    if !fs::metadata(folder.join("kubelet-ca.key")).is_ok_and(|key| key.len() > 0) {
        authority(folder, "kubelet-ca")?;
    }
    Ok(())
}

/// The public key that the cluster's service-account tokens are checked with.
pub(crate) fn signing_key(folder: &Path) -> Outcome<Jwk> {
    let key = KeyPair::from_pem(&fs::read_to_string(folder.join("pki/service-account.key"))?)?;
    let pair = aws_lc_rs::rsa::KeyPair::from_pkcs8(key.serialized_der())?;
    let public = aws_lc_rs::rsa::PublicKeyComponents::<Vec<u8>>::from(aws_lc_rs::signature::KeyPair::public_key(&pair));
    Ok(Jwk {
        kty: "RSA".to_owned(),
        alg: "RS256".to_owned(),
        r#use: "sig".to_owned(),
        // As Kubernetes derives it.
        kid: BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(key.subject_public_key_info())),
        n: BASE64_URL_SAFE_NO_PAD.encode(public.n),
        e: BASE64_URL_SAFE_NO_PAD.encode(public.e),
        ..Jwk::default()
    })
}

/// For an Azure client. Its key is dropped, since nothing is ever signed with it.
pub(crate) fn client_certificate(name: &str) -> Outcome<String> {
    let key = KeyPair::generate_for(&PKCS_RSA_SHA256)?;
    Ok(subject(name.rsplit('/').next().unwrap_or(name), None, Vec::new())?.self_signed(&key)?.pem())
}

fn subject(name: &str, group: Option<&str>, addresses: Vec<String>) -> Outcome<CertificateParams> {
    let is_server = !addresses.is_empty();
    let mut params = CertificateParams::new(addresses)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    group.into_iter().for_each(|group| params.distinguished_name.push(DnType::OrganizationName, group));
    params.extended_key_usages = if is_server { vec![ServerAuth, ClientAuth] } else { vec![ClientAuth] };
    Ok(params)
}

fn authority_subject(name: &str) -> Outcome<CertificateParams> {
    let mut params = subject(name, None, Vec::new())?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    (params.key_usages, params.extended_key_usages) = (vec![KeyUsagePurpose::KeyCertSign], Vec::new());
    Ok(params)
}

fn authority(folder: &Path, name: &str) -> Outcome<(Issuer<'static, KeyPair>, String)> {
    let params = authority_subject(name)?;
    let key = KeyPair::generate()?;
    let certificate = params.self_signed(&key)?.pem();
    write_pair(folder, name, &certificate, &key)?;
    Ok((Issuer::new(params, key), certificate))
}

fn issue(folder: &Path, name: &str, authority: &Issuer<KeyPair>, mut params: CertificateParams) -> Outcome<()> {
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    write_pair(folder, name, &params.signed_by(&key, authority)?.pem(), &key)
}

fn write_pair(folder: &Path, name: &str, certificate: &str, key: &KeyPair) -> Outcome<()> {
    write(folder, &format!("{name}.crt"), certificate)?;
    write(folder, &format!("{name}.key"), &key.serialize_pem())
}

/// Synced, because the Secrets in etcd cannot be read without these.
fn write(folder: &Path, name: &str, text: &str) -> Outcome<()> {
    let mut file = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(folder.join(name))?;
    file.write_all(text.as_bytes())?;
    Ok(file.sync_all()?)
}
