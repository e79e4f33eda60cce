"""Leaves one object under argv[1]/runs for each start. With argv[2], it waits for that object before it ends."""

import sys
import time
import uuid

from google.cloud import storage
from google.cloud.storage.retry import DEFAULT_RETRY

client = storage.Client()
storage.Blob.from_string(f"{sys.argv[1]}/runs/{uuid.uuid4()}", client).upload_from_string("", retry=DEFAULT_RETRY)
print("at the gate", flush=True)
while sys.argv[2:] and not storage.Blob.from_string(sys.argv[2], client).exists():
    time.sleep(0.2)
print("through the gate")
