import { get, getAll, path, post } from "../api.js";
import { h } from "../dom.js";
import { between, bytes, count, duration, ended, nanos, number, sentence } from "../format.js";
import { action, ask, badge, bar, callout, capped, card, command, facts, groupLink, heading, runLink, table, time } from "../parts.js";
import { logViewer } from "./logs.js";
import { usedAndBooked } from "./used.js";

export function run({ name: id, self, signal }) {
  const logs = logViewer(id, signal);
  // The list of logs is read from the blob store, so it is fetched only when it may have changed.
  let listed = {};
  return {
    title: id,
    async load() {
      const run = await get(path`runs/${id}`);
      const short = run.state !== "running" || run.wanted_executors > run.executors;
      const stage = [run.attempt, run.started, run.executors_started, run.tasks].join();
      if (stage !== listed.stage) listed = await get(path`runs/${id}/log-tasks`).then((names) => ({ stage, names }), (error) => ({ names: listed.names, error }));
      const more = await getAll({ why: !ended(run) && short && path`runs/${id}/explain`, advice: ended(run) && run.used && path`runs/${id}/advice` });
      return { run, listed, ...more };
    },
    view: ({ run, listed, why, advice }) => [
      heading([run.name, badge(run.state)], [`${run.id} · by ${run.owner} in `, groupLink(run.group)], actions(run, self())),
      run.cause && ended(run) && callout(run.state === "failed" ? "bad" : "", run.state === "failed" ? "Why it failed" : "Why it ended", h("p.exact", null, run.cause)),
      why && (why.rule || why.nomad || run.state === "queued") && waiting(why),
      h("div.pair", null, card("Timeline", phases(run), events(run)), card("Details", details(run))),
      (run.task_list || run.lost) && card("Driver and executors", run.task_list && capped(tasks(run)), run.lost && lost(run)),
      run.used && card("Used and booked", usedAndBooked(run.used, advice)),
      run.attempt > 0 && card("Logs", logs(run, listed)),
      run.conf && card(null, h("details", null, h("summary", null, "Spark settings"),
        facts(Object.entries(run.conf).map(([key, value]) => [command(key), value])))),
    ],
  };
}

function actions(run, self) {
  async function openSpark() {
    const link = await post(path`runs/${run.id}/spark-ui`);
    open(link.path, "_blank", "noopener");
  }
  async function cancel() {
    const { state } = await post(path`runs/${run.id}/cancel`);
    if (state !== "cancelled") ask("There was nothing to cancel", `${run.id} had already ${state}.`);
  }
  const history = ended(run) || run.history;
  const hasSpark = run.mode !== "client" && !run.plain && run.started > 0;
  const uiOff = /^\s*false\s*$/i.test(run.conf?.["spark.ui.enabled"]);
  return [
    hasSpark && (history || !uiOff) && action(history ? "Open Spark history" : "Open Spark UI", openSpark, { kind: "primary" }),
    !ended(run) && (self.admin || self.name === run.owner) && action("Cancel run", cancel, {
      question: [`Cancel ${run.id}?`, "Its driver and executors are stopped, and it is not tried again."],
    }),
  ];
}

const waiting = (why) =>
  callout("wait", why.position ? `Why it waits, at place ${why.position} of ${why.queue_length}` : "Why it waits",
    h("p", null, sentence(why.reason)),
    why.nomad && h("p", null, `Nomad says: ${why.nomad}`),
    why.estimate && h("p", null, "It is likely to start at ", time(why.estimate), `, judging by ${why.basis}.`),
    why.holders && h("p", null, "The capacity is held by ", why.holders.map((holder, i) =>
      [i > 0 && ", ", holder.run ? runLink(holder.run) : "another user's run", ` (${holder.cu} CU in ${holder.group || "another group"})`]), "."));

/** Shows the latest attempt as spans of waiting, starting and running. */
function phases(run) {
  const starts = [["queued", run.queued_at ?? run.submitted_at], ["initializing", run.admitted_at], ["running", run.running_at]]
    .filter(([, at], i, all) => at && between(all[0][1], at) >= 0);
  const spans = starts.map(([name, at], i) => [name, Math.max(0, between(at, starts[i + 1]?.[1] ?? run.ended_at))]);
  return h("div.phases", null,
    bar(spans.reduce((total, [, seconds]) => total + seconds, 0), ...spans),
    h("p.key", null, spans.map(([name, seconds]) => h("span", null, h("i", { class: name }), `${name} `, h("b", null, duration(seconds))))));
}

const events = (run) =>
  h("div.latest", null, h("ol.events", null, run.events?.map((event) =>
    h("li", null, time(event.at), h("span.notes", null, `+${duration(between(run.submitted_at, event.at))}`), h("span", null, event.text)))));

/** A supervised run has no limit on its attempts, only on its failures within a window. */
function attempts({ started, retry, restarts }) {
  if (retry.unlimited) return `${number(started)} of unlimited`;
  if (retry.window) return `${number(started)}, until ${retry.max_attempts} fail within ${nanos(retry.window)}`;
  return `${number(started)} of ${retry.max_attempts + (restarts?.excused ?? 0)}`;
}

function details(run) {
  const executors = run.max_executors >= 2 ** 20 ? `${run.min_executors} or more` : [...new Set([run.min_executors, run.max_executors])].join(" to ");
  const progress = (counts) => counts && Object.entries(counts).filter(([, n]) => n > 0).map(([state, n]) => `${number(n)} ${state}`).join(", ");
  return facts([
    ["Shows", run.history && runLink(run.history)],
    ["Spark", `${run.runtime}, in ${run.mode} mode on engine ${run.engine}`],
    ["Pool", run.pool && [h("a", { href: "#/pools" }, run.pool), run.start && (run.start.warm ? ", started warm" : `, started cold: ${run.start.reason}`)]],
    ["Application", run.application],
    ["Driver", run.driver_cu ? `${run.driver_cu} CU` : "on its owner's machine"],
    ["Spark UI", run.mode === "client" && run.driver?.ui],
    ["Executors", run.max_executors ? `${executors}, with ${run.executor_cu} CU each` : "none"],
    ["Executors now", run.state === "running" && run.max_executors > 0 && `${number(run.executors)}, and Spark wants ${number(run.wanted_executors)}`],
    ["Spark jobs", progress(run.progress?.jobs)],
    ["Spark stages", progress(run.progress?.stages)],
    ["Spark tasks", progress(run.progress?.tasks)],
    ["Usage", ended(run) ? `${number((run.cu_millis ?? 0) / 60_000)} CU-minutes` : `${number(run.booked_cu)} CU now`],
    ["Exit code", run.exit_code],
    ["Attempts", run.retry && attempts(run)],
    ["Priority", run.priority],
    ["Preemptible", run.preemptible && "yes"],
    ["Time limit", run.max_run_time && nanos(run.max_run_time)],
    ["Deadline", time(run.deadline)],
    ["Labels", Object.entries(run.labels ?? {}).map((label) => label.join("=")).join(", ")],
  ]);
}

const tasks = (run) =>
  table(run.task_list, {
    Name: (task) => h("span.nowrap", null, task.name),
    State: (task) => badge(task.state),
    "#CU": (task) => task.cu,
    Worker: (task) => task.worker,
    Since: (task) => time(task.since),
    "#Busy with": (task) => task.load && count(task.load.tasks, "task"),
    "#Shuffle": (task) => task.load && bytes(task.load.shuffle_bytes),
    "#Cached": (task) => task.load && bytes(task.load.cached_bytes),
    Note: (task) => task.note,
  }, (task) => task.name);

const lost = (run) =>
  table(run.lost, {
    "Failed executor": (executor) => h("span.nowrap", null, `executor-${executor.number}`),
    Cause: (executor) => h("span.exact", null, executor.cause),
  });
