package sizing

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

const (
	mib = 1 << 20

	// A stage is skewed if its longest task takes leastSkewMillis, leastSkewShare of the run, and unevenTime times the median.
	leastSkewShare  = 0.02
	leastSkewMillis = 5_000
	unevenTime      = 5
	unevenRecords   = 3

	leastSpilledBytes = 100 * mib

	// The driver picks the stage and the files to report by these two bounds too, in StageWork.java and SmallFiles.java.
	tinyTaskMillis = 200
	tinyFileBytes  = 2 * mib
	manyTasks      = 1000
	manyFiles      = 100
	// goodTaskMillis is long enough for a task's start to cost little.
	goodTaskMillis = 2_000

	keyAdaptive      = "spark.sql.adaptive.enabled"
	keyAdvisoryBytes = "spark.sql.adaptive.advisoryPartitionSizeInBytes"
	keyPartitions    = "spark.sql.shuffle.partitions"
	keyFileBytes     = "spark.sql.files.maxPartitionBytes"
	keyOpenCost      = "spark.sql.files.openCostInBytes"
)

func (r Run) skew() []Finding {
	work := r.Used.Spark
	s := work.Skewed
	if s == nil || s.LongestMillis < max(leastSkewMillis, unevenTime*s.MedianMillis) ||
		float64(s.LongestMillis) < leastSkewShare*float64(TimeWith(work, work.MostSlots).Milliseconds()) {
		return nil
	}
	finding := Finding{Rule: Skew, Evidence: fmt.Sprintf("In stage %d, the longest of %d tasks took %s, and the median %s.",
		s.ID, s.Tasks, seconds(s.LongestMillis), seconds(s.MedianMillis))}
	if s.LongestRecords <= unevenRecords*s.MedianRecords {
		// An executor's first tasks are slow too, while it loads code. That slows all that start together, not one.
		if s.MostAtOnce < 2 || s.LongestMillis < unevenTime*s.NextLongestMillis {
			return nil
		}
		finding.Remedy = "That task read no more records than the others. Look in Spark's UI for records that are slow to process, or for a slow worker."
		return []Finding{finding}
	}
	finding.Evidence += fmt.Sprintf(" It read %d records, and the median task %d.", s.LongestRecords, s.MedianRecords)
	if s.ShuffleReadBytes > s.InputBytes {
		finding.Remedy = "A few keys have most of the rows. In a join, these settings have Spark split them. Otherwise filter such keys out, or add a random part to them."
		finding.Flags = append(r.switchOn(keyAdaptive, "spark.sql.adaptive.skewJoin.enabled"),
			conf("spark.sql.adaptive.forceOptimizeSkewedJoin", true),
			conf("spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes", share(s.ShuffleReadBytes, s.Tasks)))
		if r.spill() == nil {
			finding.Flags = append(finding.Flags, conf(keyAdvisoryBytes, share(s.ShuffleReadBytes, s.Tasks)))
		}
	} else {
		finding.Remedy = "One part of the input is far larger than the rest. Read it in smaller pieces or, if it cannot be split, as with gzip, repartition after reading."
		if r.spill() == nil {
			finding.Flags = []string{conf(keyFileBytes, share(s.InputBytes, s.Tasks))}
		}
	}
	return []Finding{finding}
}

func (r Run) spill() []Finding {
	work := r.Used.Spark
	s := work.Spilled
	if s == nil || s.SpilledMemoryBytes < leastSpilledBytes {
		return nil
	}
	// Spark lets running tasks share 60% of the heap. With twice the tasks that would just fit, uneven ones fit too.
	room := 0.6 * float64(max(1, r.Executor.HeapMB-reservedHeapMB)) * mib / float64(r.executorSlots())
	tasks := 2 * (s.Tasks + int(math.Ceil(float64(s.SpilledMemoryBytes)/room)))
	finding := Finding{
		Rule: Spill,
		Evidence: fmt.Sprintf("Stage %d, with %s, moved %s from memory to disk, where it took %s. The whole run spilled %s.",
			s.ID, model.Plural(s.Tasks, "task"), text.Bytes(s.SpilledMemoryBytes), text.Bytes(s.SpillBytes), text.Bytes(work.SpillBytes)),
		Remedy: fmt.Sprintf("Split that stage into about %d tasks. If the code sets its number of partitions, raise that.", tasks),
	}
	switch {
	case s.ShuffleReadBytes > s.InputBytes:
		finding.Flags = []string{conf(keyAdvisoryBytes, share(s.ShuffleReadBytes, tasks))}
		if tasks > r.shufflePartitions() {
			finding.Flags = append(finding.Flags, conf(keyPartitions, tasks))
		}
	case s.InputBytes > 0:
		finding.Flags = []string{conf(keyFileBytes, share(s.InputBytes, tasks))}
	default:
		finding.Flags = []string{conf("spark.default.parallelism", tasks)}
	}
	return []Finding{finding}
}

func (r Run) tinyTasks() []Finding {
	work := r.Used.Spark
	s := work.Finest
	if s == nil || s.Tasks < manyTasks || s.MedianMillis >= tinyTaskMillis {
		return nil
	}
	tasks := max(2*work.MostSlots, int(int64(s.Tasks)*s.MedianMillis/goodTaskMillis))
	if 2*tasks > s.Tasks {
		return nil
	}
	finding := Finding{
		Rule:     TinyTasks,
		Evidence: fmt.Sprintf("Stage %d had %d tasks, and the median took %s.", s.ID, s.Tasks, seconds(s.MedianMillis)),
		Remedy:   fmt.Sprintf("About %d tasks would do. If the code sets its number of partitions, lower that.", tasks),
	}
	switch {
	case r.spill() != nil:
		// The settings hold for all stages, and another needs more tasks. Adaptive execution sizes each by itself.
		finding.Flags = r.switchOn(keyAdaptive, "spark.sql.adaptive.coalescePartitions.enabled")
	case s.ShuffleReadBytes > s.InputBytes:
		finding.Flags = []string{conf(keyPartitions, tasks)}
	case s.InputBytes > 0:
		finding.Flags = []string{conf("spark.sql.files.maxPartitionNum", tasks)}
	default:
		finding.Flags = []string{conf("spark.default.parallelism", tasks)}
	}
	return []Finding{finding}
}

func (r Run) tinyFiles() (findings []Finding) {
	work := r.Used.Spark
	tiny := func(f model.Files) bool { return f.Count >= manyFiles && f.Bytes/f.Count < tinyFileBytes }
	if f := work.FilesRead; tiny(f) {
		findings = append(findings, Finding{
			Rule: TinyFiles, Evidence: fmt.Sprintf("One scan read %d files of %s on average.", f.Count, text.Bytes(f.Bytes/f.Count)),
			Remedy: "Have the job that writes them make fewer, larger files. Until then, this setting gives each task more of them.",
			Flags:  []string{conf(keyOpenCost, 256<<10)},
		})
	}
	if f := work.FilesWritten; tiny(f) {
		finding := Finding{
			Rule: TinyFiles, Evidence: fmt.Sprintf("One write made %d files of %s on average.", f.Count, text.Bytes(f.Bytes/f.Count)),
			Remedy: fmt.Sprintf("Call repartition(%d) before writing or, with partitionBy, repartition by the same columns.", 1+f.Bytes/(128*mib)),
		}
		if work.ShuffleReadBytes > 0 {
			finding.Remedy += " If the write follows a join or an aggregation, these settings may be enough."
			finding.Flags = append(r.switchOn(keyAdaptive, "spark.sql.adaptive.coalescePartitions.enabled"),
				conf("spark.sql.adaptive.coalescePartitions.parallelismFirst", false))
		}
		findings = append(findings, finding)
	}
	return findings
}

// switchOn returns flags for those of some settings, all on by default, that the run has switched off.
func (r Run) switchOn(keys ...string) (flags []string) {
	for _, key := range keys {
		if strings.EqualFold(r.Conf[key], "false") {
			flags = append(flags, conf(key, true))
		}
	}
	return flags
}

func (r Run) shufflePartitions() int {
	if n, err := strconv.Atoi(r.Conf[keyPartitions]); err == nil {
		return n
	}
	return 200
}

// share is one task's part of some bytes, as the value of a setting.
func share(bytes int64, tasks int) string {
	return fmt.Sprintf("%dm", max(1, bytes/int64(max(1, tasks))/mib))
}
