import { call, get, getAll, stillSame } from "../api.js";
import { detail } from "../detail.js";
import { remove } from "../dialog.js";
import { h } from "../dom.js";
import { idOf, time } from "../format.js";
import { collection, list } from "../list.js";
import { empty, facts, pairs, problem, section, serviceBadge, table } from "../parts.js";

/** @typedef {import("../api.js").Json} Json */
/** @typedef {import("../view.js").View} View */

export const title = "Kubernetes clusters";

/** @param {Json} resource */
function errorsOf({ errors = [] }) {
  return errors.map((/** @type {Json} */ error) => error.message).join("\n");
}

/** @param {View} view */
export function all(view) {
  return list(view, {
    source: collection(`${view.located}/azureClusters`),
    columns: {
      Cluster: (cluster) => view.link("kubernetes", idOf(cluster.name)),
      State: (cluster) => serviceBadge(cluster.state),
      Version: (cluster) => cluster.controlPlane?.version,
      Endpoint: (cluster) => cluster.endpoint,
      Created: (cluster) => time(cluster.createTime),
    },
    states: ["PROVISIONING", "RUNNING", "RECONCILING", "DEGRADED", "ERROR", "STOPPING"],
    stateOf: (cluster) => cluster.state,
    whenEmpty: () => empty("No Kubernetes clusters", "The Azure cluster API makes real control planes on this server's host.",
      `eval "$(hearth env)"\ngcloud container azure clusters create --help`),
  });
}

/** @param {View} view @param {string} id */
export function one(view, id) {
  const name = `${view.located}/azureClusters/${encodeURIComponent(id)}`;
  return detail(view, id, async () => {
    const cluster = await get(name);
    const pools = await getAll(`${name}/azureNodePools`);
    const consequence = "Its control plane stops, and every Kubernetes object in it goes.";
    const noPools = empty("No node pools", "Pods need a node to run on. Make a pool, then join a host to it.",
      "gcloud container azure node-pools create --help\nhearth node-config --help");
    const erase = () => stillSame("The cluster", get(name), cluster, "uid").then(({ etag }) => call("DELETE", name, { params: { etag } }));
    return {
      resource: cluster,
      state: serviceBadge(cluster.state),
      actions: remove(`Kubernetes cluster ${id}`, consequence, erase, () => view.go("kubernetes")),
      above: [
        h("div", {}, cluster.errors && problem("What is wrong", errorsOf(cluster))),
        facts({
          Description: cluster.description,
          Version: cluster.controlPlane?.version,
          Endpoint: cluster.endpoint,
          Created: time(cluster.createTime),
          Annotations: pairs(cluster.annotations),
        }),
      ],
      below: section("Node pools", pools.length ? table({
        Pool: (pool) => idOf(pool.name),
        State: (pool) => serviceBadge(pool.state),
        Version: (pool) => pool.version,
        Nodes: ({ autoscaling }) => `${autoscaling?.minNodeCount ?? 0} to ${autoscaling?.maxNodeCount ?? 0}`,
        Problems: errorsOf,
      }, pools) : noPools),
    };
  });
}
