"""OpenTofu with the unmodified Google provider."""

import os
from pathlib import Path

from .harness import run

PROVIDER = next(Path(os.environ["TEST_TERRAFORM_PLUGINS"]).rglob("terraform-provider-google*")).parent


class Tofu:
    def __init__(self, server, folder):
        self.folder = folder
        # The installed provider is used where it is, so nothing is asked of a registry.
        overrides = f'provider_installation {{\n  dev_overrides {{\n    "hashicorp/google" = "{PROVIDER}"\n  }}\n}}\n'
        (folder / "tofurc").write_text(overrides)
        self.env = {**server.env, "TF_CLI_CONFIG_FILE": str(folder / "tofurc"), "TF_VAR_poll_interval": "200ms"}

    def __call__(self, command, flag, revision):
        run(["tofu", command, flag, "-no-color", "-input=false", f"-var=rev={revision}"], self.env, cwd=self.folder)
