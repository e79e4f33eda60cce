"""Kubeconfigs for the tests' API servers."""

import json


def write_kubeconfig(folder, server, authority=None, user=None):
    """Returns the file. `user` has the credentials, under kubeconfig's names for them."""
    cluster = {"server": server} | ({"certificate-authority": str(authority)} if authority else {})
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user or {}}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "current-context": "only",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    return folder / "kubeconfig"
