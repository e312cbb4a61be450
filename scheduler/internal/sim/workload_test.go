package sim

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/sim/trace"
)

// The benchmark's workloads and policy. They were fixed before anything was measured
// or tuned: a change here makes the published figures incomparable.

// scaled is an engine of 16-CU workers, 5 of them primary, under one policy for all contenders.
func scaled(secondaries int) model.Config {
	policy := model.DefaultAutoscale()
	policy.WorkerCU, policy.PrimaryWorkers, policy.MaxWorkers = 16, 5, 5+secondaries
	policy.ScaleUpFactor, policy.ScaleDownFactor = 1, 1
	policy.Cooldown, policy.GracefulTimeout = 2*time.Minute, time.Hour
	engine := fsmtest.NewEngine(fsmtest.Engine, policy.MaxWorkers*policy.WorkerCU)
	engine.Autoscale = &policy
	return model.Config{Engines: []model.Engine{engine}}
}

const (
	burstSecondaries = 120
	// The SWIM day asks for about 2,250 cores on average, which 120 workers could never scale down from.
	swimSecondaries = 395

	bursts, burstJobs       = 8, 15
	firstBurst, burstPeriod = 10 * time.Minute, 30 * time.Minute
	burstLength             = 2 * time.Minute
)

// burstTrace follows Google's test: a job of fixed size runs throughout, and bursts
// of queries come and go.
func burstTrace(seed uint64) *trace.Trace {
	const executors, executorCU, taskTime = 30, 4, 30 * time.Second
	t := &trace.Trace{Jobs: []trace.Job{{
		Group:  "long",
		Shape:  model.Shape{DriverCU: 2, ExecutorCU: executorCU, MinExecutors: executors, InitialExecutors: executors, MaxExecutors: executors},
		Stages: []trace.Stage{{Tasks: executors * executorCU * int((firstBurst+bursts*burstPeriod)/taskTime), TaskTime: taskTime}},
	}}}
	random := rand.New(rand.NewPCG(seed, 0))
	for burst := range bursts {
		for range burstJobs {
			submit := firstBurst + time.Duration(burst)*burstPeriod + time.Duration(random.Int64N(int64(burstLength)))
			t.Jobs = append(t.Jobs, query(submit.Round(time.Second), 1+random.IntN(4)))
		}
	}
	slices.SortStableFunc(t.Jobs, func(a, b trace.Job) int { return cmp.Compare(a.Submit, b.Submit) })
	return t
}

// gridTrace has the shape of a computing grid's log: long jobs of one core from 100 users, which fill three quarters of
// 2,400 CU on average. The rate at which they arrive rises and falls by swing in the course of each day.
func gridTrace(jobs int, swing float64) *trace.Trace {
	const meanGap, meanSeconds = 5 * time.Second, 9000
	t, random := &trace.Trace{CU: 2400}, rand.New(rand.NewPCG(1, 0))
	var submit time.Duration
	for range jobs {
		submit += time.Duration(random.ExpFloat64() * float64(meanGap) / (1 + swing*math.Sin(2*math.Pi*submit.Hours()/24)))
		t.Jobs = append(t.Jobs, trace.Job{
			Submit: submit.Round(time.Second), Group: fmt.Sprint("user-", random.IntN(100)), Timed: true,
			Shape:  model.Shape{ExecutorCU: 1, MinExecutors: 1, InitialExecutors: 1, MaxExecutors: 1},
			Stages: []trace.Stage{{Tasks: 1, TaskTime: time.Duration(random.ExpFloat64()*meanSeconds) * time.Second}},
		})
	}
	return t
}

// query has the stages of TPC-DS-derived query 72 on 128 cores, with its data scaled
// up. The figures are sums over an event log in NVIDIA's Spark RAPIDS Tools
// (Copyright (c) 2023, NVIDIA CORPORATION, Apache License 2.0).
func query(submit time.Duration, scale int) trace.Job {
	stage := func(tasks, millis int, shuffleMiB int64) trace.Stage {
		return trace.Stage{Tasks: scale * tasks, TaskTime: time.Duration(millis) * time.Millisecond, ShuffleBytes: int64(scale) * shuffleMiB << 20}
	}
	stages := []trace.Stage{stage(1035, 2540, 15382), stage(128, 29445, 1699), stage(128, 10428, 2556), stage(128, 950, 0)}
	// Listing files and planning.
	stages[0].Pause = 42 * time.Second
	return trace.Job{
		Submit: submit, Group: "queries", Dynamic: true, Stages: stages,
		Shape: model.Shape{DriverCU: 2, ExecutorCU: 4, MinExecutors: 1, InitialExecutors: 2, MaxExecutors: 32},
	}
}
