"""The reference pages that are generated from the binary. With UPDATE_DOCS set, these tests rewrite them."""

import os
import re
from collections import defaultdict

import grpc

from ..security import routes
from ..support.harness import HEARTH, ROOT, run

UPDATE = "UPDATE_DOCS=1 cargo xtask test -- tests/manual/test_reference.py"
GENERATED = f"<!-- The rest is generated: {UPDATE} -->\n"


def check_page(name, sections):
    page = ROOT / "docs/reference" / name
    written = page.read_text()
    current = written[: written.index(GENERATED)] + GENERATED + "".join(sections)
    if "UPDATE_DOCS" in os.environ:
        page.write_text(current)
    assert page.read_text() == current, f"{name} is out of date. Run: {UPDATE}"


def help_sections(*words):
    # The help shows the values of the variables that are set, so none is.
    text = run([HEARTH, *words, "--help"], {}).stdout
    lines = "\n".join(line.rstrip() for line in text.splitlines())
    yield f"\n## `{' '.join(['hearth', *words])}`\n\n```text\n{lines}\n```\n"
    listing = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for command in re.findall(r"^  (\S+)", listing, re.MULTILINE):
        if command != "help":
            yield from help_sections(*words, command)


def test_the_command_line_page_is_current():
    sections = list(help_sections())
    assert any("`hearth tokens create`" in section for section in sections)
    check_page("cli.md", sections)


def is_served(channel, path, token):
    """An empty request names nothing, so it changes nothing."""
    try:
        channel.unary_unary(path)(b"", metadata=[("authorization", f"Bearer {token}")])
    except grpc.RpcError as error:
        assert error.code() not in [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNAUTHENTICATED], error
        return error.code() != grpc.StatusCode.UNIMPLEMENTED
    return True


def readable(template):
    """`{name=projects/*}` becomes `projects/*`, and `{region}` becomes `*`."""
    return re.sub(r"\{[\w.]+(?:=(.*?))?\}", lambda variable: variable[1] or "*", template)


def test_the_methods_page_is_current(server):
    rows = defaultdict(list)
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        for path, _, bindings in routes.methods():
            _, service, method = path.split("/")
            served = "Yes" if is_served(channel, path, server.token) else "**No**"
            rest = "<br>".join(f"`{verb} {readable(template)}`" for verb, template in bindings)
            rows[service].append(f"| `{method}` | {served} | {rest} |\n")
    head = "| Method | Served | REST routes |\n|---|---|---|\n"
    check_page("methods.md", [f"\n## `{service}`\n\n{head}{''.join(rows[service])}" for service in sorted(rows)])
