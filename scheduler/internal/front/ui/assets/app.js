// The frame around the pages: signing in, routing and refreshing.
//
// A page is a function of {name, query, self, signal} that returns {title, load, view}.
// load fetches its data, every few seconds, and view describes that data.

import * as api from "./api.js";
import { h, render } from "./dom.js";
import { sentence } from "./format.js";
import { group } from "./pages/group.js";
import { overview } from "./pages/overview.js";
import { pools } from "./pages/pools.js";
import { queries, queryDetails } from "./pages/queries.js";
import { queue } from "./pages/queue.js";
import { run } from "./pages/run.js";
import { runs } from "./pages/runs.js";
import { servers } from "./pages/servers.js";
import { signInForm } from "./pages/sign-in.js";
import { sql } from "./pages/sql.js";
import { tokens } from "./pages/tokens.js";
import { workers } from "./pages/workers.js";
import { callout, empty, heading } from "./parts.js";

const REFRESH = 2000;

const SECTIONS = { "": ["Overview", overview], queue: ["Queue", queue], runs: ["Runs", runs], pools: ["Pools", pools],
  workers: ["Workers", workers], sql: ["SQL", sql], queries: ["Queries", queries], servers: ["Servers", servers] };
const DETAILS = { account: tokens, groups: group, runs: run, queries: queryDetails };

const missing = () => ({ title: "Not found", load: () => Promise.reject(new api.Refusal(404, "there is no such page")) });

const signedOutFor = sessionStorage.getItem("signed-out");
sessionStorage.removeItem("signed-out");

let self;
/** The page that is open, with its data, the error of its last load, and what ends it. */
let visit;

function navigate() {
  const [route, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, name] = route.split("/");
  const known = (pages) => Object.hasOwn(pages, section) && pages[section];
  const before = visit;
  before?.leave.abort();
  const query = new URLSearchParams(search);
  // A change of filters leaves the page, and the focus, where they are. Another page of the same list starts at its top.
  const filters = String(new URLSearchParams([...query].filter(([name]) => name !== "before")));
  const same = before?.route === route && before.filters !== filters;
  visit = { route, filters, section, leave: new AbortController(), data: same ? before.data : undefined, arriving: before && !same,
    focus: document.activeElement };
  const page = (name ? known(DETAILS) : known(SECTIONS)[1]) || missing;
  visit.page = page({ name, query, self: () => self, signal: visit.leave.signal });
  if (!same) scrollTo(0, 0);
  draw();
  refresh();
}

async function refresh() {
  const current = visit, turn = (current.turn = {});
  clearTimeout(current.timer);
  if (!api.token()) return;
  let data = current.data, error;
  try {
    // Only the leader can say who the user is, so a page that works without one does not wait for that.
    const known = self ?? api.get("self").then((answer) => (self = answer));
    if (current.page.worksWithoutLeader) known.catch?.(() => {});
    else await known;
    data = await current.page.load();
  } catch (failure) {
    error = failure;
  }
  if (current !== visit || turn !== current.turn) return;
  if (error?.status === 401) return signOut(error.message);
  // What the user may no longer see does not stay on show.
  Object.assign(current, { data: [400, 403, 404].includes(error?.status) ? undefined : data, error });
  draw();
  if (!document.hidden) current.timer = setTimeout(() => current === visit && refresh(), REFRESH);
}

/** Starts afresh, so that nothing of one user's is left for the next. */
function signOut(why = "") {
  api.signOut();
  sessionStorage.setItem("signed-out", why);
  location.reload();
}

function content({ page, data, error }) {
  if (data) return page.view(data);
  if (!error) return h("p.loading", { role: "status" }, "Loading…");
  const title = { 403: "You have no access to this", 404: "Not found", 400: "This address is not valid" }[error.status];
  return [heading(page.title), h("section.card", { role: "alert" }, title
    ? empty(title, sentence(error.message), " ", h("a", { href: "#/" }, "Go to the overview"))
    : empty("Nothing to show yet", sentence(error.message), " This page keeps trying."))];
}

function draw() {
  const root = document.getElementById("app");
  if (!api.token()) {
    document.title = "Sign in · Sparkyard";
    return render(root, signInForm(signedOutFor, navigate));
  }
  document.title = `${visit.page.title} · Sparkyard`;
  const section = visit.section === "groups" ? "" : visit.section;
  const focusPage = () => document.querySelector("h1")?.focus({ preventScroll: true });
  render(root,
    h("button.skip", { onclick: focusPage }, "Skip to the page"),
    h("header.top", null,
      h("span.brand", null, h("img", { src: "ui/icon.svg", alt: "" }), "Sparkyard"),
      h("nav", { "aria-label": "Sections" }, Object.entries(SECTIONS).map(([route, [label]]) =>
        h("a", { href: `#/${route}`, "aria-current": route === section && "page" }, label))),
      h("a.user", { href: "#/account/tokens", title: "Your tokens" }, self?.name),
      h("button", { onclick: () => signOut() }, "Sign out")),
    h("main", { key: `at ${visit.route}` },
      visit.data && visit.error && callout("bad", "These figures are out of date", h("p", null, sentence(visit.error.message), " This page keeps trying.")),
      content(visit)));
  if (visit.arriving && (visit.data || visit.error)) {
    visit.arriving = false;
    // A user who has moved on while the page was loading keeps their place.
    if ([visit.focus, document.body].includes(document.activeElement)) focusPage();
  }
}

addEventListener("hashchange", navigate);
addEventListener("redraw", draw);
addEventListener("reload", refresh);
addEventListener("storage", () => location.reload()); // Another tab has signed in or out.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
navigate();
