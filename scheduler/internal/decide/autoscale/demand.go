package autoscale

import (
	"slices"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// taskBatch is some identical tasks that need room, for a run or else for a pool.
type taskBatch struct {
	run             *model.Run
	pool            string
	cu, gpus, count int
	// avoided are the IDs of workers that suit the run but take none of its tasks for now.
	avoided []string
}

func executorsOf(run *model.Run, count int) taskBatch {
	return taskBatch{run: run, cu: run.ExecutorCU, gpus: run.ExecutorGPUs, count: count}
}

func (a taskBatch) suits(w *model.Worker) bool {
	if a.run == nil {
		return !slices.Contains(w.Unsuited, model.UnsuitedPool(a.pool))
	}
	return w.Suits(a.run)
}

// quotas is what an engine and its groups could still book.
type quotas struct {
	engine int
	groups map[string]int
	specs  map[string]*model.Group
	// userCU and userRuns are what each user has taken in the groups that limit them.
	userCU, userRuns map[userKey]int
	spent            fsm.SpentBudgets
}

func (q *quotas) left(run *model.Run) int {
	least := q.engine
	for name := run.Group; name != ""; name = q.specs[name].Parent {
		least = min(least, q.groups[name])
	}
	return least
}

func (q *quotas) take(run *model.Run, cu int) {
	q.engine -= cu
	q.addToOwner(run, 0, cu)
	for name := run.Group; name != ""; name = q.specs[name].Parent {
		q.groups[name] -= cu
	}
}

// bookedBy is the CUs that a run has on workers, with a number of executors.
func bookedBy(run *model.Run, executors int) int {
	if run.Mode == model.ModeClient {
		return executors * run.ExecutorCU
	}
	return run.DriverCU + executors*run.ExecutorCU
}

// findDemand lists what is wanted and not placed, as far as quotas would admit it.
// Tasks that are on their way out count against no quota.
func (s *Measurement) findDemand() {
	ledger := s.in.State.EngineLedger(s.engine.Name)
	q := &quotas{
		engine: s.engine.MaxCU - ledger.ReservedCU, groups: map[string]int{}, specs: map[string]*model.Group{},
		userCU: map[userKey]int{}, userRuns: map[userKey]int{}, spent: s.in.State.SpentBudgets(),
	}
	var waiting []*model.Group
	for group := range s.in.State.Groups() {
		if group.Engine == s.engine.Name {
			q.groups[group.Name] = group.Limit(s.engine) - s.in.State.GroupLedger(group.Name).PooledCU
			q.specs[group.Name] = group
			waiting = append(waiting, group)
		}
	}
	for key, sum := range s.runs.byOwner {
		run := &model.Run{Group: key.group, Owner: key.user}
		q.addToOwner(run, sum.runs, 0)
		q.take(run, sum.cu)
		s.AllocatedCU += sum.cu
	}
	for _, run := range s.runs.varying {
		if run.State.Active() {
			q.addToOwner(run, 1, 0)
		}
		if run.Pool != "" {
			q.addToOwner(run, 0, run.BookedCU)
		}
	}
	for _, a := range s.apps {
		booked := bookedBy(a.Run, a.staying)
		q.take(a.Run, booked)
		s.AllocatedCU += booked
	}
	s.AllocatedCU += ledger.PooledCU - s.SurplusCU
	for pool := range s.in.State.Pools() {
		if pool.Engine == s.engine.Name && pool.Reserves() && pool.Tally.BookedCU < pool.SizeCU() {
			s.wantSlots(pool)
		}
	}
	for _, a := range s.apps {
		s.wantExecutors(q, a.Run, a.wanted-a.staying)
	}
	firm, admitted := s.in.State.Quotas(s.engine), map[string]int{}
	for _, group := range waiting {
		s.wantQueue(q, group, firm, admitted)
	}
}

func (s *Measurement) want(q *quotas, a taskBatch) {
	if a.count > 0 && a.cu > 0 {
		a.avoided = s.avoidedBy(a.run)
		s.pending = append(s.pending, a)
		s.PendingCU += a.count * a.cu
		q.take(a.run, a.count*a.cu)
	}
}

// avoidedBy lists the workers that Spark has excluded for a run, and those on which its starts have failed.
func (s *Measurement) avoidedBy(run *model.Run) (workers []string) {
	if report, reported := s.in.Report(run.ID); reported && run.State.Active() {
		workers = report.Excluded
	}
	if !s.reached(run.FailedStarts.AvoidUntil) {
		workers = slices.Concat(workers, run.FailedStarts.Workers)
	}
	return workers
}

func (s *Measurement) wantExecutors(q *quotas, run *model.Run, count int) {
	s.want(q, executorsOf(run, min(count, min(q.left(run), q.ownerLeft(run))/max(1, run.ExecutorCU))))
}

// wantSlots adds the slots that a pool lacks. Its runs use only those slots, so they add no demand.
func (s *Measurement) wantSlots(pool *model.Pool) {
	booked := map[model.PoolShape]int{}
	for task := range s.in.State.PoolTasks(pool.Name) {
		booked[pool.Shape(task.Role, task.CU)]++
	}
	for _, shape := range pool.Shapes {
		if owed := shape.Max - booked[shape]; owed > 0 {
			s.pending = append(s.pending, taskBatch{pool: pool.Name, cu: shape.CU, count: owed})
			s.PendingCU += owed * shape.CU
		}
	}
}

// maxPassedOver bounds the search of a long queue for runs that a quota has room for.
const maxPassedOver = 32

// wantQueue adds the queued runs of a group that could be admitted. It counts their CUs in firm, and
// the runs themselves in admitted, for the group and each of its ancestors.
func (s *Measurement) wantQueue(q *quotas, group *model.Group, firm *fsm.Quotas, admitted map[string]int) {
	ledger := s.in.State.GroupLedger(group.Name)
	if ledger.Runs.Queued == 0 || group.State != model.GroupRunning {
		return
	}
	branch, node, passedOver := append(s.in.State.Ancestors(group.Name), group), firm.Of(group.Name), 0
	if slices.ContainsFunc(branch, func(g *model.Group) bool { return q.spent.OfGroup(g.Name) != nil }) {
		return
	}
	atConcurrency := func(g *model.Group) bool {
		return g.MaxConcurrency > 0 && s.in.State.GroupLedger(g.Name).Runs.Active()+admitted[g.Name] >= g.MaxConcurrency
	}
	for run := range s.in.State.Queue(group.Name) {
		full := group.Type != model.GroupSQL && slices.ContainsFunc(branch, atConcurrency)
		if full || passedOver == maxPassedOver || q.left(run) <= 0 {
			break
		}
		if q.waitsForOwner(run) {
			continue
		}
		if run.MinCU() > q.left(run) || run.FirmCU() > node.FirmRoom() || !s.reached(run.NotBefore) {
			passedOver++
			continue
		}
		node.AddFirm(run.FirmCU())
		q.addToOwner(run, 1, 0)
		for _, g := range branch {
			admitted[g.Name]++
		}
		if run.Mode == model.ModeCluster {
			s.want(q, taskBatch{run: run, cu: run.DriverCU, gpus: run.DriverGPUs, count: 1})
		} else {
			q.take(run, run.DriverCU)
		}
		s.wantExecutors(q, run, max(run.MinExecutors, run.InitialExecutors))
	}
}
