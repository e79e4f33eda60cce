import { call, get, getAll, once, stillSame } from "../api.js";
import { detail } from "../detail.js";
import { cancel, remove, runAgain } from "../dialog.js";
import { h } from "../dom.js";
import { idOf, time, workOf } from "../format.js";
import { collection, list } from "../list.js";
import { badge, empty, facts, labels, problem, workFacts } from "../parts.js";
import { ENDED } from "./batches.js";
import { causeOf, ownLabels } from "./jobs.js";

/** @typedef {import("../api.js").Json} Json */
/** @typedef {import("../view.js").View} View */

export const title = "GDC applications";
const ASKED = /ApplicationConfig$|^(displayName|annotations|properties|version|applicationEnvironment|namespace|dependencyImages)$/;

/** @param {Json} application */
function instanceOf(application) {
  return application.name.split("/").at(-3);
}

/**
 * The API lists one instance's applications at a time. A token here is an instance's place, then the API's own token.
 * @param {View} view @returns {import("../list.js").Source}
 */
function ofEveryInstance(view) {
  return async (token, pageSize) => {
    const instances = await getAll(`${view.located}/serviceInstances`);
    const [place, within = ""] = token.split(" ");
    const instance = instances.at(+place);
    if (!instance) return { items: [] };
    const { items, next } = await collection(`${instance.name}/sparkApplications`, { orderBy: "createTime desc" })(within, pageSize);
    if (next) return { items, next: `${+place} ${next}` };
    return { items, next: +place + 1 < instances.length ? `${+place + 1}` : undefined };
  };
}

/** @param {View} view */
export function all(view) {
  return list(view, {
    source: ofEveryInstance(view),
    columns: {
      Application: (each) => view.link("applications", instanceOf(each), idOf(each.name)),
      State: (each) => badge(each.state),
      Type: (each) => workOf(each).type,
      Instance: instanceOf,
      Started: (each) => time(each.createTime),
      Labels: (each) => labels(each.labels),
    },
    states: ["PENDING", "RUNNING", ...ENDED],
    stateOf: (each) => each.state,
    whenEmpty: () => empty("No applications yet", "They run on a service instance of Dataproc on GDC. Create one, then submit to it.",
      `eval "$(hearth env)"\ngcloud dataproc-gdc service-instances spark-applications submit pyspark --help`),
  });
}

/** @param {View} view @param {string} instance @param {string} id */
export function one(view, instance, id = "") {
  const siblings = `${view.located}/serviceInstances/${encodeURIComponent(instance)}/sparkApplications`;
  const name = `${siblings}/${encodeURIComponent(id)}`;
  return detail(view, id, async (refresh) => {
    const application = await get(name);
    const hasEnded = ENDED.includes(application.state);
    async function again() {
      const asked = Object.fromEntries(Object.entries(application).filter(([field]) => ASKED.test(field)));
      const operation = await once([application.uid], (requestId) => {
        const sparkApplicationId = `${id.slice(0, 50).replace(/-again-\w*$/, "")}-again-${requestId.slice(0, 6)}`;
        return call("POST", siblings, { params: { sparkApplicationId, requestId }, body: { ...asked, labels: ownLabels(application) } });
      });
      view.go("applications", instance, idOf(operation.metadata.target));
    }
    const same = () => stillSame("The application", get(name), application, "uid");
    const stop = () => call("PATCH", name, { params: { updateMask: "requestedState" }, body: { requestedState: "CANCELLED" } });
    const erase = () => same().then(() => call("DELETE", name, { params: { etag: application.uid } }));
    return {
      resource: application,
      state: badge(application.state),
      isFinal: hasEnded,
      actions: [
        runAgain("application", again),
        hasEnded
          ? remove(`application ${id}`, "Its record goes. Its output stays in the bucket.", erase, () => view.go("applications"))
          : cancel("application", "Its driver is stopped. What it has written stays.", () => same().then(stop).then(refresh)),
      ],
      above: [
        h("div", {}, application.state === "FAILED" && problem("Why it failed", causeOf(application.stateMessage))),
        facts({
          Name: application.displayName,
          Instance: instance,
          Environment: application.applicationEnvironment,
          Namespace: application.namespace,
          Started: time(application.createTime),
          Changed: time(application.updateTime),
          ...workFacts(application),
        }),
      ],
      output: { uri: application.outputUri, title: "Driver output" },
    };
  });
}
