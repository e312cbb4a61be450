package registry

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sparkyard/sparkyard/plugins/host"
	"github.com/sparkyard/sparkyard/plugins/policy"
	"github.com/sparkyard/sparkyard/plugins/policy/builtin"
	"github.com/sparkyard/sparkyard/plugins/policy/policytest"
)

func goCommand(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	// With cgo, which the race detector turns on, gRPC would be compiled once more for these builds alone.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, output)
	}
}

func TestBuiltInsDecideAlikeAsBinaries(t *testing.T) {
	dir := t.TempDir()
	goCommand(t, "../builtin", "build", "-buildvcs=false", "-ldflags=-s", "-o", dir, "./...")
	r := opened(t, host.Options{Dir: dir})
	for name, p := range builtin.All() {
		// Under its own name, the policy in this process would answer.
		check(t, os.Rename(filepath.Join(dir, "sparkyard-policy-"+name), filepath.Join(dir, "sparkyard-policy-external-"+name)))
		check(t, r.Start(t.Context(), "external-"+name))
		for _, c := range policytest.Cases() {
			want, _ := p.Decide(t.Context(), c.Snapshot)
			if diff := cmp.Diff(want, r.Decide(t.Context(), "external-"+name, c.Snapshot), cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("%s, %s (-in process +external):\n%s", name, c.Name, diff)
			}
		}
		if got := r.folder.Status("external-" + name); got.State != host.Ready || got.LastError != "" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestTheExampleBuildsAsAModuleOfItsOwnAndLoads(t *testing.T) {
	const sdk = "github.com/sparkyard/sparkyard"
	root, err := filepath.Abs("../../..")
	check(t, err)
	module, dir := t.TempDir(), t.TempDir()
	// With the project's own requirements, the build needs no network.
	for _, file := range []string{"go.mod", "go.sum", "plugins/policy/example/main.go"} {
		text, err := os.ReadFile(filepath.Join(root, file))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(module, filepath.Base(file)), text, 0o600))
	}
	goCommand(t, module, "mod", "edit", "-module=example.com/edf", "-require="+sdk+"@v0.0.0", "-replace="+sdk+"="+root)

	r := opened(t, host.Options{Dir: dir})
	binary := filepath.Join(dir, "sparkyard-policy-edf")
	goCommand(t, module, "build", "-buildvcs=false", "-ldflags=-s", "-o", binary)
	policytest.RunBinary(t, binary)

	check(t, r.Start(t.Context(), "edf"))
	now := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	s := policy.Snapshot{Now: now, Groups: []policy.Group{{Name: "a"}}, Runs: []policy.Run{
		{ID: "whenever", Seq: 1, Group: "a", Priority: 9},
		{ID: "tonight", Seq: 2, Group: "a", Deadline: now.Add(9 * time.Hour)},
		{ID: "soon", Seq: 3, Group: "a", Deadline: now.Add(time.Hour)},
	}}
	if got := r.Decide(t.Context(), "edf", s).Order; !slices.Equal(got, []string{"soon", "tonight", "whenever"}) {
		t.Errorf("got %v; %s", got, r.Warning("edf"))
	}
}
