// The pieces that pages are made of.

import { path, PATIENCE } from "./api.js";
import { h, reload, render } from "./dom.js";
import { moment, number, sentence } from "./format.js";

const TONES = {
  good: ["succeeded", "active", "ready", "healthy", "up", "scale_up"],
  busy: ["running", "leader", "scale_down"],
  wait: ["queued", "initializing", "starting", "waiting", "creating", "updating", "booting", "requested", "draining", "drain", "returning",
    "suspending", "restarting", "stopping", "deleting", "removing", "restart due", "ineligible", "maintenance", "warning"],
  bad: ["failed", "unhealthy", "rested", "departed", "down", "timeout", "spent"],
};

export const badge = (state) =>
  h("span.badge", { class: Object.keys(TONES).find((tone) => TONES[tone].includes(state)) }, state.replace("_", " "));

export const time = (text) => text && h("time", { datetime: text, title: new Date(text).toString() }, moment(text));

export const runLink = (id) => h("a.nowrap", { href: path`#/runs/${id}` }, id);

export const groupLink = (name) => h("a.nowrap", { href: path`#/groups/${name}` }, name);

export const command = (text) => h("code", null, text);

export const heading = (title, notes, ...actions) =>
  h("header.heading", null, h("div", null, h("h1", { tabindex: -1 }, title), notes && h("p.notes", null, notes)), h("div.actions", null, actions));

export const card = (title, ...content) => h("section.card", null, title && h("h2", null, title), content);

export const empty = (title, ...advice) => h("div.empty", null, h("p.strong", null, title), advice.length > 0 && h("p", null, advice));

export const noEngine = (self) =>
  card(null, empty("There is no engine yet", self.admin ? ["Declare one with ", command("sparkyard apply"), "."] : "An admin can declare one."));

export const callout = (tone, title, ...content) =>
  h("div.callout", { class: tone, role: tone === "bad" ? "alert" : "status" }, title && h("p.strong", null, title), content);

export const warning = (text) => text && callout("wait", null, h("p", null, sentence(text)));

/** Shows rows of [label, value, unit] as large figures. */
export const figures = (...rows) =>
  h("dl.figures", null, rows.filter(Boolean).map(([label, value, unit]) =>
    h("div", null, h("dt", null, label), h("dd", null, typeof value === "number" ? number(value) : value, unit && h("small", null, ` ${unit}`)))));

/** Shows rows of [label, value], but none that has no value. */
export const facts = (rows) =>
  h("dl.facts", null, rows.map(([label, value]) => (value || value === 0) && [h("dt", null, label), h("dd", null, value)]));

/** Shows items under columns of {title: cell}. A title that starts with # is of numbers. */
export function table(items, columns, key) {
  const cells = Object.entries(columns).map(([title, cell]) => ({ title: title.replace(/^#/, ""), class: title[0] === "#" && "number", cell }));
  return h("div.scroll", null, h("table", null,
    h("thead", null, h("tr", null, cells.map((column) => h("th", { scope: "col", class: column.class }, column.title)))),
    h("tbody", null, items.map((item) =>
      h("tr", { key: key?.(item) }, cells.map((column) => h("td", { class: column.class }, column.cell(item))))))));
}

/** Lets a table that may be long scroll, so that what follows it stays in reach. */
export const capped = (content) => h("div.capped", null, content);

/** Shows parts of [kind, size] as shares of a whole. The figures must stand beside it. */
export const bar = (whole, ...parts) =>
  h("span.bar", { "aria-hidden": "true" }, parts.map(([kind, size]) =>
    size > 0 && h("span", { class: kind, style: { width: `${(100 * size) / whole}%` } })));

/** Shows options of {value: label} as buttons of which one is pressed. */
export const choice = (label, options, chosen, choose) =>
  h("div.choice", { role: "group", "aria-label": label }, Object.entries(options).map(([value, text]) =>
    h("button", { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text)));

export const select = (label, options, chosen, choose) =>
  h("label.field", null, h("span", null, label), h("select", { value: chosen, onchange: (event) => choose(event.target.value, event.target) },
    options.map(([value, text = value]) => h("option", { key: `=${value}`, value }, text))));

/** Shows a dialog, and resolves to whether its action was chosen. */
export function ask(title, text, action) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.ariaLabel = title;
  render(dialog, h("h2", null, title), h("p", null, text), h("div.actions", null,
    h("button", { autofocus: true, onclick: () => dialog.close() }, action ? "Go back" : "Close"),
    action && h("button.danger", { onclick: () => dialog.close("yes") }, action)));
  dialog.showModal();
  // The question belongs to the page that asked it.
  const dismiss = () => dialog.close();
  addEventListener("hashchange", dismiss);
  return new Promise((resolve) => {
    dialog.onclose = () => {
      removeEventListener("hashchange", dismiss);
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/** Rejects once a request has gone unanswered for too long. */
const overdue = () => new Promise((_, reject) => {
  AbortSignal.timeout(PATIENCE).onabort = () =>
    reject(new Error("the server has not answered; the request may still take effect, and this page will then show it"));
});

/**
 * A button that calls the API, after a question of [title, text] if there is one. It shows that it is busy, takes no
 * further click meanwhile, and tells of a refusal. Unless it is `lengthy`, it also tells of an answer that is overdue.
 */
export const action = (label, act, { question, kind, lengthy } = {}) =>
  h("button", {
    class: kind,
    async onclick({ currentTarget: button, detail: clicks }) {
      if (button.ariaBusy || clicks > 1 || (question && !(await ask(...question, label)))) return;
      button.ariaBusy = "true";
      await (lengthy ? act() : Promise.race([act(), overdue()])).catch((error) => ask("That did not work", sentence(error.message)));
      button.ariaBusy = null;
      reload();
    },
  }, label);
