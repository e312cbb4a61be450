package classdata_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark/sparktest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
)

// standInJava lists two classes, writes an archive, and accepts only what it wrote.
const standInJava = `#!/bin/sh
for arg; do
	case $arg in
	-XX:DumpLoadedClassList=*) printf '# a/comment\norg/apache/A id: 1\n@lambda-proxy org/apache/A\nscala/B id: 2\n' >"${arg#*=}" ;;
	-XX:SharedArchiveFile=*) archive=${arg#*=} ;;
	esac
done
case $* in
*-Xshare:dump*) echo "$(nice) $NOMAD_TOKEN" >>"$0.builds"; echo whole >"$archive" ;;
*-Xshare:on*) grep -q whole "$archive" ;;
esac
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func standIn(t *testing.T, java string) model.Runtime {
	r := model.Runtime{Version: "4.1.2", SparkHome: t.TempDir(), JavaHome: t.TempDir(), Cache: t.TempDir()}
	sparktest.Install(t, r.SparkHome, r.Version)
	check(t, os.Mkdir(filepath.Join(r.JavaHome, "bin"), 0o700))
	check(t, os.WriteFile(filepath.Join(r.JavaHome, "bin", "java"), []byte(java), 0o700))
	return r
}

func archiveOf(t *testing.T, r model.Runtime) string {
	t.Helper()
	options, _ := classdata.Use(r, nil)
	if options == nil {
		t.Fatal("there is no archive")
	}
	return strings.TrimPrefix(options[0], "-XX:SharedArchiveFile=")
}

func TestWorkersBuildAnArchiveOnceAndAgainWhenItIsDamaged(t *testing.T) {
	t.Setenv("NOMAD_TOKEN", "dummy")
	r := standIn(t, standInJava)
	wantBuilds := func(n int) {
		t.Helper()
		if got, _ := os.ReadFile(filepath.Join(r.JavaHome, "bin", "java.builds")); string(got) != strings.Repeat("19 \n", n) {
			t.Fatalf("want %d builds at the lowest priority and with no token, and got %q", n, got)
		}
	}
	var workers sync.WaitGroup
	var errs [2]error
	for i := range errs {
		workers.Go(func() { errs[i] = classdata.Ensure(t.Context(), r) })
	}
	workers.Wait()
	check(t, errors.Join(errs[:]...))
	wantBuilds(1)

	archive := archiveOf(t, r)
	info, err := os.Stat(archive)
	check(t, err)
	if info.Mode() != 0o444 {
		t.Errorf("the archive has the mode %s", info.Mode())
	}
	check(t, errors.Join(os.Remove(archive), os.WriteFile(archive, nil, 0o600)))
	check(t, classdata.Ensure(t.Context(), r))
	wantBuilds(2)
}

func TestAnArchiveThatNoWorkerChecksIsRemoved(t *testing.T) {
	kept, unused := standIn(t, standInJava), standIn(t, standInJava)
	unused.Cache = kept.Cache
	for _, r := range []model.Runtime{kept, unused} {
		check(t, classdata.Ensure(t.Context(), r))
		check(t, os.Chtimes(filepath.Dir(archiveOf(t, r)), time.Time{}, time.Now().AddDate(0, -2, 0)))
	}
	check(t, classdata.Ensure(t.Context(), kept))
	if left, _ := filepath.Glob(filepath.Join(kept.Cache, "*", "*")); len(left) != 2 || left[0] != archiveOf(t, kept) {
		t.Errorf("the cache holds %q", left)
	}
}

func TestAStopEndsTheBuildAndLeavesNoArchive(t *testing.T) {
	r := standIn(t, "#!/bin/sh\necho $$ >\"$0.started\"\nexec sleep 600\n")
	started := filepath.Join(r.JavaHome, "bin", "java.started")
	check(t, syscall.Mkfifo(started, 0o600))
	ctx, stop := context.WithCancel(t.Context())
	var worker sync.WaitGroup
	worker.Go(func() { classdata.Keep(ctx, []model.Runtime{r}) })
	text, err := os.ReadFile(started)
	stop()
	worker.Wait()
	check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	check(t, err)
	if left, _ := filepath.Glob(filepath.Join(r.Cache, "*", "*")); syscall.Kill(pid, 0) == nil || len(left) > 0 {
		t.Errorf("process %d still runs, or files are left: %q", pid, left)
	}
}

func TestABuildThatKeepsFailingIsTriedLessAndLessOften(t *testing.T) {
	r := standIn(t, "#!/bin/sh\necho >>\"$0.tries\"\nexit 1\n")
	synctest.Test(t, func(t *testing.T) {
		// The tries come after 0, 1, 4 to 5 and 16 to 21 hours, and the next after 64 at the earliest.
		ctx, stop := context.WithTimeout(t.Context(), 60*time.Hour+time.Minute)
		defer stop()
		classdata.Keep(ctx, []model.Runtime{r})
	})
	if tries, err := os.ReadFile(filepath.Join(r.JavaHome, "bin", "java.tries")); len(tries) != 4 {
		t.Errorf("%d tries in 60 hours, want 4: %v", len(tries), err)
	}
}

func TestNoArchiveIsUsedAfterAFolderOfClasses(t *testing.T) {
	r, work := standIn(t, standInJava), t.TempDir()
	check(t, classdata.Ensure(t.Context(), r))
	used := func(entry string) bool {
		options, entries := classdata.Use(r, []string{entry})
		if options == nil && !slices.Equal(entries, []string{entry}) {
			t.Errorf("%s became %q", entry, entries)
		}
		return options != nil
	}
	check(t, os.Mkdir(filepath.Join(work, "data"), 0o700))
	if !used(work) || used("conf") || used("/etc/a:/etc/b") {
		t.Error("want the archive after a plain folder, and not after an entry that cannot be inspected")
	}
	check(t, os.Mkdir(filepath.Join(work, "scala"), 0o700))
	if used(work) {
		t.Error("the archive would hide the folder's classes")
	}
}

func TestACacheThatOthersCanWriteToIsRefused(t *testing.T) {
	cache := filepath.Join(t.TempDir(), "cache")
	check(t, classdata.Prepare(cache))
	check(t, os.Chmod(cache, 0o777))
	if classdata.Prepare(cache) == nil {
		t.Error("the folder was accepted")
	}
}
