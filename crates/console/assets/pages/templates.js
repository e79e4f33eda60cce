import { call, get, once, post, stillSame } from "../api.js";
import { detail } from "../detail.js";
import { action, field, remove } from "../dialog.js";
import { h } from "../dom.js";
import { idOf, time, workOf } from "../format.js";
import { graph } from "../graph.js";
import { collection, list } from "../list.js";
import { chips, empty, facts, labels, mainOf, pairs, section, table } from "../parts.js";

/** @typedef {import("../api.js").Json} Json */
/** @typedef {import("../view.js").View} View */

export const title = "Templates";

/** @param {Json} parameter */
function ruleOf({ validation }) {
  return validation?.regex?.regexes && ["Must match ", chips(validation.regex.regexes)];
}

/** A template that is deleted and made again counts its versions from 1. @param {string} name @param {Json} template */
function sameTemplate(name, template) {
  return stillSame("The template", get(name), template, "createTime");
}

/** @param {View} view @param {Json} template @param {Record<string, string>} values What the fields start with. */
export function runForm(view, template, label = "Run", values = {}) {
  /** @param {Json} parameter */
  function fieldFor(parameter) {
    const { name, description, validation } = parameter;
    const help = [description ?? ["Sets ", chips(parameter.fields)], " ", ruleOf(parameter)];
    return field(name, { name, value: values[name], options: validation?.values?.values }, help);
  }
  return action(label, () => ({
    title: `Run ${template.id}`,
    confirm: "Run",
    body: template.parameters?.map(fieldFor) ?? h("p", {}, "This template has no parameters."),
    async run(parameters) {
      // A text field drops the line breaks of the value that it starts with.
      for (const [name, value] of Object.entries(values)) {
        if (parameters[name] === value.replace(/[\r\n]/g, "")) parameters[name] = value;
      }
      const name = `${view.regional}/workflowTemplates/${template.id}`;
      const asked = { version: template.version, parameters };
      await sameTemplate(name, template);
      const run = await once([name, template.createTime, asked], (requestId) => post(`${name}:instantiate`, { ...asked, requestId }));
      view.go("workflows", idOf(run.name));
    },
  }), true);
}

/** @param {Json} template */
function clusterOf({ placement }) {
  const managed = placement?.managedCluster;
  return managed ? `${managed.clusterName}, new for each run` : ["One with ", pairs(placement?.clusterSelector?.clusterLabels)];
}

/** @param {View} view */
export function all(view) {
  return list(view, {
    source: collection(`${view.regional}/workflowTemplates`, {}, "templates"),
    columns: {
      Template: (template) => view.link("templates", template.id),
      Steps: (template) => template.jobs?.length ?? 0,
      Cluster: clusterOf,
      Version: (template) => template.version,
      Changed: (template) => time(template.updateTime),
      Labels: (template) => labels(template.labels),
    },
    whenEmpty: () => empty("No templates yet", "Store a workflow as a template, and run it from here with a form.",
      `eval "$(hearth env)"\ngcloud dataproc workflow-templates import nightly --source workflow.yaml`),
  });
}

/** @param {View} view @param {string} id */
export function one(view, id) {
  const name = `${view.regional}/workflowTemplates/${encodeURIComponent(id)}`;
  return detail(view, id, async () => {
    const template = await get(name);
    /** @type {Json[]} */
    const steps = template.jobs ?? [];
    const boxes = steps.map((step) => ({ id: step.stepId, after: step.prerequisiteStepIds ?? [], tone: "idle", note: workOf(step).type }));
    const consequence = "Every version goes. Runs that have started go on.";
    const erase = () => sameTemplate(name, template).then(() => call("DELETE", name, { params: { version: template.version } }));
    return {
      resource: template,
      actions: [runForm(view, template), remove(`template ${id}`, consequence, erase, () => view.go("templates"))],
      above: facts({
        Cluster: clusterOf(template),
        Version: template.version,
        Changed: time(template.updateTime),
        "Time limit": template.dagTimeout,
        Labels: labels(template.labels),
      }),
      below: [
        steps.length > 0 && section("Steps", graph(boxes), table({
          Step: (step) => step.stepId,
          Runs: (step) => mainOf(workOf(step).spec),
          Arguments: (step) => chips(workOf(step).spec.args),
        }, steps)),
        template.parameters && section("Parameters", table({
          Name: (parameter) => parameter.name,
          Description: (parameter) => parameter.description,
          Sets: (parameter) => chips(parameter.fields),
          Allowed: (parameter) => ruleOf(parameter) ?? chips(parameter.validation?.values?.values),
        }, template.parameters)),
      ],
    };
  });
}
