import { call, get, once, post, stillSame, unlessAbsent } from "../api.js";
import { detail, history } from "../detail.js";
import { cancel, impossible, remove, runAgain } from "../dialog.js";
import { elapsed, time, workOf } from "../format.js";
import { collection, list } from "../list.js";
import { badge, empty, facts, labels, problem, webLinks, workFacts } from "../parts.js";

/** @typedef {import("../api.js").Json} Json */
/** @typedef {import("../view.js").View} View */

export const title = "Jobs";
export const RUN_LABEL = "goog-dataproc-workflow-instance-id";
const STAGED = /"gs:\/\/[^/"]+\/hearth-run\/[0-9a-f-]{36}\//;

/** @param {Json} job */
export function stateOf(job) {
  return job.status.substate === "QUEUED" ? "QUEUED" : job.status.state;
}

/** Oldest first. @param {Json} job @returns {Json[]} */
export function statusesOf(job) {
  return [...(job.statusHistory ?? []), job.status];
}

/** @param {View} view @returns {import("../parts.js").Columns} */
export function columns(view) {
  return {
    Job: (job) => view.link("jobs", job.reference.jobId),
    State: (job) => badge(stateOf(job)),
    Type: (job) => workOf(job).type,
    Cluster: (job) => view.link("clusters", job.placement.clusterName),
    Started: (job) => time(statusesOf(job)[0].stateStartTime),
    Time: (job) => elapsed(statusesOf(job)[0].stateStartTime, job.done === true && job.status.stateStartTime),
    Labels: (job) => labels(job.labels),
  };
}

/** @param {View} view */
export function all(view) {
  return list(view, {
    source: collection(`${view.regional}/jobs`),
    columns: columns(view),
    states: ["PENDING", "QUEUED", "RUNNING", "DONE", "ERROR", "CANCELLED"],
    stateOf,
    whenEmpty: () => empty("No jobs yet", "Submit one to a cluster, and watch its output here.",
      `eval "$(hearth env)"\ngcloud dataproc jobs submit spark-sql --cluster demo -e 'SELECT 6 * 7'`),
  });
}

/** The message, less its pointer to the output, which is on the page. @param {string} message */
export function causeOf(message = "") {
  return message.replace(/\s*Driver output: \S+\s*$/, "");
}

/** @param {Json} job @param {Json | undefined} cluster */
function sparkPages(job, cluster) {
  if (!/Spark/.test(workOf(job).type) || !cluster) return "";
  const ports = cluster.config?.endpointConfig?.httpPorts;
  if (!ports?.["Spark Jobs"]) return "None without --enable-component-gateway";
  const live = job.status.state === "RUNNING" && new URL(`../job-${job.jobUuid}/jobs/`, ports["Spark Jobs"]).href;
  return webLinks({ ...(live && { "Spark UI": live }), "Spark History Server": ports["Spark History Server"] });
}

/** What was asked for, without what the server added. @param {Json} job */
function requestFor(job) {
  const asked = Object.entries(job).filter(([field]) => /Job$|^scheduling$|^driverSchedulingConfig$/.test(field));
  return { ...Object.fromEntries(asked), placement: { clusterName: job.placement.clusterName }, labels: ownLabels(job) };
}

/** @param {Json} resource */
export function ownLabels(resource) {
  return Object.fromEntries(Object.entries(resource.labels ?? {}).filter(([key]) => !key.startsWith("goog-")));
}

/** @param {View} view @param {string} id */
export function one(view, id) {
  const name = `${view.regional}/jobs/${encodeURIComponent(id)}`;
  return detail(view, id, async (refresh) => {
    const job = await get(name);
    const clusterName = `${view.regional}/clusters/${job.placement.clusterName}`;
    const namesake = await get(clusterName).catch(unlessAbsent);
    const cluster = namesake?.clusterUuid === job.placement.clusterUuid ? namesake : undefined;
    const cells = columns(view);
    async function again() {
      await stillSame("The cluster", get(clusterName), job.placement, "clusterUuid");
      const started = await once([job.jobUuid], (requestId) => post(`${view.regional}/jobs:submit`, { job: requestFor(job), requestId }));
      view.go("jobs", started.reference.jobId);
    }
    const same = () => stillSame("The job", get(name), job, "jobUuid");
    const hindrance = STAGED.test(JSON.stringify(workOf(job).spec))
      ? "`hearth run` keeps its files only for the length of the run. Give it the workflow's file again."
      : !cluster && `The cluster ${job.placement.clusterName} that it ran on has been deleted.`;
    return {
      resource: job,
      state: badge(stateOf(job)),
      isFinal: job.done,
      actions: [
        hindrance ? impossible("Run again", "This job cannot be run again", hindrance) : runAgain("job", again),
        job.done
          ? remove(`job ${id}`, "Its record goes. Its output stays in the bucket.", () => same().then(() => call("DELETE", name)), () => view.go("jobs"))
          : cancel("job", "Its driver is stopped. What it has written stays.", () => same().then(() => post(`${name}:cancel`)).then(refresh)),
      ],
      above: [
        job.status.state === "ERROR" && problem("Why it failed", causeOf(job.status.details)),
        facts({
          Cluster: cluster ? cells.Cluster(job) : `${job.placement.clusterName} (deleted)`,
          "Workflow run": view.link("workflows", job.labels?.[RUN_LABEL]),
          Started: cells.Started(job),
          Time: cells.Time(job),
          "Waiting because": stateOf(job) === "QUEUED" && job.status.details,
          "Spark pages": sparkPages(job, cluster),
          ...workFacts(job),
        }),
      ],
      output: { uri: job.driverOutputResourceUri, title: "Driver output" },
      below: history(statusesOf(job)),
    };
  });
}
