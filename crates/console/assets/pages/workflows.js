import { get, getAll, post, unlessAbsent } from "../api.js";
import { timeline } from "../charts.js";
import { detail } from "../detail.js";
import { cancel, impossible } from "../dialog.js";
import { h } from "../dom.js";
import { elapsed, idOf, time, words } from "../format.js";
import { graph } from "../graph.js";
import { collection, list } from "../list.js";
import { badge, empty, facts, pairs, problem, section, toneOf } from "../parts.js";
import * as jobs from "./jobs.js";
import { runForm } from "./templates.js";

/** @typedef {import("../api.js").Json} Json */
/** @typedef {import("../view.js").View} View */
/** @typedef {{id: string, after: string[], state: string, error?: string, job?: Json}} Step */

export const title = "Workflow runs";
const CANCELLED = 1;

/** @param {Json} run */
function stateOf(run) {
  if (!run.done) return run.metadata.state;
  if (!run.error) return "DONE";
  return run.error.code === CANCELLED ? "CANCELLED" : "FAILED";
}

/** @param {Json} run @returns {Json[]} */
function nodesOf(run) {
  return run.metadata.graph?.nodes ?? [];
}

/** A run from a file has no template, and is known by its cluster. @param {Json} run */
function nameOf(run) {
  return idOf(run.metadata.template) || (run.metadata.clusterName ?? "").replace(/-[0-9a-f]{13}$/, "") || "workflow";
}

/** @param {View} view @returns {import("../parts.js").Columns} */
function columns(view) {
  return {
    Run: (run) => h("a", { href: view.href("workflows", idOf(run.name)) }, `${nameOf(run)} ${idOf(run.name).slice(-8)}`),
    State: (run) => badge(stateOf(run)),
    Steps: (run) => `${nodesOf(run).filter((node) => node.state === "COMPLETED").length} of ${nodesOf(run).length}`,
    Started: (run) => time(run.metadata.startTime),
    Time: (run) => elapsed(run.metadata.startTime, run.metadata.endTime),
    Parameters: (run) => pairs(run.metadata.parameters),
  };
}

/** @param {View} view */
export function all(view) {
  return list(view, {
    source: collection(`${view.regional}/operations`, { filter: "operationType=WORKFLOW" }),
    columns: columns(view),
    states: ["PENDING", "RUNNING", "DONE", "FAILED", "CANCELLED"],
    stateOf,
    whenEmpty: () => empty("No workflow has run yet",
      ["Run one of your ", h("a", { href: view.href("templates") }, "templates"), ", or a workflow file from a terminal."],
      "hearth run workflow.yaml"),
  });
}

/** The API calls a step FAILED whether it failed, was cancelled or never ran. @param {Json} node @param {Json} [job] */
function stateOfStep(node, job) {
  if (node.state === "COMPLETED") return "DONE";
  if (node.state !== "FAILED") return job ? jobs.stateOf(job) : node.state;
  if (node.error?.startsWith("Skipped")) return "SKIPPED";
  return node.error?.startsWith("Job cancelled") ? "CANCELLED" : "FAILED";
}

/** @param {Json} job @returns {import("../charts.js").Span[]} */
function spansOf(job) {
  const statuses = jobs.statusesOf(job);
  const start = Date.parse(statuses[0].stateStartTime);
  const end = job.done ? Date.parse(job.status.stateStartTime) : Date.now();
  const running = statuses.find((status) => status.state === "RUNNING" && status.substate !== "QUEUED");
  const began = running ? Date.parse(running.stateStartTime) : end;
  const ran = running ? [{ start: began, end, tone: toneOf(job.status.state), what: "Running" }] : [];
  return [{ start, end: began, tone: "waiting", what: "Waiting to run" }, ...ran];
}

/**
 * The making or deleting of a managed cluster, as its own operation timed it.
 * @param {View} view @param {string} what @param {Json | undefined} reference
 */
async function clusterRows(view, what, reference) {
  const id = idOf(reference?.operationId);
  const operation = id && (await get(`${view.regional}/operations/${id}`).catch(unlessAbsent));
  if (!operation) return [];
  const { status, statusHistory } = operation.metadata;
  const start = Date.parse((statusHistory?.[0] ?? status).stateStartTime);
  const end = operation.done ? Date.parse(status.stateStartTime) : Date.now();
  return [{ name: what, spans: [{ start, end, tone: operation.error ? "bad" : "cluster", what }] }];
}

/** @param {View} view @param {Step[]} steps */
function stepRows(view, steps) {
  const ran = steps.flatMap(({ id, job }) => {
    return job ? [{ name: h("a", { href: view.href("jobs", job.reference.jobId) }, id), spans: spansOf(job) }] : [];
  });
  return ran.sort((a, b) => a.spans[0].start - b.spans[0].start);
}

/** @param {View} view @param {Json} run @param {Step[]} steps */
function failure(view, run, steps) {
  if (stateOf(run) === "CANCELLED") return "";
  const failed = steps.find((step) => step.state === "FAILED");
  if (!failed) return run.error && problem("Why it failed", run.error.message);
  const link = failed.job && h("a", { href: view.href("jobs", failed.job.reference.jobId) }, "Open its job");
  return problem(`Step ${failed.id} failed`, jobs.causeOf(failed.job?.status.details ?? failed.error), link);
}

/** The step that the user chose, or else the one most worth watching. @param {Step[]} steps @param {string | null} chosen */
function watched(steps, chosen) {
  /** @param {Step} step */
  const since = (step) => Date.parse(step.job?.status.stateStartTime);
  const latest = steps.filter((step) => step.job).sort((a, b) => since(b) - since(a));
  /** @param {string} state */
  const oldest = (state) => latest.findLast((step) => step.state === state);
  return steps.find((step) => step.id === chosen) ?? oldest("FAILED") ?? oldest("RUNNING") ?? latest.at(0);
}

/** The API runs only a template's current version. @param {View} view @param {Json} template @param {Json} run */
function again(view, template, { metadata }) {
  const isReplaced = Date.parse(template.createTime) > Date.parse(metadata.startTime);
  if (!isReplaced && template.version === metadata.version) return runForm(view, template, "Run again", metadata.parameters);
  const change = isReplaced ? "has since been deleted and made again" : `is now at version ${template.version}`;
  return impossible("Run again", "This run cannot be repeated",
    `It ran version ${metadata.version} of ${template.id}, which ${change}. Only the current version can be run, from the template's page.`);
}

/** @param {View} view @param {string} id */
export function one(view, id) {
  const name = `${view.regional}/operations/${encodeURIComponent(id)}`;
  return detail(view, id, async (refresh) => {
    const run = await get(name);
    const { metadata } = run;
    const [ran, template, creation, deletion] = await Promise.all([
      getAll(`${view.regional}/jobs`, { filter: `labels.${jobs.RUN_LABEL}=${id}` }),
      run.done && metadata.template && get(`${view.regional}/workflowTemplates/${idOf(metadata.template)}`).catch(unlessAbsent),
      clusterRows(view, "Create cluster", metadata.createCluster),
      clusterRows(view, "Delete cluster", metadata.deleteCluster),
    ]);
    const steps = nodesOf(run).map((node) => {
      const job = ran.find((each) => each.reference.jobId === node.jobId);
      return { id: node.stepId, after: node.prerequisiteStepIds ?? [], state: stateOfStep(node, job), error: node.error, job };
    });
    const [cells, shown] = [columns(view), watched(steps, view.query.get("step"))];
    const boxes = steps.map(({ id, after, state, job }) => {
      const note = [words(state === "BLOCKED" ? "WAITING" : state), job && jobs.columns(view).Time(job)];
      return { id, after, tone: toneOf(state), note: note.filter(Boolean).join(" · ") };
    });
    /** @param {string} step */
    const choose = (step) => (view.remember("step", step), refresh());
    const rows = [...creation, ...stepRows(view, steps), ...deletion];
    const consequence = "Running steps are stopped, the rest are skipped, and a managed cluster is deleted.";
    return {
      resource: run,
      title: `${nameOf(run)} ${id.slice(-8)}`,
      state: badge(stateOf(run)),
      isFinal: run.done,
      actions: [
        template && again(view, template, run),
        !run.done && cancel("run", consequence, () => post(`${name}:cancel`).then(refresh)),
      ],
      above: [
        h("div", {}, failure(view, run, steps)),
        facts({
          Template: metadata.template && [view.link("templates", idOf(metadata.template)), `, version ${metadata.version}`],
          Cluster: metadata.deleteCluster ? metadata.clusterName : view.link("clusters", metadata.clusterName),
          Started: cells.Started(run),
          Time: cells.Time(run),
          Parameters: cells.Parameters(run),
        }),
        section("Steps", graph(boxes, { chosen: shown?.id, choose })),
        rows.length > 0 && section("Where the time went", timeline(rows)),
        shown && !shown.job && section(`Output of ${shown.id}`, h("p", { class: "quiet" }, shown.error ?? "It has no job yet.")),
      ],
      output: shown?.job && { uri: shown.job.driverOutputResourceUri, title: `Output of ${shown.id}` },
    };
  });
}
