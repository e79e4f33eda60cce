"""Debian's Chromium, headless, with no way out of loopback."""

import contextlib
import fcntl
import os
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from .harness import OUTSIDE, run
from .node import CACHE

PACKAGES = ["chromium", "chromium-common", "fonts-dejavu-core"]


def unpacked_chromium():
    """The folder that has the packages, and the libraries that this machine lacks. Nothing is installed."""
    folder = CACHE / "chromium"
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with open(CACHE / "locks" / folder.name, "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                for partial in ["lists/partial", "archives/partial"]:
                    Path(scratch, partial).mkdir(parents=True)
                settings = [f"Dir::State::lists={scratch}/lists", f"Dir::Cache={scratch}", "APT::Sandbox::User=root"]
                apt = ["apt-get", "--yes", *(f"-o{setting}" for setting in [*settings, "Debug::NoLocking=true"])]
                run([*apt, "update"], OUTSIDE)
                run([*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *PACKAGES], OUTSIDE)
                for package in Path(scratch).glob("archives/*.deb"):
                    run(["dpkg", "-x", package, f"{scratch}/root"], OUTSIDE)
                Path(scratch, "root").rename(folder)
    return folder


@contextlib.contextmanager
def chromium(home):
    root = unpacked_chromium()
    fonts = home / "fonts.conf"
    fonts.write_text(f"<fontconfig><dir>{root}/usr/share/fonts</dir><cachedir>{home}</cachedir></fontconfig>")
    libraries = {str(library.parent) for library in root.rglob("lib*.so*")}
    env = {"HOME": str(home), "FONTCONFIG_FILE": str(fonts), "LD_LIBRARY_PATH": os.pathsep.join(sorted(libraries))}
    # Chromium itself leaves loopback out of a proxy's reach.
    flags = ["--proxy-server=http://127.0.0.1:1", "--disable-gpu", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=root / "usr/lib/chromium/chromium", args=flags, env=env)


@contextlib.contextmanager
def tab(browser, token):
    """A page that answers the password prompt, and on which no request may fail and no script may throw."""
    with browser.new_context(http_credentials={"username": "me", "password": token}) as context:
        context.set_default_timeout(180_000)
        page, problems = context.new_page(), []

        def check(response):
            if response.status >= 400 and not response.url.endswith("/favicon.ico"):
                problems.append((response.status, response.url))

        def failed(request):
            # A click on a link abandons what the last page was still loading.
            if request.failure != "net::ERR_ABORTED":
                problems.append((request.failure, request.url))

        page.on("response", check)
        page.on("requestfailed", failed)
        page.on("pageerror", lambda error: problems.append((error.message, page.url)))
        yield page
        assert not problems
