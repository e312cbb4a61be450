package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/conffiles"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/command"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// In a pool with reuse, a launcher whose run has succeeded cleans up, offers its slot again and claims anew.

// reuse is what a launcher knows about reuse during one run.
type reuse struct {
	// used is the slot as it came from an earlier run, if it did. restarted says why this run does not get it.
	used      *slot
	restarted string
	// outputs are set once the slot's JVM has the run's call. finished is closed when it is ready for another.
	outputs  []*runOutput
	finished chan struct{}
}

// past is what a slot keeps from its first run on.
type past struct {
	// files are the paths that it had before that run.
	files   map[string]bool
	secrets [sha256.Size]byte
}

// secretsDigest covers all credentials that a run brings, apart from those that are made for it alone.
func (t *task) secretsDigest() [sha256.Size]byte {
	conf := maps.Clone(t.Spec.Conf)
	maps.DeleteFunc(conf, func(key, value string) bool {
		return key == "spark.authenticate.secret" || !secrets.IsSecret(key, value) && !slices.Contains(t.Spec.Hidden, key)
	})
	all, _ := json.Marshal([]any{conf, t.Spec.ConfigFiles}) // These types cannot fail.
	return sha256.Sum256(all)
}

// adoptForReuse is adoptSlot, and sees to it that a reusable task has a JVM which can outlast its run.
func (t *task) adoptForReuse(ctx context.Context) {
	digest := t.secretsDigest()
	if t.reuse.used != nil && t.slot.past.secrets != digest {
		t.Warm, t.reuse.restarted = false, "its secrets or configuration files were not those of the next run"
	}
	t.adoptSlot()
	if t.Reusable && t.slot == nil {
		t.startUnrehearsed(ctx)
	}
	if t.Reusable && t.slot != nil && t.slot.past == nil {
		t.slot.past = &past{files: t.listFiles(), secrets: digest}
	}
}

// startUnrehearsed starts a slot's processes for a run that found none, and so makes that run their warm-up. If it
// cannot, the run starts as any cold one does, and its log shows the fault.
func (t *task) startUnrehearsed(ctx context.Context) {
	err := t.startSlot(ctx, protocol.Rehearsal{
		Role: t.Role, Size: t.Size(), Runtime: t.Runtime, ConfigFiles: conffiles.ForLogging(t.Spec.ConfigFiles),
	}, false)
	if err == nil {
		err = t.awaitRehearsal(ctx, t.config.Timing.StopRehearsal)
	}
	if err != nil || !t.SuitsSlot() {
		t.killSlot()
		t.clean()
		return
	}
	t.slot.unrehearsed, t.Standby = true, t.slot.python != nil
}

// callForReuse gives the slot's JVM its run, and leaves its input open for the next.
func (t *task) callForReuse(call command.Call, stdout io.Writer) error {
	s, marker := t.slot, newMarker()
	outputs, finished := []*runOutput{newRunOutput(marker, stdout), newRunOutput(marker, t.output.stderr)}, make(chan struct{})
	s.stdout.open(outputs[0])
	s.stderr.open(outputs[1])
	if err := json.NewEncoder(s.input).Encode(t.Reuse(call, marker)); err != nil {
		return err
	}
	s.unrehearsed, t.reuse.outputs, t.reuse.finished = false, outputs, finished
	go func() {
		for _, output := range outputs {
			select {
			case <-output.ended:
			case <-s.jvm.Exited():
				return
			}
		}
		close(finished)
	}()
	return nil
}

// untilReturning returns a context that ends once the scheduler lets an executor end by itself. The executor is then
// stopped after all if it takes too long.
func (t *task) untilReturning() (context.Context, context.CancelFunc) {
	h, limit := t.heartbeats, t.config.Timing.Return
	ctx, cancel := context.WithCancel(h.ctx)
	go func() {
		if _, returning := h.await(h.ctx, func(status protocol.TaskStatus) bool { return status.Returning }); returning {
			cancel()
			loop.Sleep(h.ctx, limit)
			h.stop(&stopReason{kind: model.CauseStopped, text: fmt.Sprintf("it, or its run, went on for %s after Spark had stopped", limit)})
		}
	}()
	return ctx, cancel
}

// ending adds to a task's outcome either the offer of its slot, or why there is none.
func (t *task) ending(outcome model.Outcome) protocol.Ending {
	for _, output := range t.reuse.outputs {
		output.flush()
	}
	ending := protocol.Ending{Outcome: outcome}
	if t.reuse.used != nil && t.slot != t.reuse.used {
		ending.Restarted = cmp.Or(t.reuse.restarted, "the next run needed a JVM that is started differently")
	}
	if !t.Reusable || outcome.Failed() {
		return ending
	}
	if ending.Retired = t.mask(t.readyForReuse()); ending.Retired == "" {
		ending.Nonce = rand.Text()
	}
	return ending
}

// readyForReuse removes all that the run has left outside the JVM. It says why if the slot cannot serve another run.
func (t *task) readyForReuse() string {
	s := t.slot
	switch {
	case s == nil:
		return "its run needed a JVM that is started differently"
	case closed(s.jvm.Exited()):
		reason, _ := os.ReadFile(t.RetiredFile())
		return cmp.Or(string(reason), "its JVM exited")
	case t.heartbeats.ctx.Err() != nil:
		return "it was stopped: " + stopReasonOf(t.heartbeats.ctx).text
	case s.unrehearsed:
		return "its run had no use for it"
	case s.jvm.SawOOMKill():
		return "the kernel killed one of its processes for want of memory"
	case !process.KillOthers(s.jvm, s.python):
		return "its run left a process that cannot be killed"
	}
	if err := t.removeNewFiles(s.past.files); err != nil {
		return "its run left files that cannot be removed: " + err.Error()
	}
	if t.Role == model.RoleExecutor {
		return t.awaitSuccess()
	}
	return ""
}

// awaitSuccess waits for the end of an executor's run, which follows that of its SparkContext. Until then the run has
// the right to the executor's room. It says why if the run has not ended well.
func (t *task) awaitSuccess() string {
	ctx, cancel := context.WithTimeout(t.heartbeats.ctx, t.config.Timing.Return)
	defer cancel()
	status, decided := t.heartbeats.await(ctx, func(status protocol.TaskStatus) bool {
		return status.Succeeded || status.Returning && status.Driver.URL != ""
	})
	switch {
	case !decided:
		return fmt.Sprintf("its run had not succeeded %s after Spark had stopped", t.config.Timing.Return)
	case !status.Succeeded:
		return "its run made another SparkContext"
	}
	return ""
}

// forgetRun leaves the task as an idle slot is, once its ending has been reported.
func (t *task) forgetRun() {
	_ = os.RemoveAll(t.Dirs.Logs)
	t.Assignment, t.output, t.finishEvents, t.driver, t.ports = protocol.Assignment{}, nil, nil, model.Driver{}, nil
	t.reuse = reuse{used: t.slot}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
