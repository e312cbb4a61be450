package launcher

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"

	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/command"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
)

// earlyJVM is an executor's JVM that was started while its driver was still coming up. If anything is
// amiss with it, it is dropped without a trace in the log, and the executor starts as if it had never been.
type earlyJVM struct {
	launch command.Launch
	jvm    *process.Process
	// input takes the executor's call.
	input *os.File
	// Its output waits until decided is closed, and then goes to stdout and stderr.
	decided        chan struct{}
	stdout, stderr io.Writer
}

// heldOutput is one stream of an earlyJVM.
type heldOutput struct {
	decided <-chan struct{}
	to      *io.Writer
}

func (h heldOutput) Write(p []byte) (int, error) {
	<-h.decided
	return (*h.to).Write(p)
}

// startEarly starts an executor's JVM, unless it has a slot's or has no driver to wait for.
func (t *task) startEarly() {
	if status, _ := t.heartbeats.current(); t.slot != nil || status.Driver.URL != "" {
		return
	}
	launch, err := t.EarlyExecutor()
	e := &earlyJVM{launch: launch, decided: make(chan struct{}), stdout: io.Discard, stderr: io.Discard}
	if err != nil || install(&launch) != nil || t.placeConfigFiles(t.Spec.ConfigFiles) != nil {
		return
	}
	if launch.Stdin, e.input, err = os.Pipe(); err != nil {
		return
	}
	defer launch.Stdin.Close()
	if e.jvm, err = process.Start(launch.Command, heldOutput{e.decided, &e.stdout}, heldOutput{e.decided, &e.stderr}); err != nil {
		e.input.Close()
		return
	}
	t.early = e
}

// checkEarly drops the early JVM unless it is ready, and the driver's settings would have started it in just the same way.
func (t *task) checkEarly() {
	if t.early == nil {
		return
	}
	_, unready := os.Stat(t.EarlyMarker())
	if launch, err := t.EarlyExecutor(); err != nil || !errors.Is(unready, os.ErrNotExist) || !reflect.DeepEqual(launch, t.early.launch) {
		t.dropEarly()
	}
}

// continueEarly has the early JVM make the executor's call. It returns nil if there is none that can.
func (t *task) continueEarly(launch command.Launch, stdout io.Writer) *process.Process {
	e := t.early
	if e == nil || launch.Helper {
		return nil
	}
	if errors.Join(json.NewEncoder(e.input).Encode(launch.Call), e.input.Close()) != nil {
		t.dropEarly()
		return nil
	}
	e.stdout, e.stderr, t.early = stdout, t.output.stderr, nil
	close(e.decided)
	return e.jvm
}

func (t *task) dropEarly() {
	if e := t.early; e != nil {
		t.early = nil
		close(e.decided)
		e.jvm.Kill()
		e.jvm.Wait()
		e.input.Close()
	}
}
