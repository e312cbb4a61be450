package sizing_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/jobspecs/submit"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/sizing"
)

const (
	minute = 60_000
	mib    = 1 << 20
)

var unit = model.CUSize{Cores: 1, MemoryMB: 4096}

// resolve sizes a command line as a server would. As in a shell's history, later flags replace earlier ones.
func resolve(t *testing.T, flags string) settings.Resolved {
	t.Helper()
	command, err := submit.Parse(append(strings.Fields(flags), "local:/app.py"), func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := settings.Resolve(settings.Input{
		Program: command.Submission.Program, Engine: &model.Engine{CU: unit}, Group: &model.GroupSpec{Type: model.GroupML},
	})
	if err != nil {
		t.Fatalf("%s: %v", flags, err)
	}
	return resolved
}

// busyRun took a minute, kept all its cores busy, and had 500 MiB live in each heap.
func busyRun(t *testing.T, flags string) sizing.Run {
	t.Helper()
	resolved := resolve(t, flags)
	count := max(resolved.Shape.InitialExecutors, resolved.Shape.MinExecutors)
	r := sizing.Of(&model.Run{Shape: resolved.Shape, State: model.RunSucceeded, Started: 1, ExecutorsStarted: count}, resolved.Spec, unit)
	use := func(tasks, cores int) model.RoleUse {
		return model.RoleUse{Measured: tasks, ProcessUse: model.ProcessUse{
			PeakMemoryMB: 1500, LiveHeapMB: 500, OutsideHeapMB: 400, Millis: int64(tasks) * minute, CPUMillis: int64(tasks*cores) * minute,
		}}
	}
	r.Used.Driver = use(1, r.Driver.Cores)
	if slots := count * r.Executor.Cores; slots > 0 {
		room := int64(slots) * minute
		r.Used.Executors = use(count, r.Executor.Cores)
		r.Used.Spark = &model.SparkWork{Final: true, TaskMillis: room, SlotMillis: room, MostSlots: slots, Busy: []model.BusyTime{{Millis: minute, TaskMillis: room}}}
	}
	return r
}

func running(tasks int64) func(*sizing.Run) {
	return func(r *sizing.Run) { r.Used.Spark.Busy[0].TaskMillis = tasks * minute }
}

func with(edits ...func(*sizing.Run)) func(*sizing.Run) {
	return func(r *sizing.Run) {
		for _, edit := range edits {
			edit(r)
		}
	}
}

func skewed(s model.Stage) func(*sizing.Run) { return func(r *sizing.Run) { r.Used.Spark.Skewed = &s } }
func finest(s model.Stage) func(*sizing.Run) { return func(r *sizing.Run) { r.Used.Spark.Finest = &s } }
func spilled(megabytes int64) func(*sizing.Run) {
	return func(r *sizing.Run) {
		r.Used.Spark.Spilled = &model.Stage{Tasks: 200, ShuffleReadBytes: 100_000 * mib, SpilledMemoryBytes: megabytes * mib}
	}
}

func TestAdvice(t *testing.T) {
	const copied = "--executor-cores 4 --executor-memory 16g --num-executors 2"
	hotKey := model.Stage{Tasks: 200, MedianMillis: 500, LongestMillis: 40_000, MedianRecords: 10, LongestRecords: 900, ShuffleReadBytes: 2000 * mib}
	for name, c := range map[string]struct {
		flags string
		edit  func(*sizing.Run)
		// rules are the findings, says is in one of them or in what is unknown, and cu is what their flags make of the run.
		rules, says string
		cu          int
	}{
		"the defaults":          {cu: 3},
		"cores that are busy":   {flags: "--executor-cu 4 --driver-cu 2", cu: 10},
		"a heap that is needed": {flags: copied, edit: func(r *sizing.Run) { r.Used.Executors.LiveHeapMB = 7800 }, cu: 11},
		"Python needs the room": {flags: copied, edit: func(r *sizing.Run) { r.Used.Executors.OutsideHeapMB = 13_000 }, cu: 11},

		"large executors":     {flags: copied, rules: "too_much_memory", says: "500.0 MiB live in a heap of 16.0 GiB", cu: 9},
		"a large driver":      {flags: "--driver-cores 1 --driver-memory 12g", rules: "too_much_memory", says: "1 CU (1 core, 4.0 GiB) in place of 4", cu: 3},
		"a large script":      {flags: "--driver-only --driver-cores 1 --driver-memory 12g --conf spark.driver.memoryOverhead=1g", rules: "too_much_memory", cu: 1},
		"a lost executor":     {flags: copied, edit: func(r *sizing.Run) { r.ExecutorsStarted++ }, says: "the measure of 1 executor is missing", cu: 11},
		"no report of Spark":  {flags: copied, edit: func(r *sizing.Run) { r.Used.Spark = nil }, says: "no report of Spark's tasks", cu: 11},
		"a run that is young": {flags: copied, edit: func(r *sizing.Run) { r.Succeeded = false }, says: "once the run has succeeded", cu: 11},
		"an old stream": {
			flags: copied, edit: func(r *sizing.Run) { r.Succeeded, r.Used.Driver.Millis = false, 60*minute }, rules: "too_much_memory", cu: 9,
		},

		"out of memory": {edit: func(r *sizing.Run) { r.Succeeded, r.Used.Executors.OutOfMemory = false, 2 }, rules: "too_little_memory", says: "2 executors ran out", cu: 5},
		"a larger retry": {rules: "too_little_memory", says: "from the start", cu: 4, edit: func(r *sizing.Run) {
			r.Used.Driver.OutOfMemory, r.Driver.CU, r.Driver.HeapMB, r.Driver.LimitMB = 1, 2, 6000, 8192
		}},
		"near the limit":   {flags: "--driver-cu 1", edit: func(r *sizing.Run) { r.Used.Driver.PeakMemoryMB = 4000 }, rules: "too_little_memory", cu: 4},
		"a small heap":     {flags: "--driver-memory 512m", edit: func(r *sizing.Run) { r.Used.Driver.OutOfMemory = 1 }, rules: "too_little_memory", says: "all the memory of its 1 CU", cu: 3},
		"a full heap":      {edit: func(r *sizing.Run) { r.Used.Executors.LiveHeapMB, r.Used.Spark.GCMillis = 2500, minute }, rules: "too_little_memory", says: "took 50%", cu: 5},
		"short-lived junk": {edit: func(r *sizing.Run) { r.Used.Spark.GCMillis = minute }, cu: 3},

		"too many executors": {flags: "--num-executors 8", edit: running(3), rules: "idle_cores", says: "62% of that room was idle", cu: 4},
		"too many at the least": {
			flags: "--conf spark.dynamicAllocation.minExecutors=8", edit: running(3), rules: "idle_cores", says: "maxExecutors=3", cu: 4,
		},
		"too many cores":  {flags: "--executor-cu 8 --num-executors 1", edit: running(2), rules: "too_much_memory idle_cores", cu: 3},
		"an idle driver":  {flags: "--driver-cores 4", edit: func(r *sizing.Run) { r.Used.Driver.CPUMillis = minute / 4 }, rules: "too_much_memory idle_cores", cu: 3},
		"a barrier stage": {flags: "--num-executors 8", edit: with(running(1), func(r *sizing.Run) { r.Used.Spark.BarrierTasks = 8 }), cu: 9},
		"a large cache":   {flags: "--num-executors 8", edit: with(running(1), func(r *sizing.Run) { r.Used.Executors.LiveHeapMB = 1400 }), cu: 9},
		"bursts that need all cores": {flags: "--num-executors 8", cu: 9, edit: func(r *sizing.Run) {
			r.Used.Spark.Busy = []model.BusyTime{{Millis: 35_000}, {Millis: 25_000, TaskMillis: 8 * 25_000}}
		}},

		"a hot key":          {flags: "--num-executors 8", edit: with(running(2), skewed(hotKey)), rules: "skew", says: "ThresholdInBytes=10m", cu: 9},
		"one slow task":      {edit: skewed(model.Stage{Tasks: 8, MostAtOnce: 2, MedianMillis: 90, NextLongestMillis: 900, LongestMillis: 9000}), rules: "skew", cu: 3},
		"slow first tasks":   {edit: skewed(model.Stage{Tasks: 8, MostAtOnce: 2, MedianMillis: 90, NextLongestMillis: 8000, LongestMillis: 9000}), cu: 3},
		"a hitch in a week":  {edit: with(skewed(hotKey), func(r *sizing.Run) { r.Used.Spark.Busy[0].Millis *= 10_000 }), cu: 3},
		"spill":              {flags: copied, edit: spilled(240_000), rules: "spill", says: "spark.sql.shuffle.partitions=600", cu: 11},
		"a little spill":     {edit: spilled(20), cu: 3},
		"tiny tasks":         {edit: finest(model.Stage{Tasks: 5000, MedianMillis: 20, ShuffleReadBytes: mib}), rules: "tiny_tasks", says: "partitions=50", cu: 3},
		"a few short tasks":  {edit: finest(model.Stage{Tasks: 600, MedianMillis: 20}), cu: 3},
		"tiny files read":    {edit: func(r *sizing.Run) { r.Used.Spark.FilesRead = model.Files{Count: 900, Bytes: 9 * mib} }, rules: "tiny_files", says: "900 files of 10.2 KiB", cu: 3},
		"tiny files written": {edit: func(r *sizing.Run) { r.Used.Spark.FilesWritten = model.Files{Count: 900, Bytes: 300 * mib} }, rules: "tiny_files", says: "repartition(3)", cu: 3},
		"large files":        {edit: func(r *sizing.Run) { r.Used.Spark.FilesRead = model.Files{Count: 900, Bytes: 90_000 * mib} }, cu: 3},
		"all faults of the work": {rules: "skew spill tiny_tasks", cu: 3,
			edit: with(skewed(hotKey), spilled(400_000), finest(model.Stage{Tasks: 5000, MedianMillis: 20, ShuffleReadBytes: mib}))},
	} {
		t.Run(name, func(t *testing.T) {
			r := busyRun(t, c.flags)
			if c.edit != nil {
				c.edit(&r)
			}
			findings, said := r.Advise()
			var rules []string
			flags := map[string]string{}
			for _, f := range findings {
				rules, said = append(rules, f.Rule), slices.Concat(said, []string{f.Evidence, f.Remedy}, f.Flags)
				for _, flag := range f.Flags {
					name := flag[:strings.LastIndexAny(flag, " =")]
					if other, set := flags[name]; set && other != flag {
						t.Errorf("%s contradicts %s", flag, other)
					}
					flags[name] = flag
				}
			}
			all := strings.Join(said, "\n")
			if strings.Join(rules, " ") != c.rules || !strings.Contains(all, c.says) || (c.rules+c.says == "" && all != "") {
				t.Errorf("got %q, want %q with %q:\n%s", rules, c.rules, c.says, all)
			}
			shape := resolve(t, c.flags+" "+strings.Join(slices.Collect(maps.Values(flags)), " ")).Shape
			if cu := shape.DriverCU + shape.InitialExecutors*shape.ExecutorCU; cu != c.cu {
				t.Errorf("the flags make a run of %d CU, want %d:\n%s", cu, c.cu, all)
			}
		})
	}
}

func TestTimeWithFewerSlots(t *testing.T) {
	work := &model.SparkWork{MostSlots: 16, Busy: []model.BusyTime{{Millis: 10_000}, {Millis: 80_000, TaskMillis: 80_000}, {Millis: 10_000, TaskMillis: 160_000}}}
	for slots, want := range map[int]time.Duration{32: 100 * time.Second, 16: 100 * time.Second, 4: 130 * time.Second, 1: 250 * time.Second} {
		if got := sizing.TimeWith(work, slots); got != want {
			t.Errorf("with %d slots: %s, want %s", slots, got, want)
		}
	}
	if got := sizing.SlotsNeeded(work, 1.1); got != 8 {
		t.Errorf("%d slots are needed, want 8", got)
	}
}
