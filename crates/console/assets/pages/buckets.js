import { objectPath, onObject, read, request, stillSame, storage } from "../api.js";
import { detail } from "../detail.js";
import { attempt, remove } from "../dialog.js";
import { h } from "../dom.js";
import { size, time } from "../format.js";
import { list } from "../list.js";
import { download, empty, facts, labels, pairs, section } from "../parts.js";

/** @typedef {import("../api.js").Json} Json */
/** @typedef {import("../view.js").View} View */

export const title = "Buckets";
const PREVIEW = 64_000;
/** A download passes through the browser's memory. */
const LARGEST_DOWNLOAD = 1e9;

/** @param {View} view */
export function all(view) {
  return list(view, {
    async source(pageToken, maxResults) {
      const page = await storage("b", { project: view.project, pageToken, maxResults });
      return { items: page.items ?? [], next: page.nextPageToken };
    },
    columns: {
      Bucket: (bucket) => view.link("buckets", bucket.name),
      Location: (bucket) => bucket.location,
      Created: (bucket) => time(bucket.timeCreated),
      Labels: (bucket) => labels(bucket.labels),
    },
    whenEmpty: () => empty("No buckets", "Jobs read and write them as gs://NAME.",
      `eval "$(hearth env)"\ngcloud storage buckets create gs://my-bucket`),
  });
}

/** Links to the bucket and to each folder on the way to a name. @param {View} view @param {string} bucket @param {string} name */
function trail(view, bucket, name) {
  const folders = name.match(/[^/]*\//g) ?? [];
  const links = folders.map((folder, index) => h("a", { href: view.href("buckets", bucket, folders.slice(0, index + 1).join("")) }, folder));
  return h("nav", { class: "trail", "aria-label": "Folders" }, h("a", { href: view.href("buckets", bucket) }, `gs://${bucket}/`), links);
}

/** @param {View} view @param {string} bucket @param {string} prefix */
function folder(view, bucket, prefix) {
  const path = `b/${encodeURIComponent(bucket)}`;
  const objects = list(view, {
    async source(pageToken, maxResults) {
      const page = await storage(`${path}/o`, { prefix, delimiter: "/", pageToken, maxResults });
      const folders = (page.prefixes ?? []).map((/** @type {string} */ name) => ({ name }));
      const files = (page.items ?? []).filter((/** @type {Json} */ object) => object.name !== prefix);
      return { items: [...folders, ...files], next: page.nextPageToken };
    },
    columns: {
      Name: ({ name }) => h("a", { href: view.href("buckets", bucket, name) }, name.slice(prefix.length)),
      Size: (object) => object.size && size(+object.size),
      Type: (object) => (object.size ? object.contentType : "Folder"),
      Changed: (object) => time(object.updated),
    },
    whenEmpty: () => empty("Nothing here", "Copy a file in, or let a job write one.", `gcloud storage cp FILE gs://${bucket}/`),
  });
  const leave = () => view.go("buckets");
  const [heading, ...rest] = detail(view, bucket, async () => {
    const resource = await storage(path);
    const erase = () => stillSame("The bucket", storage(path), resource, "timeCreated").then(() => request("DELETE", `api/storage/v1/${path}`));
    return { resource, actions: !prefix && remove(`bucket ${bucket}`, "Only an empty bucket can be deleted.", erase, leave), isFinal: true };
  });
  return [heading, trail(view, bucket, prefix), objects, rest];
}

/** @param {View} view @param {string} bucket @param {string} name */
function object(view, bucket, name) {
  const path = objectPath(bucket, name);
  const parent = name.slice(0, name.lastIndexOf("/") + 1);
  return detail(view, name.slice(parent.length), async (refresh) => {
    const look = async () => (await request("GET", path)).json();
    const resource = await look();
    const length = +resource.size;
    const start = await (await read(resource, 0, Math.min(length, PREVIEW))).text();
    async function save() {
      const now = await look();
      if (now.generation !== resource.generation) refresh();
      if (+now.size > LARGEST_DOWNLOAD) throw new Error("It has grown too large for a browser. Use `gcloud storage cp`.");
      download(name.slice(parent.length), [await (await onObject("GET", now, { params: { alt: "media" } })).blob()]);
    }
    const preview = start.includes("\0")
      ? h("p", { class: "quiet" }, "This is not text.")
      : h("pre", { class: "output", tabindex: 0, "data-empty": "It is empty." }, start);
    return {
      resource,
      isFinal: true,
      actions: [
        length <= LARGEST_DOWNLOAD && attempt("Download", save),
        remove(`gs://${bucket}/${name}`, "It cannot be brought back.", () => onObject("DELETE", resource), () => view.go("buckets", bucket, parent)),
      ],
      above: [
        trail(view, bucket, name),
        facts({ Size: size(length), Type: resource.contentType, Changed: time(resource.updated), Metadata: pairs(resource.metadata) }),
        section(length > PREVIEW ? `First ${size(PREVIEW)}` : "Content", preview),
      ],
    };
  });
}

/** @param {View} view @param {string} bucket @param {string} name */
export function one(view, bucket, name = "") {
  return !name || name.endsWith("/") ? folder(view, bucket, name) : object(view, bucket, name);
}
