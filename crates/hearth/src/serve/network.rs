//! The flags that say who can reach the server, and how.

use std::fs::{self, File};
use std::io::Read;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use hearth_execution::Advertised;
use hearth_gateway::{Identity, IdentityError, Keys, Transport};
use ipnet::IpNet;
use pem::{EncodeConfig, LineEnding};

use super::advertise::Address;
use crate::folders::Folders;
use crate::say;

pub const DEFAULT_LISTEN: &str = "127.0.0.1:7470";
const MAX_PEM_BYTES: u64 = 512 << 10;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Network")]
pub struct Options {
    /// The address of the one port, which carries REST, gRPC, storage and the console
    #[arg(long, default_value = DEFAULT_LISTEN, value_name = "ADDR", value_parser = socket_address)]
    listen: SocketAddr,
    /// The address at which pods and kubelets reach Hearth, such as https://hearth.example:7470
    #[arg(long, value_name = "URL", value_parser = Address::parse)]
    advertise: Option<Address>,
    /// The server's certificate and its chain, in PEM [default: one from Hearth's authority, for an https --advertise]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The private authority behind --tls-cert, in PEM, for pods to trust
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,
    /// Answer plain HTTP from other hosts too, with tokens and data in the clear
    #[arg(long)]
    allow_plaintext: bool,
    /// The addresses of a load balancer or a reverse proxy on another host, such as 10.0.0.0/24; may be repeated
    #[arg(long, value_name = "CIDR", value_parser = address_range)]
    trusted_proxy: Vec<IpNet>,
    /// A second name of this host, at which browsers on other hosts reach the console and nothing else
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    console_host: Option<String>,
}

pub struct Network {
    pub listen: SocketAddr,
    pub transport: Transport,
    pub console_host: Option<String>,
    advertise: Option<Address>,
    /// In PEM.
    authority: Option<String>,
    /// Where that is, if it is Hearth's own.
    authority_file: Option<PathBuf>,
}

fn socket_address(text: &str) -> Result<SocketAddr> {
    text.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).context("the name has no address")
}

fn address_range(text: &str) -> Result<IpNet> {
    let range = text.parse().ok().or(text.parse::<IpAddr>().ok().map(IpNet::from));
    range.context("it must be an address, or a range such as 10.0.0.0/24")
}

fn host_name(text: &str) -> Result<String> {
    let host = Address::parse(&format!("http://{text}")).map(|address| address.host);
    let host = host.ok().filter(|host| host.eq_ignore_ascii_case(text) && host.parse::<IpAddr>().is_err());
    host.context("it must be a host name alone, such as console.hearth.example")
}

impl Options {
    pub fn resolve(self, folders: &Folders) -> Result<Network> {
        self.refuse_plaintext()?;
        let others = self.advertise.iter().map(|address| address.host.as_str()).chain(["localhost"]);
        ensure!(
            others.into_iter().all(|host| Some(host) != self.console_host.as_deref()),
            "--console-host needs a name of its own, since jobs' web pages are served at the server's other names"
        );
        let mut network = Network::plain(self.listen);
        network.transport.allow_plaintext = self.allow_plaintext;
        network.transport.proxies.clone_from(&self.trusted_proxy);
        if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
            let identity = users_identity(certificate, key)?;
            if let Some(host) = self.https_host() {
                let file = certificate.display();
                ensure!(identity.covers(host), "--tls-cert {file}: it is not for {host}, which --advertise names");
            }
            if let Some(host) = &self.console_host {
                let file = certificate.display();
                ensure!(identity.covers(host), "--tls-cert {file}: it is not for {host}, which --console-host names");
            }
            network.authority = self.tls_ca.as_deref().map(|file| users_authority(file, &identity)).transpose()?;
            network.transport.identity = Some(identity);
        } else if let Some(host) = self.https_host() {
            let keys = Keys(folders.private_folder("tls")?);
            let (identity, file) = keys
                .certify_hosts(&Vec::from_iter([host].into_iter().chain(self.console_host.as_deref())))
                .with_context(|| format!("could not make a certificate for --advertise in {}", keys.0.display()))?;
            network.transport.identity = Some(identity);
            network.authority = Some(fs::read_to_string(&file)?);
            network.authority_file = Some(file);
        }
        Ok(Network { advertise: self.advertise, console_host: self.console_host, ..network })
    }

    fn https_host(&self) -> Option<&str> {
        self.advertise.as_ref().filter(|address| address.is_https()).map(|address| address.host.as_str())
    }

    fn refuse_plaintext(&self) -> Result<()> {
        if self.allow_plaintext {
            return Ok(());
        }
        ensure!(
            self.advertise.as_ref().is_none_or(|address| address.is_https() || address.is_loopback()),
            "an http:// --advertise would send tokens over the network in the clear; use https://, or add \
             --allow-plaintext"
        );
        ensure!(
            self.listen.ip().is_loopback() || self.tls_cert.is_some() || self.https_host().is_some(),
            "--listen {} is open to other hosts, and there is no TLS; add --advertise https://HOST:PORT for a \
             certificate from Hearth, --tls-cert and --tls-key for your own, or --allow-plaintext",
            self.listen
        );
        Ok(())
    }
}

impl Network {
    /// Plain HTTP, for this host alone.
    pub fn plain(listen: SocketAddr) -> Self {
        Self {
            listen,
            transport: Transport::default(),
            console_host: None,
            advertise: None,
            authority: None,
            authority_file: None,
        }
    }

    pub fn is_advertised(&self) -> bool {
        self.advertise.is_some()
    }

    pub fn advertised(&self, port: u16) -> Option<Advertised> {
        self.advertise.as_ref().map(|address| Advertised {
            url: address.url(port),
            host: address.host.clone(),
            bind: self.listen.ip(),
            authority: self.authority.clone().filter(|_| address.is_https()),
        })
    }

    pub fn describe(&self, port: u16) {
        if let Some(address) = &self.advertise {
            say(format_args!("Pods and kubelets are told to reach it at {}", address.url(port)));
            if self.listen.ip().is_loopback() && !address.is_loopback() {
                say("It listens on loopback alone, so forward that address to it, or choose another with --listen.");
            }
        }
        if let Some(file) = &self.authority_file {
            say(format_args!("Its certificate is from Hearth's own authority, which is in {}", file.display()));
        }
        if self.transport.allow_plaintext {
            say("Other hosts may use plain HTTP, which carries tokens and data in the clear.");
        }
    }
}

fn users_identity(certificate: &Path, key: &Path) -> Result<Identity> {
    Identity::from_pem(&read("--tls-cert", certificate)?, &read("--tls-key", key)?).map_err(|fault| match fault {
        IdentityError::Certificate => anyhow!("--tls-cert {}: {fault}", certificate.display()),
        IdentityError::Key => anyhow!("--tls-key {}: {fault}", key.display()),
        IdentityError::Mismatch => anyhow!("--tls-key {}: {fault} in --tls-cert", key.display()),
    })
}

/// The file's certificates alone: every pod gets them, and the file may hold a key too.
fn users_authority(file: &Path, identity: &Identity) -> Result<String> {
    let mut blocks = pem::parse_many(read("--tls-ca", file)?).unwrap_or_default();
    blocks.retain(|block| block.tag() == "CERTIFICATE");
    ensure!(!blocks.is_empty(), "--tls-ca {}: {}", file.display(), IdentityError::Certificate);
    ensure!(
        !identity.is_foreign_to(blocks.iter().map(pem::Pem::contents)),
        "--tls-ca {}: it did not sign --tls-cert, or that file lacks an intermediate certificate",
        file.display()
    );
    Ok(pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF)))
}

fn read(flag: &str, path: &Path) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let outcome = File::open(path).and_then(|file| file.take(MAX_PEM_BYTES + 1).read_to_end(&mut content));
    let size = outcome.with_context(|| format!("{flag} {}", path.display()))?;
    ensure!(size as u64 <= MAX_PEM_BYTES, "{flag} {}: it is larger than {} KiB", path.display(), MAX_PEM_BYTES >> 10);
    Ok(content)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        network: super::Options,
    }

    #[test]
    fn other_hosts_need_tls_or_the_flag() {
        for (flags, is_accepted) in [
            ("--listen [::1]:1 --advertise http://localhost:1", true),
            ("--listen 0.0.0.0:1", false),
            ("--listen 192.0.2.1:1 --advertise http://localhost:1", false),
            ("--listen 0.0.0.0:1 --allow-plaintext", true),
            ("--listen 0.0.0.0:1 --advertise https://hearth.example", true),
            ("--listen 0.0.0.0:1 --tls-cert a --tls-key b", true),
            ("--advertise http://hearth.example --tls-cert a --tls-key b", false),
            ("--advertise http://hearth.example --allow-plaintext", true),
        ] {
            let options = Flags::parse_from(["serve"].into_iter().chain(flags.split(' '))).network;
            assert_eq!(options.refuse_plaintext().is_ok(), is_accepted, "{flags}");
        }
    }
}
