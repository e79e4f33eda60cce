"""Every route that the server has, filled in for one project. The API's and storage's are read from their tables."""

import re

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from ..support.harness import ROOT

GENERATED = ROOT / "crates/api/src/generated"


def methods():
    """Each method's gRPC path, its request's type, and its routes as verbs and templates."""
    table = (GENERATED / "methods.rs").read_text()
    entries = re.findall(r'MethodInfo \{ path: "(.*?)", input: "(.*?)"(.*?)\] \}', table, re.DOTALL)
    assert len(entries) == table.count("MethodInfo {")
    return [(path, kind, re.findall(r'verb: "(\w+)", template: "(.*?)"', rest)) for path, kind, rest in entries]


def fields(template, project):
    """A value for each variable."""
    values = {"project_id": project, "region": "us-central1"}
    for name, pattern in re.findall(r"\{([\w.]+)=?(.*?)\}", template):
        pattern = re.sub(
            r"(regions|locations)/\*", r"\1/us-central1", pattern.replace("projects/*", f"projects/{project}")
        )
        values.setdefault(name, pattern.replace("*", "thing") or "thing")
    return {name: value for name, value in values.items() if f"{{{name}" in template}


def path(template, project):
    return re.sub(r"\{([\w.]+).*?\}", lambda found: fields(template, project)[found[1]], template)


def protobuf_types():
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((GENERATED / "descriptors.bin").read_bytes()).file:
        pool.Add(file)
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def protobuf(message_type, template, project):
    request = {}
    for name, value in fields(template, project).items():
        outer, _, inner = name.partition(".")
        request[outer] = {inner: value} if inner else value
    return json_format.ParseDict(request, message_type()).SerializeToString()


def storage(project, bucket, name):
    """Verbs, paths and bodies that would succeed for an editor, or be answered with a 404."""
    objects = f"/storage/v1/b/{bucket}/o"
    target = f"b/{bucket}/o/copy"
    routes = [
        ("GET", f"/storage/v1/b?project={project}", None),
        ("POST", f"/storage/v1/b?project={project}", {"name": "another"}),
        *[(verb, f"/storage/v1/b/{bucket}", {"labels": {"a": "b"}}) for verb in ["GET", "PATCH", "PUT", "DELETE"]],
        *[("GET", f"/storage/v1/b/{bucket}/{part}", None) for part in ["storageLayout", "o"]],
        *[
            ("GET", f"/storage/v1/b/{bucket}/{part}{end}", None)
            for part in ["anywhereCaches", "managedFolders"]
            for end in ["", "/a"]
        ],
        *[
            (verb, f"{start}{objects}/{name}?alt=media", None)
            for verb in ["GET", "HEAD"]
            for start in ["", "/download"]
        ],
        *[(verb, f"/{bucket}/{name}", None) for verb in ["GET", "HEAD"]],
        *[(verb, f"{objects}/{name}", {"metadata": {"a": "b"}}) for verb in ["GET", "PATCH", "PUT", "DELETE"]],
        ("POST", f"{objects}/whole/compose", {"sourceObjects": [{"name": name}]}),
        *[("POST", f"{objects}/{name}/{verb}/{target}", {}) for verb in ["copyTo", "rewriteTo"]],
        ("POST", f"{objects}/{name}/moveTo/o/moved", {}),
        *[
            (verb, f"/upload{objects}?name=new&uploadType={way}", {})
            for verb in ["POST", "PUT"]
            for way in ["media", "resumable"]
        ],
    ]
    # A route that is added to the table has to be added here.
    table = "".join((ROOT / "services/storage/src/api" / file).read_text() for file in ["mod.rs", "json/mod.rs"])
    words = set(re.findall(r'"(\w+)"', "".join(re.findall(r'\["b".*?\]\)', table))))
    assert len(words) > 6 and words <= {word for _, path, _ in routes for word in re.split("[/?]", path)}
    return routes
