export const number = (n = 0) => n.toLocaleString("en-US", { maximumFractionDigits: 2 });

export const count = (n = 0, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

/** Shows the two largest units of a length of time. */
export function duration(seconds) {
  seconds = Math.max(0, seconds);
  if (seconds < 9.95) return `${+seconds.toFixed(1)}s`;
  const s = Math.round(seconds);
  const parts = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "m"], [s % 60, "s"]];
  const first = parts.findIndex(([n]) => n > 0);
  return parts.slice(first, first + 2).filter(([n]) => n > 0).map((part) => part.join("")).join(" ");
}

/** Shows a length of time as the API sends it, in nanoseconds. */
export const nanos = (n) => duration(n / 1e9);

/** The seconds between two of the API's times. Without the second, until now. */
export const between = (from, to) => ((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000;

export const clock = (date, second) =>
  date.toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit", second: second ? "2-digit" : undefined, hourCycle: "h23" });

/** Shows a time in the browser's zone, with its day unless that is today. */
export function moment(text) {
  const date = new Date(text);
  const today = date.toDateString() === new Date().toDateString();
  return (today ? "" : `${date.toLocaleDateString(undefined, { month: "short", day: "numeric" })}, `) + clock(date, true);
}

export function bytes(n = 0) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${+(n / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const ended = (run) => ["succeeded", "failed", "cancelled"].includes(run.state);

/** The time from a run's first admission to its end, or until now. */
export function took(run) {
  const start = run.first_admitted_at ?? run.admitted_at;
  return start && duration(between(start, run.ended_at));
}
