"""OpenTofu with the unmodified Google provider."""

import os
import shutil
from pathlib import Path

from .harness import ROOT, run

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


def cycle(server, folder, name, check):
    """Applies, changes and destroys a configuration in `terraform/`. After each apply, a plan must be empty."""
    shutil.copy(ROOT / "tests/clients/terraform" / name / "main.tf", folder)
    tofu = Tofu(server, folder)
    for revision in [1, 2]:
        tofu("apply", "-auto-approve", revision)
        check(server, revision)
        tofu("plan", "-detailed-exitcode", revision)
    tofu("destroy", "-auto-approve", 2)
