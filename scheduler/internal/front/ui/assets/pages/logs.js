// Follows one output of one of a run's tasks.

import { get, path } from "../api.js";
import { h, redraw } from "../dom.js";
import { bytes, sentence } from "../format.js";
import { action, choice, command, select, warning } from "../parts.js";
import { saveFile } from "../save.js";
import { Terminal } from "../terminal.js";

/** The size of the segments in which the servers keep a log. */
const SEGMENT = 256 << 10;
/** The page holds about this many characters. */
const KEPT = 4 * SEGMENT;

/** Returns the view of a run's logs. They are followed until the signal. */
export function logViewer(id, signal) {
  const text = Object.assign(document.createElement("pre"), { className: "log", tabIndex: 0, role: "region", ariaLabel: "Log" });
  // What the user has not chosen follows the run: to its latest attempt, and to stderr when it fails.
  const chosen = {};
  const choose = (name) => (value) => {
    chosen[name] = value;
    redraw();
  };
  let log;

  function open(task, stream) {
    log?.leave.abort();
    log = { task, stream, route: path`runs/${id}/logs?task=${task}&stream=${stream}`, terminal: new Terminal(text, KEPT), leave: new AbortController() };
    follow(log, AbortSignal.any([signal, log.leave.signal]));
  }

  return (run, { names: tasks = [], error }) => {
    const task = chosen.task ?? tasks[0], stream = chosen.stream ?? (run.state === "failed" || run.mode === "client" ? "stderr" : "stdout");
    if (!task) return h("p.notes", null, error ? sentence(error.message) : "No driver or executor has written a log.");
    if (task !== log?.task || stream !== log.stream) open(task, stream);
    const printer = printCommand(id, task, stream);
    return [
      h("div.filters", null,
        select("Task", [...new Set([...tasks, task])].map((name) => [name]), task, choose("task")),
        choice("Output", { stdout: "stdout", stderr: "stderr" }, stream, choose("stream")),
        log.offset > 0 && action("Download", () => download(log.route, `${id}-${task}-${stream}.log`, printer), { lengthy: true }),
        h("span.notes", { role: "status" }, status(log))),
      (log.skipped || log.terminal.cut) && h("p.notes", null, "This is the log's end. For all of it, download it or run ", command(printer), "."),
      text,
      warning(log.missing && `the log is incomplete: ${log.missing}`),
    ];
  };
}

function printCommand(id, task, stream) {
  const [role, number] = task.split("-");
  return `sparkyard run logs ${id} --${role === "driver" ? "attempt" : "executor"} ${number}${stream === "stderr" ? " --stderr" : ""}`;
}

function status(log) {
  if (log.error) return `${sentence(log.error.message)} Trying again…`;
  if (!log.offset) return log.done ? `It wrote nothing to ${log.stream}.` : `Nothing on ${log.stream} yet.`;
  return `${log.done ? "Complete" : "Following"}, ${bytes(log.offset)}`;
}

const bytesOf = (chunk) => Uint8Array.from(atob(chunk.data ?? ""), (letter) => letter.charCodeAt(0));

/** Finds the offset from which the page shows a log. */
async function lastFullSegment(route, signal) {
  const { offset: size = 0 } = await get(`${route}&tail=0`, { signal });
  return Math.max(0, Math.floor(size / SEGMENT) - 1) * SEGMENT;
}

async function follow(log, signal) {
  const decoder = new TextDecoder();
  for (; !log.done; redraw()) {
    try {
      log.offset ??= await lastFullSegment(log.route, signal);
      log.skipped ??= log.offset > 0;
      const chunk = await get(`${log.route}&offset=${log.offset}&wait=30s`, { signal });
      signal.throwIfAborted();
      const data = bytesOf(chunk);
      log.terminal.write(decoder.decode(data, { stream: !chunk.done }));
      Object.assign(log, { offset: log.offset + data.length, done: chunk.done, missing: chunk.missing, error: null });
    } catch (error) {
      if (signal.aborted) return;
      log.error = error;
      await new Promise((resolve) => setTimeout(resolve, 2000));
    }
  }
}

/** Saves all that the log holds now, byte for byte. */
const download = (route, name, printer) =>
  saveFile(name, "text/plain", printer, async (write) => {
    // Only the last segment is short of full.
    for (let offset = 0, data; !data || data.length === SEGMENT; offset += SEGMENT) {
      data = bytesOf(await get(`${route}&offset=${offset}`));
      await write(data);
    }
  });
