"""A server with an object store's variables, and uploads to it."""

import requests
from google.cloud import storage
from google.oauth2.credentials import Credentials

from ..support.harness import Server


class ServerWith(Server):
    def __init__(self, folder, variables, *flags):
        self.variables = variables
        super().__init__(folder, *flags)

    def start(self, listen):
        self.own_env |= self.variables
        super().start(listen)

    def bucket(self, name):
        options = {"api_endpoint": self.endpoint}
        return storage.Client("local", Credentials(self.token), client_options=options).bucket(name)

    def post(self, bucket, name, content):
        url = f"{self.endpoint}/upload/storage/v1/b/{bucket}/o?name={name}"
        return requests.post(url, content, headers={"Authorization": f"Bearer {self.token}"}, timeout=300)


def chunk(url, span, content=b""):
    return requests.put(url, content, headers={"Content-Range": f"bytes {span}"}, allow_redirects=False, timeout=300)
