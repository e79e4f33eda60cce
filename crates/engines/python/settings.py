"""Hands what actions wrote under /etc to the server, which gives it to the cluster's daemons and jobs."""

import argparse
import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from cluster import FOLDER, ROOT, Failure

MAX_BYTES = 1 << 20
SITE_FILES = {"core": "etc/hadoop/conf/core-site.xml", "hive": "etc/hive/conf/hive-site.xml"}


def read(path: Path) -> str:
    if not path.is_file():
        return ""
    if path.stat().st_size > MAX_BYTES:
        raise Failure(f"{path.name} is larger than 1 MiB")
    return path.read_text(errors="replace")


def read_site(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read(path) or "<configuration/>")
    except ElementTree.ParseError as error:
        raise Failure(f"{path.name} is not valid XML: {error}") from None


def variables_after(script: Path | str) -> dict[str, str]:
    command = ["bash", "-c", 'set -a; . "$0" >&2; env -0', str(script)]
    entries = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout.decode(errors="replace").split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def publish() -> None:
    before, after = variables_after(os.devnull), variables_after(ROOT / "etc/spark/conf/spark-env.sh")
    properties = {f"spark-env:{name}": value for name, value in after.items() if before.get(name) != value}
    for prefix, path in SITE_FILES.items():
        for entry in read_site(ROOT / path).findall("property"):
            properties[f"{prefix}:{entry.findtext('name', '').strip()}"] = entry.findtext("value", "")
    defaults = read(ROOT / "etc/spark/conf/spark-defaults.conf")
    draft = FOLDER / "settings.draft"
    draft.write_text(json.dumps({"sparkDefaults": defaults, "properties": properties}))
    draft.replace(FOLDER / "settings.json")


def bdconfig(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("bdconfig")
    parser.add_argument("command", choices=["set_property", "get_property_value", "remove_property"])
    parser.add_argument("--configuration_file", type=Path, required=True)
    parser.add_argument("--name", required=True)
    parser.add_argument("--value", default="")
    parser.add_argument("--clobber", action="store_true")
    parser.add_argument("--create_if_absent", action="store_true")
    options = parser.parse_args(arguments)
    site = read_site(options.configuration_file)
    present = [entry for entry in site.findall("property") if entry.findtext("name") == options.name]
    if options.command == "get_property_value":
        print(present[-1].findtext("value") if present else None)
        return 0
    if options.command == "set_property" and present and not options.clobber:
        return 0
    for entry in present:
        site.remove(entry)
    if options.command == "set_property":
        entry = ElementTree.SubElement(site, "property")
        ElementTree.SubElement(entry, "name").text = options.name
        ElementTree.SubElement(entry, "value").text = options.value
    ElementTree.indent(site)
    options.configuration_file.write_text(ElementTree.tostring(site, encoding="unicode") + "\n")
    return 0
