//! A way to the API server that can be cut.

use hearth_pods::Target;
use kube::Config;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::cluster::Cluster;

pub struct Relay(watch::Sender<bool>);

impl Relay {
    /// Also gives the cluster as it is reached through the relay. The tests' own client still goes straight to it.
    pub async fn to(cluster: &Cluster) -> (Self, Cluster) {
        let server = Config::try_from(cluster.kubeconfig.clone()).unwrap().cluster_url;
        let (host, port) = (server.host().unwrap().to_owned(), server.port_u16().unwrap_or(443));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut kubeconfig = cluster.kubeconfig.clone();
        for entry in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
            entry.server = Some(format!("https://{}", listener.local_addr().unwrap()));
            entry.tls_server_name.get_or_insert(host.clone());
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        serde_json::to_writer(&file, &kubeconfig).unwrap();
        let mut relayed = cluster.clone();
        relayed.target = Target::from_kubeconfig(file.path()).await.unwrap();

        let (sender, is_cut) = watch::channel(false);
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let (mut is_cut, host) = (is_cut.clone(), host.clone());
                tokio::spawn(async move {
                    let mut far = TcpStream::connect((host, port)).await.unwrap();
                    tokio::select! {
                        biased;
                        _ = is_cut.wait_for(|is_cut| *is_cut) => {}
                        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                    }
                });
            }
        });
        (Self(sender), relayed)
    }

    pub fn set_cut(&self, is_cut: bool) {
        self.0.send_replace(is_cut);
    }
}
