import { getAll, path } from "../api.js";
import { h } from "../dom.js";
import { took } from "../format.js";
import { badge, card, command, empty, groupLink, heading, runLink, select, table, time } from "../parts.js";

export const STATES = ["queued", "initializing", "running", "succeeded", "failed", "cancelled"];

const PAGE = 50;

export function runs({ query, self }) {
  const filter = Object.fromEntries(["state", "group", "owner", "name", "before"].map((name) => [name, query.get(name) ?? ""]));
  const search = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  const link = (change) => `#/runs?${search({ ...filter, before: "", ...change })}`;
  const setter = (name) => (value) => (location.hash = link({ [name]: value.trim() }));
  const text = (label, name) =>
    h("label.field", null, h("span", null, label), h("input", { type: "search", value: filter[name], onchange: (event) => setter(name)(event.target.value) }));
  const filtered = Object.values(filter).some(Boolean);
  const clear = h("a", { href: "#/runs" }, "Clear the filters");
  return {
    title: "Runs",
    load: () => getAll({ page: `runs?${search({ ...filter, limit: PAGE })}`, groups: "groups" }),
    view: ({ page, groups }) => [
      heading("Runs", !self().admin && "Your own, and those of the groups on which you have the view grant"),
      card(null,
        h("div.filters", { role: "search" },
          select("State", [["", "any"], ...STATES.map((state) => [state])], filter.state, setter("state")),
          select("Group", [["", "any"], ...[...new Set([...groups.map((group) => group.name), filter.group])].filter(Boolean).map((name) => [name])],
            filter.group, setter("group")),
          text("Owner", "owner"),
          text("Name contains", "name"),
          h("label.field", null, h("span", null, "Go to ID"), h("input", { type: "search", placeholder: "run-42", onchange: (event) => goTo(event.target.value) })),
          filtered && page.runs.length > 0 && clear),
        page.runs.length > 0 && runTable(page.runs),
        page.runs.length === 0 && (filtered
          ? empty("No run matches", clear)
          : empty(self().admin ? "There are no runs yet" : "There is no run that you may see", "Start one with ", command("sparkyard submit app.py"), ".")),
        (filter.before || page.next) && h("nav.spread", { "aria-label": "Pages" },
          h("span", null, filter.before && h("a", { href: link({}) }, "← Newest")),
          page.next && h("a", { href: link({ before: page.next }) }, "Older →"))),
    ],
  };
}

/** Opens a run by its ID, or by the number in that. */
function goTo(typed) {
  const id = typed.trim().toLowerCase().replace(/^\d+$/, "run-$&");
  if (id) location.hash = path`#/runs/${id}`;
}

const runTable = (list) =>
  table(list, {
    Run: (run) => runLink(run.id),
    Name: (run) => [h("span.name", null, run.name), run.cause && h("span.cause.notes", { title: run.cause }, run.cause)],
    State: (run) => badge(run.state),
    Owner: (run) => run.owner,
    Group: (run) => groupLink(run.group),
    "#CU": (run) => run.booked_cu,
    "#Attempts": (run) => run.started,
    "#Submitted": (run) => time(run.submitted_at),
    "#Took": took,
  }, (run) => run.id);
