"""The parts of `gsutil` and `gcloud storage` that scripts fetch files with, on Hearth's buckets."""

import json
import os
import re
import shutil
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode

from cluster import Failure

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
RECURSIVE = {"-r", "-R", "--recursive"}
WITHOUT_EFFECT = {"-m", "-q", "--quiet"}
WILDCARDS = {"**": ".*", "*": "[^/]*", "?": "[^/]"}


def split(uri: str) -> tuple[str, str]:
    bucket, _, name = uri.removeprefix("gs://").partition("/")
    return quote(bucket, safe=""), name


def call(uri: str, path: str, upload: Path | None = None) -> IO[bytes]:
    if "HEARTH_CREDENTIALS" not in os.environ:
        raise Failure(
            f"{uri} can be reached only with the variables of a job or an action, and this process lacks them"
        )
    credentials = json.loads(Path(os.environ["HEARTH_CREDENTIALS"]).read_text())
    request = urllib.request.Request(credentials["token_url"].removesuffix("/token") + path)
    request.add_header("Authorization", f"Bearer {credentials['refresh_token']}")
    if upload:
        request.data = upload.open("rb")
        request.add_header("Content-Length", str(upload.stat().st_size))
        request.add_header("Content-Type", "application/octet-stream")
    try:
        response: IO[bytes] = DIRECT.open(request)
    except HTTPError as error:
        if error.code in (403, 404):
            raise missing(uri) from None
        raise Failure(f"{uri}: {error} {error.read(1000).decode(errors='replace')}") from None
    return response


def missing(uri: str) -> Failure:
    return Failure(
        f"{uri} was not found in this project's buckets. Hearth does not read Google's storage, even public buckets: "
        "copy the file into Hearth's storage."
    )


def read(uri: str) -> IO[bytes]:
    bucket, name = split(uri)
    if not name:
        raise missing(uri)
    return call(uri, f"/storage/v1/b/{bucket}/o/{quote(name, safe='')}?alt=media")


def names_from(uri: str, prefix: str) -> Iterator[str]:
    query = {"prefix": prefix}
    while True:
        page: Any = json.load(call(uri, f"/storage/v1/b/{split(uri)[0]}/o?{urlencode(query)}"))
        yield from (item["name"] for item in page.get("items", []))
        if not page.get("nextPageToken"):
            return
        query["pageToken"] = page["nextPageToken"]


def matches(uri: str, recursive: bool) -> list[tuple[str, str]]:
    """Each object that `uri` names, with its path from the last part that was matched."""
    bucket, pattern = split(uri.rstrip("/"))
    parts = re.split(r"(\*\*|\*|\?)", pattern)
    expression = "".join(WILDCARDS.get(part, re.escape(part)) for part in parts)
    below = "(?:/|^).+" if recursive else "(?!)"
    found = []
    for name in names_from(uri, parts[0]):
        if (match := re.fullmatch(f"({expression})(?:{below})?", name)) and not name.endswith("/"):
            path = name[match[1].rfind("/") + 1 :] if pattern else f"{bucket}/{name}"
            found.append((f"gs://{bucket}/{name}", path))
    if not found:
        raise missing(uri)
    return found


def download(sources: list[str], target: str, recursive: bool) -> None:
    found = [match for source in sources for match in matches(source, recursive)]
    into_folder = target.endswith("/") or os.path.isdir(target)
    if not into_folder and len(found) > 1 and not (recursive and len(sources) == 1):
        raise Failure(f"{target} must be a folder, since several objects are copied")
    for uri, path in found:
        parts = path.split("/")
        if ".." in parts:
            raise Failure(f"{uri} would be copied outside {target}")
        file = Path(target, *(parts if into_folder else parts[1:]))
        file.parent.mkdir(parents=True, exist_ok=True)
        # What is there may be a link to a read-only file of the engine or the host.
        if file.is_symlink() and file.is_file() and not os.access(file, os.W_OK):
            file.unlink()
        with read(uri) as content, file.open("wb") as copy:
            shutil.copyfileobj(content, copy)


def upload(sources: list[str], target: str) -> None:
    bucket, name = split(target)
    into_folder = len(sources) > 1 or not name or name.endswith("/")
    for source in map(Path, sources):
        query = urlencode({"uploadType": "media", "name": os.path.join(name, source.name) if into_folder else name})
        call(target, f"/upload/storage/v1/b/{bucket}/o?{query}", source).close()


def gsutil(arguments: list[str]) -> int:
    recursive = bool(RECURSIVE & set(arguments))
    words = [word for word in arguments if word not in RECURSIVE | WITHOUT_EFFECT]
    if option := next((word for word in words if word.startswith("-") and word != "-"), None):
        raise Failure(f"Hearth's gsutil and gcloud storage have no option {option}")
    remote = [word.startswith("gs://") for word in words[1:]]
    match words:
        case ["cat", *sources] | ["cp", *sources, "-"] if sources and all(remote[: len(sources)]):
            for uri, _ in (match for source in sources for match in matches(source, False)):
                shutil.copyfileobj(read(uri), sys.stdout.buffer)
        case ["cp", *sources, target] if sources and all(remote[:-1]) and not remote[-1]:
            download(sources, target, recursive)
        case ["cp", *sources, target] if sources and not any(remote[:-1]) and remote[-1]:
            upload(sources, target)
        case _:
            asked = " ".join(words)
            raise Failure(
                f"Hearth's gsutil and gcloud storage have only cat, and cp to or from local files: not `{asked}`"
            )
    return 0


def gcloud(arguments: list[str]) -> int:
    words = [word for word in arguments if word not in WITHOUT_EFFECT]
    if words[:1] != ["storage"]:
        raise Failure(
            f"on a Hearth cluster, gcloud has only `storage cp` and `storage cat`: not `{' '.join(words[:2])}`"
        )
    return gsutil(words[1:])


def bq(arguments: list[str]) -> int:
    raise Failure("Hearth has no BigQuery, so a cluster has no bq")
