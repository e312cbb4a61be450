package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/conffiles"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/cause"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/command"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// slot is the processes that wait in a pool for a run.
type slot struct {
	jvm, python *process.Process
	// input takes the JVM's calls.
	input          *os.File
	stdout, stderr *slotOutput
	warm           bool
	// stopping is set while a rehearsal that was told to stop has not been seen to.
	stopping bool
	// unrehearsed is set for processes that were started for a run, until they get it. past is set from their first run on.
	unrehearsed bool
	past        *past
	// logging are the configuration files with which the JVM started.
	logging []model.ConfigFile
}

// runSlot rehearses, unless the slot has served a run, and waits until a run takes the slot or the slot ends.
func (t *task) runSlot(rehearsal protocol.Rehearsal) (outcome model.Outcome, taken bool) {
	ctx := t.heartbeats.ctx
	var err error
	if t.slot == nil {
		err = t.rehearse(ctx, rehearsal)
	}
	if err == nil {
		// Without this report the slot would count as warming up for ever. If it is refused, the next heartbeat says why.
		_ = retry(ctx, func() error {
			return protocol.ReportRehearsed(ctx, t.client, protocol.Rehearsed{MemoryMB: process.MemoryMB()})
		})
		select {
		case <-ctx.Done():
		case <-t.slot.jvm.Exited():
			err = t.slot.failure("while it waited")
		}
	}
	if ctx.Err() == nil {
		if t.slot != nil {
			_, _ = io.WriteString(t.config.Stderr, t.slot.stderr.kept())
		}
		return cause.Launch(err), false
	}
	if status, _ := t.heartbeats.current(); status.State == model.TaskStopping {
		return model.Outcome{}, stopReasonOf(ctx).gone
	}
	return stopReasonOf(ctx).outcome(), false
}

func (t *task) rehearse(ctx context.Context, rehearsal protocol.Rehearsal) error {
	if err := t.startSlot(ctx, rehearsal, true); err != nil {
		return err
	}
	return t.warmUp(ctx)
}

// startSlot starts a slot's processes, with or without the rounds of a rehearsal.
func (t *task) startSlot(ctx context.Context, rehearsal protocol.Rehearsal, rounds bool) error {
	t.Runtime = rehearsal.Runtime
	if err := cmp.Or(t.makeDirs(), t.inspectImage()); err != nil {
		return err
	}
	if err := t.readWorkerConfig(ctx, t.config.Stderr); err != nil {
		return err
	}
	plan, err := t.Slot(rehearsal, rand.Text())
	if err != nil {
		return err
	}
	if !rounds {
		plan.Rounds, plan.Files = []command.Call{}, nil
	}
	rehearsalOnly := command.Launch{Command: plan.JVM.Command, Files: plan.Files}
	if err := errors.Join(os.MkdirAll(t.Dirs.Events, 0o700), install(&rehearsalOnly), t.writeConfigFiles(rehearsal.ConfigFiles)); err != nil {
		return err
	}
	s := &slot{stdout: newSlotOutput(), stderr: newSlotOutput(), logging: rehearsal.ConfigFiles}
	t.slot = s
	if plan.Python != nil {
		if err := install(plan.Python); err != nil {
			return err
		}
		if s.python, err = process.Start(plan.Python.Command, t.config.Stderr, t.config.Stderr); err != nil {
			return fmt.Errorf("starting Python: %w", err)
		}
	}
	if err := s.startJVM(plan); err != nil {
		return fmt.Errorf("starting the JVM: %w", err)
	}
	return nil
}

func (s *slot) startJVM(plan command.Slot) (err error) {
	if err := install(&plan.JVM); err != nil {
		return err
	}
	if plan.JVM.Stdin, s.input, err = os.Pipe(); err != nil {
		return err
	}
	defer plan.JVM.Stdin.Close()
	if s.jvm, err = process.Start(plan.JVM.Command, s.stdout, s.stderr); err != nil {
		return err
	}
	// If the JVM has already died, the caller sees its exit.
	_ = json.NewEncoder(s.input).Encode(plan.Rounds)
	return nil
}

func (s *slot) failure(when string) error {
	return fmt.Errorf("the JVM exited with code %d %s: %s", s.jvm.Wait().Code, when, cause.Summary(s.stderr.kept()))
}

// emptyDirs removes what a rehearsal wrote. The task's folders stay, since they are working directories of live
// processes. So do Spark's temporary folders, whose paths it may have kept.
func (t *task) emptyDirs() error {
	var errs []error
	for _, dir := range []string{t.Dirs.Work, t.Dirs.Home, t.Dirs.Downloads, t.Dirs.Events} {
		entries, err := os.ReadDir(dir)
		errs = append(errs, err)
		for _, entry := range entries {
			errs = append(errs, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	for _, dir := range append(t.Dirs.Local(), t.Dirs.Tmp) {
		errs = append(errs, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				err = os.Remove(path)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}))
	}
	return errors.Join(errs...)
}

// adoptSlot keeps those of a slot's processes that its run can use, and kills the others.
func (t *task) adoptSlot() {
	s := t.slot
	if s != nil && t.Warm && !conffiles.Equal(s.logging, conffiles.ForLogging(t.Spec.ConfigFiles)) {
		t.Warm = false
		t.log.Warn("the engine's log4j2 files have changed since the warm JVM started, so this start is cold")
	}
	if s != nil && s.stopping && t.Warm && t.SuitsSlot() {
		t.endRehearsal()
	}
	switch {
	case s == nil:
	case !t.Warm || !s.warm || !t.SuitsSlot():
		t.killSlot()
		t.clean()
		_ = os.RemoveAll(t.Dirs.Events)
	case s.python == nil:
	case t.Spec.Main.Name != "" && !strings.HasSuffix(t.Spec.Main.Name, ".py"):
		s.python.Kill()
	default:
		t.Standby = true
	}
}

// killSlot ends a slot's processes.
func (t *task) killSlot() {
	if t.slot == nil {
		return
	}
	for _, p := range []*process.Process{t.slot.jvm, t.slot.python} {
		if p != nil {
			p.Kill()
			p.Wait()
		}
	}
	t.slot.input.Close()
	t.slot, t.Standby = nil, false
}

// start runs a launch: in the slot's JVM if that is the task's own process, or else in a new one.
func (t *task) start(launch command.Launch, stdout io.Writer) (*process.Process, error) {
	if err := t.placeConfigFiles(t.Spec.ConfigFiles); err != nil {
		return nil, err
	}
	if s := t.slot; s != nil && !launch.Helper {
		if t.call(launch.Call, stdout) == nil {
			return s.jvm, nil
		}
		t.killSlot()
		_, _ = fmt.Fprintln(t.output.stderr, "sparkyard: the warm JVM has just died, so this start is cold")
	}
	return process.Start(launch.Command, stdout, t.output.stderr)
}

// call gives the slot's JVM its run.
func (t *task) call(call command.Call, stdout io.Writer) error {
	s := t.slot
	if s.past != nil {
		return t.callForReuse(call, stdout)
	}
	s.stdout.open(stdout)
	s.stderr.open(t.output.stderr)
	return errors.Join(json.NewEncoder(s.input).Encode(call), s.input.Close())
}
