// Every action asks first, in a dialog that stays open to show a refusal.

import { h, update } from "./dom.js";
import { button } from "./parts.js";

/** @typedef {import("./dom.js").Content} Content */
/**
 * @typedef {object} Action
 * @property {string} title
 * @property {Content} body
 * @property {(values: Record<string, string>) => Promise<unknown>} [run] Takes the values of the fields. A notice has none.
 * @property {string} [confirm] The label of the dialog's button, if not that of the page's.
 * @property {boolean} [destroys]
 */

/** @param {string} label @param {Action} action */
function ask(label, { title, body, run, confirm = label, destroys }) {
  const refusal = h("p", { role: "alert", class: "refusal" });
  const submit = h("button", { type: "submit", class: destroys ? "danger" : "primary" }, confirm);
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await run?.(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])));
      dialog.close();
    } catch (error) {
      update(refusal, /** @type {Error} */ (error).message);
      submit.disabled = false;
      submit.focus();
    }
  }
  const buttons = h("div", { class: "actions" }, button("Back", () => dialog.close()), run && submit);
  const form = h("form", { onsubmit }, h("h2", {}, title), body, refusal, buttons);
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {string} label @param {() => Action} describe */
export function action(label, describe, isPrimary = false) {
  return button(label, () => ask(label, describe()), { class: isPrimary && "primary" });
}

/** An action that would not do what it says, and says why. @param {string} label @param {string} title @param {Content} reason */
export function impossible(label, title, reason) {
  return action(label, () => ({ title, body: h("p", {}, reason) }));
}

/** A button that need not ask, and that shows a failure. @param {string} label @param {() => Promise<unknown>} run */
export function attempt(label, run) {
  return button(label, () => run().catch((error) => ask(label, { title: `${label} failed`, body: h("p", {}, error.message) })));
}

/** @param {string} what @param {string} consequence @param {() => Promise<unknown>} run */
export function cancel(what, consequence, run) {
  const body = () => h("p", {}, consequence);
  return action("Cancel", () => ({ title: `Cancel this ${what}?`, body: body(), confirm: `Cancel ${what}`, destroys: true, run }));
}

/** @param {string} what @param {string} consequence @param {() => Promise<unknown>} run @param {() => void} leave */
export function remove(what, consequence, run, leave) {
  return action("Delete", () => ({
    title: `Delete ${what}?`,
    body: h("p", {}, consequence),
    destroys: true,
    run: () => run().then(leave),
  }));
}

/** @param {string} what @param {() => Promise<unknown>} run */
export function runAgain(what, run) {
  const body = () => h("p", {}, `This starts a new ${what} with the same files, arguments and settings.`);
  return action("Run again", () => ({ title: `Run this ${what} again?`, body: body(), run }));
}

/** @param {string} label @param {Record<string, any>} attributes @param {Content} [help] */
export function field(label, attributes, help) {
  const input = attributes.options
    ? h("select", { name: attributes.name }, attributes.options.map(optionOf(attributes.value)))
    : h("input", { autocomplete: "off", ...attributes });
  return h("div", { class: "field" }, h("label", {}, h("span", {}, label), input), help && h("small", {}, help));
}

/** @param {string} chosen @returns {(value: string) => Node} */
function optionOf(chosen) {
  return (value) => h("option", { value, selected: value === chosen }, value);
}
