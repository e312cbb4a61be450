// What a run used beside what it booked, and the advice that follows from it.

import { h } from "../dom.js";
import { bytes, count, duration, number, sentence } from "../format.js";
import { callout, command, facts, table } from "../parts.js";

const megabytes = (n) => bytes(n * 2 ** 20);

export function usedAndBooked({ driver, executors, spark }, advice) {
  const roles = [["Driver", driver], ["Each executor", executors]].filter(([, use]) => use);
  const unmeasured = (driver?.unmeasured ?? 0) + (executors?.unmeasured ?? 0);
  return [
    roles.length > 0 && table(roles, {
      Task: ([name]) => name,
      "#Peak memory": ([, use]) => `${megabytes(use.peak_memory_mb ?? 0)} of ${megabytes(use.booked.memory_mb)}`,
      "#Live heap": ([, use]) => use.live_heap_mb && `${megabytes(use.live_heap_mb)} of ${megabytes(use.booked.heap_mb)}`,
      "#Cores, on average": ([, use]) => use.millis > 0 && `${number(use.cpu_millis / use.millis)} of ${use.booked.cores}`,
      "#CPU time in all": ([, use]) => duration(use.cpu_millis / 1000),
    }),
    unmeasured > 0 && h("p.notes", null, `These are lower bounds: ${count(unmeasured, "task")} could not be measured to the end.`),
    spark && sparkWork(spark),
    advice?.findings.map(finding),
    advice?.unknown?.map((text) => h("p.notes", null, sentence(text))),
  ];
}

const sparkWork = (work) =>
  facts([
    ["Task time", work.task_millis > 0 && `${duration(work.task_millis / 1000)}, of which ${Math.round((100 * work.gc_millis) / work.task_millis)}% collecting garbage`],
    ["Shuffle", `${bytes(work.shuffle_write_bytes)} written, ${bytes(work.shuffle_read_bytes)} read`],
    ["Spill", bytes(work.spill_bytes)],
    ["Skew", work.skewed_stage && skew(work.skewed_stage)],
  ]);

const skew = (stage) =>
  `in stage ${stage.id}, the longest task took ${duration(stage.longest_millis / 1000)} and the median ${duration(stage.median_millis / 1000)}`;

const finding = ({ rule, evidence, remedy, flags }) =>
  callout("wait", `Advice: ${rule.replaceAll("_", " ")}`,
    h("p", null, sentence(evidence), " ", sentence(remedy)),
    flags && h("p", null, command(flags.join(" "))));
