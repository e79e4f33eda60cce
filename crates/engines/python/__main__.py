"""Runs a step of a cluster's initialization, or one of the commands that such steps expect to find."""

import sys
from collections.abc import Callable
from functools import partial

import metadata
import packages
import settings
import steps
import storage
from cluster import Failure

COMMANDS: dict[str, Callable[[list[str]], int]] = {
    "bdconfig": settings.bdconfig,
    "bq": storage.bq,
    "conda": packages.conda,
    "curl": partial(metadata.fetch_with, "curl"),
    "gcloud": storage.gcloud,
    "get_metadata_value": metadata.print_value,
    "gsutil": storage.gsutil,
    "hostname": metadata.print_host_name,
    "initialize": steps.run,
    "mamba": packages.conda,
    "wget": partial(metadata.fetch_with, "wget"),
}

try:
    sys.exit(COMMANDS[sys.argv[1]](sys.argv[2:]))
except (Failure, OSError) as error:
    sys.exit(f"Error: {error}")
