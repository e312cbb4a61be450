package io.sparkyard.spark;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;

/** Splits the time in which a run has executors by how many tasks are running: none, 1, 2, 3 to 4, 5 to 8, and so on. */
final class BusyTimes {
  /** MaxBusyTimes in used.go. */
  private static final int CLASSES = 24;

  private final long[] millis = new long[CLASSES];
  private final long[] taskMillis = new long[CLASSES];
  private long slotMillis;
  private int slots;
  private int mostSlots;
  private int running;
  private long changedAt;

  /** Adds slots and running tasks, or takes some away. Events are not quite in order, so time never goes back. */
  void change(long time, int addedSlots, int addedTasks) {
    long passed = since(time);
    millis[present()] += passed;
    taskMillis[present()] += passed * busy();
    slotMillis += passed * slots;
    changedAt = Math.max(changedAt, time);
    slots += addedSlots;
    running += addedTasks;
    mostSlots = Math.max(mostSlots, slots);
  }

  int slots() {
    return slots;
  }

  void clear(long time) {
    change(time, -slots, -running);
  }

  private long since(long time) {
    return slots == 0 ? 0 : Math.max(0, time - changedAt);
  }

  /** A task's end may be told after the start of the next in its slot. */
  private int busy() {
    return Math.min(running, slots);
  }

  private int present() {
    return busy() == 0 ? 0 : Math.min(CLASSES - 1, 1 + Integer.SIZE - Integer.numberOfLeadingZeros(busy() - 1));
  }

  /** Writes the figures as they will be if nothing changes until now. Earlier events may still be on their way. */
  void write(ObjectNode json, long now) {
    long passed = since(now);
    json.put("slot_millis", slotMillis + passed * slots).put("most_slots", mostSlots);
    int last = CLASSES - 1;
    while (last > present() && millis[last] == 0) {
      last--;
    }
    ArrayNode classes = json.putArray("busy");
    for (int i = 0; i <= last; i++) {
      long open = i == present() ? passed : 0;
      classes.addObject().put("millis", millis[i] + open).put("task_millis", taskMillis[i] + open * busy());
    }
  }
}
