import { call, get, once, post, stillSame } from "../api.js";
import { detail, history } from "../detail.js";
import { cancel, remove, runAgain } from "../dialog.js";
import { elapsed, idOf, time, workOf } from "../format.js";
import { collection, list } from "../list.js";
import { badge, empty, facts, labels, problem, webLinks, workFacts } from "../parts.js";
import { causeOf, ownLabels } from "./jobs.js";

/** @typedef {import("../api.js").Json} Json */
/** @typedef {import("../view.js").View} View */

export const title = "Batches";
export const ENDED = ["SUCCEEDED", "FAILED", "CANCELLED"];

/** @param {View} view @returns {import("../parts.js").Columns} */
function columns(view) {
  return {
    Batch: (batch) => view.link("batches", idOf(batch.name)),
    State: (batch) => badge(batch.state),
    Type: (batch) => workOf(batch).type,
    Started: (batch) => time(batch.createTime),
    Time: (batch) => elapsed(batch.createTime, ENDED.includes(batch.state) && batch.stateTime),
    Labels: (batch) => labels(batch.labels),
  };
}

/** @param {View} view */
export function all(view) {
  return list(view, {
    source: collection(`${view.located}/batches`),
    columns: columns(view),
    states: ["PENDING", "RUNNING", ...ENDED],
    stateOf: (batch) => batch.state,
    whenEmpty: () => empty("No batches yet", "A batch is a Spark job that needs no cluster.",
      `eval "$(hearth env)"\ngcloud dataproc batches submit pyspark job.py --deps-bucket gs://my-bucket`),
  });
}

/** @param {View} view @param {string} id */
export function one(view, id) {
  const name = `${view.located}/batches/${encodeURIComponent(id)}`;
  return detail(view, id, async (refresh) => {
    const batch = await get(name);
    const [cells, hasEnded] = [columns(view), ENDED.includes(batch.state)];
    async function again() {
      const asked = Object.entries(batch).filter(([field]) => /Batch$|^runtimeConfig$|^environmentConfig$/.test(field));
      const body = { ...Object.fromEntries(asked), labels: ownLabels(batch) };
      const operation = await once([batch.uuid], (requestId) => call("POST", `${view.located}/batches`, { params: { requestId }, body }));
      view.go("batches", idOf(operation.metadata.batch));
    }
    const erase = () => stillSame("The batch", get(name), batch, "uuid").then(() => call("DELETE", name));
    return {
      resource: batch,
      state: badge(batch.state),
      isFinal: hasEnded,
      actions: [
        runAgain("batch", again),
        hasEnded
          ? remove(`batch ${id}`, "Its record goes. Its output stays in the bucket.", erase, () => view.go("batches"))
          : cancel("batch", "Its driver is stopped. What it has written stays.", () => post(`${batch.operation}:cancel`).then(refresh)),
      ],
      above: [
        batch.state === "FAILED" && problem("Why it failed", causeOf(batch.stateMessage)),
        facts({
          Started: cells.Started(batch),
          Time: cells.Time(batch),
          Creator: batch.creator,
          Runtime: batch.runtimeConfig?.version,
          "Spark pages": webLinks(batch.runtimeInfo?.endpoints),
          ...workFacts(batch),
        }),
      ],
      output: { uri: batch.runtimeInfo?.outputUri, title: "Driver output" },
      below: history([...(batch.stateHistory ?? []), { ...batch, stateStartTime: batch.stateTime }]),
    };
  });
}
