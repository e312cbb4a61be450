package fleet

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/provider"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

// cloud stands for the log, Nomad and a provider whose machines boot at once.
type cloud struct {
	t          *testing.T
	fleet      *Fleet
	depose     func()
	news       loop.Signal
	dryRun     bool
	statesRead atomic.Int64

	mu                sync.Mutex
	world             *fsmtest.World
	machines          map[string]bool
	adds, removes     []string
	lists, drainsRead int
	// elsewhere holds the machines that report to other servers.
	elsewhere map[string]bool
	occupant  string
	drain     model.Drain
	// add and remove, if set, replace a call.
	add, remove func(ctx context.Context, name string) error
}

func play(t *testing.T, story func(c *cloud)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cloud{
			t: t, world: fsmtest.New(t, 100), depose: func() {}, news: loop.NewSignal(),
			machines: map[string]bool{"someone-elses": true}, elsewhere: map[string]bool{},
		}
		c.world.Now = time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC)
		time.Sleep(time.Until(c.world.Now))
		c.elect()
		defer func() { c.depose() }()
		story(c)
	})
}

func (c *cloud) elect() {
	c.depose()
	c.fleet = New(Options{
		Store: c, Nodes: c, Logger: slog.New(slog.DiscardHandler),
		Provider: func(string) (provider.Provider, error) { return c, nil },
		Report:   func(string) (plan.Report, bool) { return plan.Report{}, false },
	})
	ctx, end := context.WithCancel(context.Background())
	var leading sync.WaitGroup
	leading.Go(func() { c.fleet.Run(ctx) })
	c.depose = func() { end(); leading.Wait() }
}

// locked lets the test change what the fleet's calls read.
func (c *cloud) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.world.Now = time.Now()
	change()
}

// size fixes the number of workers, and lets a minute pass.
func (c *cloud) size(workers int) {
	policy := model.DefaultAutoscale()
	policy.Provider, policy.WorkerCU, policy.MinWorkers, policy.MaxWorkers = "cloud", 4, workers, workers
	policy.DryRun = c.dryRun
	engine := fsmtest.NewEngine(fsmtest.Engine, 100)
	engine.Autoscale = &policy
	c.locked(func() { c.world.Must(&fsm.Configure{Config: model.Config{Engines: []model.Engine{engine}}}) })
	time.Sleep(time.Minute)
}

// expect checks that the state and the cloud agree on so many machines, and that the unrelated machine is untouched.
func (c *cloud) expect(n int) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	known := append([]string{"someone-elses"}, c.names()...)
	if exist := slices.Sorted(maps.Keys(c.machines)); len(known) != n+1 || !slices.Equal(exist, known) {
		c.t.Fatalf("want %d machines; the state has %q and the cloud %q\n%s", n, known[1:], exist, c.log())
	}
}

// names lists the machines on record.
func (c *cloud) names() (names []string) {
	for m := range c.State().Machines(fsmtest.Engine) {
		names = append(names, m.Name)
	}
	return names
}

func (c *cloud) warning() string { return c.fleet.Warning(c.State().Engine(fsmtest.Engine)) }

func (c *cloud) log() (text string) {
	for event := range c.State().ScaleEvents(fsmtest.Engine) {
		text += event.Text + "\n"
	}
	return text
}

func (c *cloud) State() *fsm.State {
	c.statesRead.Add(1)
	return c.world.State()
}

func (c *cloud) Apply(ctx context.Context, command fsm.Command) (result fsm.Result, err error) {
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	c.locked(func() { result = c.world.Do(command) })
	return result, result.Err
}

func (c *cloud) SetEligible(_ context.Context, node string, eligible bool) error {
	c.locked(func() {
		worker := *c.State().Worker(node)
		worker.Eligible = eligible
		c.world.PutWorkers(worker)
	})
	return nil
}

func (c *cloud) Drain(context.Context, *model.Worker) (drain model.Drain, _ error) {
	c.locked(func() { drain, c.drainsRead = c.drain, c.drainsRead+1 })
	return drain, nil
}

func (c *cloud) CatchUp(context.Context, string) error { return nil }

func (c *cloud) Changed() <-chan struct{} { return c.news }

func (c *cloud) Live() map[string]bool {
	live := map[string]bool{}
	c.locked(func() {
		for worker := range c.State().Workers() {
			live[worker.Name] = !c.elsewhere[worker.Name]
		}
	})
	return live
}

// Occupant is as stale as can be.
func (c *cloud) Occupant(string) (string, error) { return "", nil }

func (c *cloud) OccupantNow(context.Context, string) (job string, _ error) {
	c.locked(func() { job = c.occupant })
	return job, nil
}

func (c *cloud) create(name string) { c.locked(func() { c.machines[name] = true }) }

func (c *cloud) boot(name string) {
	c.create(name)
	c.locked(func() { c.world.PutWorkers(fsmtest.NewWorker(name, 4)) })
}

func (c *cloud) Add(ctx context.Context, _ provider.Fleet, name string) error {
	var add func(context.Context, string) error
	c.locked(func() { c.adds, add = append(c.adds, name), c.add })
	if add != nil {
		return add(ctx, name)
	}
	c.boot(name)
	return nil
}

func (c *cloud) List(context.Context, provider.Fleet) (names []string, _ error) {
	c.locked(func() {
		c.lists++
		for name := range c.machines {
			names = append(names, name, name+"-disk")
		}
	})
	return names, nil
}

func (c *cloud) Remove(ctx context.Context, _ provider.Fleet, name string) (err error) {
	c.locked(func() {
		c.removes = append(c.removes, name)
		switch {
		case c.remove != nil:
			err = c.remove(ctx, name)
		case !c.machines[name]:
			err = errors.New("no such machine")
		default:
			delete(c.machines, name)
			c.world.Must(&fsm.SetWorkers{Remove: []string{name}})
		}
	})
	return err
}
