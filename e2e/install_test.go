//go:build e2e

package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/scheduler/dev/devtest"
)

// startShell starts a script in a folder, with the checkout in $CHECKOUT. The function waits for it, and returns
// its output. It has no time limit of its own, since the script may compile from nothing.
func startShell(t *testing.T, dir, script string) (wait func() string) {
	t.Helper()
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), "CHECKOUT="+stack.Root()), &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return func() string {
		t.Helper()
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%s\n%v\n%s", script, err, &output)
		}
		return output.String()
	}
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	return startShell(t, dir, script)()
}

// runsTheDemo starts a stack with a binary that has nothing beside it but the programs on PATH.
func runsTheDemo(t *testing.T, binary string) {
	home, tools := t.TempDir(), filepath.Join(stack.Root(), ".tools")
	shell(t, home, `cp "$CHECKOUT"/e2e/demo/orders.csv "$CHECKOUT"/e2e/demo/revenue.py .`)
	spark, err := devtest.RuntimeIn(filepath.Join(tools, "spark4"))
	if err != nil {
		t.Fatal(err)
	}
	y := &yard{t: t, Stack: stack.Start(t, stack.Options{Binary: binary, Workers: 1, Prepare: func(cmd *exec.Cmd, _ string) {
		cmd.Dir = home
		cmd.Env = append(cmd.Environ(), "SPARK_HOME="+spark.SparkHome, "JAVA_HOME="+spark.JavaHome,
			"PATH="+filepath.Join(tools, "hashicorp", "bin")+":"+filepath.Dir(spark.Python)+":"+os.Getenv("PATH"))
	}})}
	submit := y.Command(binary, "submit", "--num-executors", "1", "--files", "orders.csv", "revenue.py", "orders.csv")
	submit.Dir = home
	y.contains(stack.Background(t, submit).Wait(t).OK(t), "| south|     3|2218.50|")
}

// The tests in hosts install from the archive, and run jobs with it.
func TestTheArchiveIsComplete(t *testing.T) {
	dir, name := t.TempDir(), "sparkyard_v0.0.0-test_"+runtime.GOOS+"_"+runtime.GOARCH
	// Without -trimpath, Go can use what it has compiled for the other tests.
	output := shell(t, dir, `
make -s -C "$CHECKOUT" dist DIST="$PWD" DIST_FLAGS= VERSION=v0.0.0-test PLATFORMS=`+runtime.GOOS+"_"+runtime.GOARCH+`
sha256sum -c SHA256SUMS
tar -xzf *.tar.gz
cd `+name+`
./sparkyard version
ls monitoring docs policies`)
	(&yard{t: t}).contains(output, name+".tar.gz: OK", "Sparkyard v0.0.0-test (", "alerts.yml", "dashboard.json", "openapi.json", "nomad-server.hcl")

	program, err := elf.Open(filepath.Join(dir, name, "sparkyard"))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
}

func TestGoInstallFromACloneRunsAJob(t *testing.T) {
	dir := t.TempDir()
	// The repository is made anew, so that it has uncommitted changes too, but nothing that git ignores.
	installed := startShell(t, dir, `
git init --quiet --bare origin.git
(
	export GIT_DIR="$PWD/origin.git" GIT_WORK_TREE="$CHECKOUT"
	git -C "$CHECKOUT" add --all
	git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit --quiet --no-verify --message Test
)
git clone --quiet "file://$PWD/origin.git" clone
CGO_ENABLED=0 GOBIN="$PWD/bin" nice -n 19 go -C clone install ./cmd/sparkyard
rm -rf clone origin.git`)
	// The test goes on after all the others, which leave it the processor time to compile. As the
	// package's only parallel test, it then runs alone.
	t.Parallel()
	installed()
	runsTheDemo(t, filepath.Join(dir, "bin", "sparkyard"))
}
