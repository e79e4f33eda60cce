import { call, get, overview, post, stillSame, unlessAbsent } from "../api.js";
import { loadChart } from "../charts.js";
import { detail, history } from "../detail.js";
import { action, field, remove } from "../dialog.js";
import { h } from "../dom.js";
import { idOf, time } from "../format.js";
import { collection, list } from "../list.js";
import { chips, empty, facts, labels, problem, section, serviceBadge, table, webLinks } from "../parts.js";
import * as jobs from "./jobs.js";

/** @typedef {import("../api.js").Json} Json */
/** @typedef {import("../view.js").View} View */

export const title = "Clusters";
const RECENT = 10;

/** @param {Json} cluster */
function workersOf({ config }) {
  if (!config) return "Pods on Kubernetes";
  const [primary, secondary] = [config.workerConfig?.numInstances, config.secondaryWorkerConfig?.numInstances];
  return secondary ? `${primary ?? 0} and ${secondary} secondary` : primary ?? "Single node";
}

/** @param {View} view @returns {import("../parts.js").Columns} */
function columns(view) {
  return {
    Cluster: (cluster) => view.link("clusters", cluster.clusterName),
    State: (cluster) => serviceBadge(cluster.status.state),
    Workers: workersOf,
    Image: (cluster) => cluster.config?.softwareConfig?.imageVersion,
    Created: (cluster) => time(jobs.statusesOf(cluster)[0].stateStartTime),
    Labels: (cluster) => labels(cluster.labels),
  };
}

/** @param {View} view */
export function all(view) {
  return list(view, {
    source: collection(`${view.regional}/clusters`),
    columns: columns(view),
    states: ["CREATING", "RUNNING", "UPDATING", "STOPPED", "ERROR", "DELETING"],
    stateOf: (cluster) => cluster.status.state,
    whenEmpty: () => empty("No clusters", "Create one to submit jobs to. A workflow can also make its own.",
      `eval "$(hearth env)"\ngcloud dataproc clusters create demo --num-workers 2 --enable-component-gateway`),
  });
}

/** @param {string} name @param {Json} cluster */
function sameCluster(name, cluster) {
  return stillSame("The cluster", get(name), cluster, "clusterUuid");
}

/** @param {string} name @param {Json} cluster */
function scale(name, cluster) {
  const { clusterName, config } = cluster;
  /** @param {Json | undefined} group */
  const count = (group) => ({ type: "number", min: 0, required: true, value: group?.numInstances ?? 0 });
  return action("Scale", () => ({
    title: `Scale ${clusterName}`,
    body: [
      field("Primary workers", { name: "primary", ...count(config.workerConfig) }),
      field("Secondary workers", { name: "secondary", ...count(config.secondaryWorkerConfig) }),
      field("Seconds to drain", { name: "grace", ...count(undefined) }, "How long a worker that goes may finish its work."),
    ],
    run: ({ primary, secondary, grace }) => sameCluster(name, cluster).then(() => call("PATCH", name, {
      params: {
        updateMask: "config.worker_config.num_instances,config.secondary_worker_config.num_instances",
        gracefulDecommissionTimeout: `${grace}s`,
      },
      body: { config: { workerConfig: { numInstances: +primary }, secondaryWorkerConfig: { numInstances: +secondary } } },
    })),
  }));
}

/** @param {View} view @param {string} name @param {Json} cluster */
function actions(view, name, cluster) {
  const { clusterName, clusterUuid, config, status } = cluster;
  /** @param {string} verb @param {string} consequence */
  const power = (verb, consequence) => action(verb, () => ({
    title: `${verb} ${clusterName}?`,
    body: h("p", {}, consequence),
    run: () => sameCluster(name, cluster).then(() => post(`${name}:${verb.toLowerCase()}`, { clusterUuid })),
  }));
  const consequence = "Its jobs are ended, and its HDFS files and own metastore go with it. Buckets stay.";
  const erase = () => sameCluster(name, cluster).then(() => call("DELETE", name, { params: { clusterUuid } }));
  return [
    status.state === "RUNNING" && config?.workerConfig?.numInstances && scale(name, cluster),
    status.state === "RUNNING" && config && power("Stop", "Its jobs are ended and its processes stop. Its files and tables stay."),
    status.state === "STOPPED" && power("Start", "It takes jobs again, with the files and tables that it had."),
    status.state !== "DELETING" && remove(`cluster ${clusterName}`, consequence, erase, () => view.go("clusters")),
  ];
}

/** @param {Json[]} all Oldest first. */
function decisions(all) {
  if (!all.length) return h("p", { class: "quiet" }, "It decides at the end of each cooldown period. None has ended yet.");
  return table({
    When: (decision) => time(decision.time),
    "Average load": (decision) => `${decision.need.toFixed(1)} workers`,
    Decision: ({ from, to }) => (from === to ? `Keep ${to} workers` : `Scale ${to > from ? "up" : "down"} from ${from} to ${to} workers`),
  }, all.toReversed());
}

/** @param {View} view @param {string} id */
export function one(view, id) {
  const name = `${view.regional}/clusters/${encodeURIComponent(id)}`;
  return detail(view, id, async () => {
    const cluster = await get(name);
    const [load, recent] = await Promise.all([
      overview(`timelines/${name}`).catch(unlessAbsent),
      get(`${view.regional}/jobs`, { clusterName: id, pageSize: RECENT }).catch(unlessAbsent),
    ]);
    const { config, status } = cluster;
    const [cells, policy] = [columns(view), idOf(config?.autoscalingConfig?.policyUri)];
    const pages = webLinks(config?.endpointConfig?.httpPorts);
    const { Cluster: _, ...jobColumns } = jobs.columns(view);
    return {
      resource: cluster,
      state: serviceBadge(status.state),
      actions: actions(view, name, cluster),
      above: [
        h("div", {}, status.state.startsWith("ERROR") && problem("Why it failed", status.detail)),
        facts({
          Workers: cells.Workers(cluster),
          Image: cells.Image(cluster),
          Created: cells.Created(cluster),
          Bucket: view.link("buckets", config?.configBucket ?? cluster.virtualClusterConfig?.stagingBucket),
          "Autoscaling policy": policy,
          Components: chips(config?.softwareConfig?.optionalComponents),
          Labels: cells.Labels(cluster),
        }),
      ],
      below: [
        config && load?.samples.length > 0 && section("Workers and load", loadChart(/** @type {any} */ (load))),
        load && (policy || load.decisions.length > 0) && section("Autoscaler", decisions(load.decisions)),
        pages.length > 0 && section("Web pages", h("p", {}, pages),
          h("p", { class: "quiet" }, "They ask for a password: give your token, with any user name.")),
        recent && section("Latest jobs", recent.jobs ? table(jobColumns, recent.jobs) : empty("No jobs yet", "Submit one.",
          `gcloud dataproc jobs submit spark-sql --cluster ${cluster.clusterName} -e 'SELECT 6 * 7'`)),
        history(jobs.statusesOf(cluster), serviceBadge),
      ],
    };
  });
}
