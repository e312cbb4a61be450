package cause_test

import (
	"compress/gzip"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/cause"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
)

const (
	failed   = `exit code 1: `
	captured = failed + `pyspark.errors.exceptions.captured.`
	// inJVM is an exception of Spark's, which PySpark turns into one of its own on some versions.
	inJVM = failed + `(org.apache.spark.Spark|pyspark.errors.exceptions.captured.)`
)

// causes has a pattern for the start of the cause of each failure in testdata/failures.py.
var causes = map[string]string{
	"column":    captured + `AnalysisException: \[UNRESOLVED_COLUMN.*prise`,
	"table":     captured + `AnalysisException: \[TABLE_OR_VIEW_NOT_FOUND.*orders`,
	"syntax":    captured + `ParseException: \[PARSE_SYNTAX_ERROR.*line 2, pos 5\)$`,
	"ambiguous": captured + `AnalysisException: \[AMBIGUOUS_REFERENCE`,
	"path":      captured + `AnalysisException: \[PATH_NOT_FOUND`,
	"exists":    captured + `AnalysisException: \[PATH_ALREADY_EXISTS`,
	"source":    inJVM + `ClassNotFoundException: \[DATA_SOURCE_NOT_FOUND.*delta`,
	"scheme":    failed + `org.apache.hadoop.fs.UnsupportedFileSystemException: No FileSystem for scheme "nofs"$`,
	"jdbc":      failed + `java.lang.ClassNotFoundException: com.example.Driver$`,
	"divide":    inJVM + `ArithmeticException: \[DIVIDE_BY_ZERO`,
	"cast":      inJVM + `NumberFormatException: \[CAST_INVALID_INPUT`,
	"parquet":   failed + `java.lang.RuntimeException: \S+ is not a Parquet file`,
	"malformed": inJVM + `RuntimeException: \[MALFORMED_CSV_RECORD`,
	"write":     failed + `java.io.IOException: this file system takes no files: write to another$`,
	"results":   inJVM + `Exception: .* is bigger than spark.driver.maxResultSize`,
	"huge-plan": captured + `AnalysisException: \[UNRESOLVED_COLUMN.*missing`,
	"method":    failed + `py4j.protocol.Py4JError: .* Method nothing\S+ \S+ does not exist$`,

	"udf":          failed + `ZeroDivisionError: integer division or modulo by zero$`,
	"udf-in-write": failed + `BadBatch: row 0$`,
	"rdd":          failed + `KeyError: 'REGION'$`,
	"module":       failed + `ModuleNotFoundError: No module named 'geocoder'$`,
	"crash":        inJVM + `Exception: Python worker exited unexpectedly.*, caused by java.io.EOFException$`,
	"stream":       failed + `BadBatch: batch 0 is empty$`,

	"pickle":      failed + `_pickle.PicklingError: Could not serialize object`,
	"attribute":   failed + `\S*AttributeError: .*price`,
	"types":       failed + `\S+PySparkTypeError: .*can not accept object`,
	"json":        failed + `json.decoder.JSONDecodeError: Expecting property name`,
	"assertion":   failed + `AssertionError$`,
	"source-code": failed + `SyntaxError: '\(' was never closed$`,
	"group":       failed + `ExceptionGroup: 2 loads failed`,
	"recursion":   failed + `RecursionError: maximum recursion depth exceeded$`,
	"chained":     failed + `BadBatch: the batch has no day$`,
	"in-handler":  failed + `KeyError: 'ALERT_ADDRESS'$`,
	"in-thread":   captured + `AnalysisException: \[TABLE_OR_VIEW_NOT_FOUND.*absent`,

	"survived-then-raise":   failed + `BadBatch: too few rows$`,
	"survived-then-message": failed + `the totals differ$`,
	"survived-then-1":       `exit code 1$`,
	"survived-then-3":       `exit code 3$`,
	"printed-then-message":  failed + `no orders arrived today$`,
	"warned-then-4":         `exit code 4$`,

	"jvm-column":     failed + `org.apache.spark.sql.AnalysisException: \[UNRESOLVED_COLUMN`,
	"jvm-syntax":     failed + `\S+ParseException: \[PARSE_SYNTAX_ERROR.*line 2, pos 5\)$`,
	"jvm-divide":     inJVM + `ArithmeticException: \[DIVIDE_BY_ZERO`,
	"jvm-task":       failed + `java.lang.NumberFormatException: For input string: "ten"$`,
	"jvm-null":       failed + `java.lang.NullPointerException: Cannot invoke "String.length`,
	"jvm-closure":    inJVM + `Exception: Task not serializable, caused by java.io.NotSerializableException: java.lang.Object$`,
	"jvm-input":      failed + `java.io.IOException: Input path does not exist: file:/no/such/input$`,
	"jvm-class":      failed + `java.lang.ClassNotFoundException: com.example.Driver$`,
	"jvm-argument":   failed + `java.lang.IllegalArgumentException: no --day given$`,
	"jvm-bare":       failed + `java.lang.UnsupportedOperationException$`,
	"jvm-assertion":  failed + `java.lang.AssertionError: totals differ$`,
	"jvm-own":        failed + `Failures\$Rejected: 3 rows have no key$`,
	"jvm-future":     failed + `java.lang.NumberFormatException: For input string: "x"$`,
	"jvm-recursion":  failed + `java.lang.StackOverflowError$`,
	"jvm-suppressed": failed + `java.lang.IllegalStateException: the ledger is locked$`,

	"memory":        `out of memory: Python on the driver .*\(MemoryError\)$`,
	"worker-memory": `out of memory: Python on the driver .*\(MemoryError\)$`, // Local mode has no executors.
	"jvm-heap":      `out of memory: the driver filled its heap of 512 MiB; raise spark.driver.memory `,
	"jvm-direct":    `out of memory: the driver ran out outside its heap.*raise spark.driver.memoryOverhead `,
	"executor-heap": `out of memory: the executor filled its heap of 600 MiB; raise spark.executor.memory `,
	"driver-heap":   `out of memory.*: the driver .* heap of 512 MiB; raise spark.driver.memory `,
}

// recording is the stderr of a process that had one failure.
type recording struct {
	process, name, stderr string
	code                  int
}

// recordings reads a file from testdata/record.sh. Each failure gets the start and the shutdown of its process around it.
func recordings(t *testing.T, path string) []recording {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(unpacked)
	if err != nil {
		t.Fatal(err)
	}
	var all []recording
	for _, text := range strings.Split(string(content), "=== process ")[1:] {
		name, text, _ := strings.Cut(text, "\n")
		text, shutdown, _ := strings.Cut(text, "=== shutdown\n")
		parts := strings.Split(text, "=== start\n")
		for _, part := range parts[1:] {
			stderr, end, _ := strings.Cut(part, "=== end ")
			words := strings.Fields(end)
			code, err := strconv.Atoi(words[1])
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, recording{name, words[0], parts[0] + stderr + shutdown, code})
		}
	}
	return all
}

func TestCausesOfRecordedFailures(t *testing.T) {
	spec := runspec.Spec{DriverSize: model.Size{HeapMB: 512}, ExecutorSize: model.Size{HeapMB: 600}}
	for _, version := range []string{"3.5.5", "4.1.2"} {
		seen := map[string]bool{}
		for _, r := range recordings(t, "testdata/spark-"+version+".log.gz") {
			seen[r.name] = true
			// A pipe hands over pieces that end anywhere.
			var log cause.Log
			for piece := range slices.Chunk([]byte(r.stderr), 1000) {
				_, _ = log.Write(piece)
			}
			got := cause.Termination{Exit: process.Exit{Code: r.code}, Role: model.RoleDriver, Spec: spec, Stderr: &log}.Outcome()
			want, known := causes[r.name]
			if !known || !regexp.MustCompile("^"+want).MatchString(got.Cause) ||
				(got.Kind == model.CauseOutOfMemory) != strings.HasPrefix(want, "out of memory") {
				t.Errorf("Spark %s, %s, %s: got %s: %q, want %s", version, r.process, r.name, got.Kind, got.Cause, want)
			}
		}
		if len(seen) != len(causes) {
			t.Errorf("Spark %s has recordings of %d failures, and there are %d", version, len(seen), len(causes))
		}
	}
}
