package nomad

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	nomadapi "github.com/hashicorp/nomad/api"
)

// standIn answers the few calls that this package makes, as Nomad does. It is
// called directly and not over a socket, so that tests can run on a virtual clock.
type standIn struct {
	mux *http.ServeMux

	mu      sync.Mutex
	index   uint64
	changed chan struct{}
	nodes   map[string]*nomadapi.Node
	jobs    map[string]*nomadapi.Job
	// allocs are by job ID, which is also the allocation's ID.
	allocs map[string]*nomadapi.Allocation
	keys   map[string]ed25519.PrivateKey
	// drains are those that were set through the API.
	drains []nomadapi.DrainStrategy
	// full makes new jobs wait for memory.
	full bool
	// intercept sees each request first, and may answer it with a status and a text.
	intercept func(*http.Request) (int, string)
	calls     []string
}

func newStandIn() *standIn {
	n := &standIn{
		mux: http.NewServeMux(), index: 10, changed: make(chan struct{}), keys: map[string]ed25519.PrivateKey{},
		nodes: map[string]*nomadapi.Node{}, jobs: map[string]*nomadapi.Job{}, allocs: map[string]*nomadapi.Allocation{},
	}
	for pattern, answer := range map[string]func(*http.Request) any{
		"GET /v1/nodes":                 func(*http.Request) any { return n.listNodes() },
		"GET /v1/node/{id}":             func(r *http.Request) any { return n.nodes[r.PathValue("id")] },
		"GET /v1/node/{id}/allocations": func(*http.Request) any { return slices.AppendSeq([]*nomadapi.Allocation{}, maps.Values(n.allocs)) },
		"PUT /v1/node/{id}/drain":       n.drain,
		"GET /v1/allocations":           func(*http.Request) any { return n.listAllocs() },
		"GET /v1/allocation/{id}":       func(r *http.Request) any { return n.allocs[r.PathValue("id")] },
		"GET /v1/jobs":                  n.listJobs,
		"PUT /v1/jobs":                  n.register,
		"DELETE /v1/job/{id}":           n.deregister,
		"GET /v1/job/{id}/allocations":  n.jobAllocs,
		"GET /v1/job/{id}/evaluations":  n.evaluations,
		"GET /.well-known/jwks.json":    func(*http.Request) any { return n.publicKeys() },
		"GET /v1/var/team/s3":           func(*http.Request) any { return nomadapi.Variable{Items: map[string]string{"a": "b"}} },
	} {
		n.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { n.serve(w, r, answer) })
	}
	n.mux.HandleFunc("GET /v1/client/fs/logs/{id}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "an earlier line\nsparkyard: the certificate is not trusted\n")
	})
	return n
}

func (n *standIn) RoundTrip(r *http.Request) (*http.Response, error) {
	n.mu.Lock()
	intercept := n.intercept
	n.calls = append(n.calls, r.Method+" "+r.URL.Path)
	n.mu.Unlock()
	recorder := httptest.NewRecorder()
	status, text := 0, ""
	if intercept != nil {
		status, text = intercept(r)
	}
	if status != 0 {
		recorder.Header().Set("X-Nomad-Index", "1")
		recorder.Header().Set("X-Nomad-LastContact", "0")
		http.Error(recorder, text, status)
	} else {
		n.mux.ServeHTTP(recorder, r)
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (n *standIn) serve(w http.ResponseWriter, r *http.Request, answer func(*http.Request) any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if seen, _ := strconv.ParseUint(r.URL.Query().Get("index"), 10, 64); seen >= n.index {
		changed := n.changed
		n.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(blockFor):
		case <-r.Context().Done():
		}
		n.mu.Lock()
	}
	result := answer(r)
	body, _ := json.Marshal(result)
	w.Header().Set("X-Nomad-Index", strconv.FormatUint(n.index, 10))
	w.Header().Set("X-Nomad-LastContact", "0")
	switch err, failed := result.(error); {
	case failed:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case string(body) == "null":
		http.NotFound(w, r)
	default:
		_, _ = w.Write(body)
	}
}

// edit changes Nomad's state and wakes its blocking queries.
func (n *standIn) edit(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.advance()
	change()
}

func (n *standIn) advance() {
	n.index++
	close(n.changed)
	n.changed = make(chan struct{})
}

func (n *standIn) editNode(id string, change func(*nomadapi.Node)) {
	n.edit(func() {
		change(n.nodes[id])
		n.nodes[id].ModifyIndex = n.index
	})
}

// count counts the calls that start with a method and path.
func (n *standIn) count(start string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(n.calls), func(call string) bool { return !strings.HasPrefix(call, start) }))
}

func (n *standIn) job(id string) *nomadapi.Job {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.jobs[id] == nil {
		return nil
	}
	return new(*n.jobs[id])
}

func (n *standIn) jobIDs() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Sorted(maps.Keys(n.jobs))
}

func (n *standIn) listNodes() []*nomadapi.NodeListStub {
	stubs := []*nomadapi.NodeListStub{}
	for _, node := range n.nodes {
		stubs = append(stubs, &nomadapi.NodeListStub{
			ID: node.ID, Name: node.Name, Status: node.Status, Drain: node.DrainStrategy != nil, SchedulingEligibility: node.SchedulingEligibility, ModifyIndex: node.ModifyIndex,
			LastDrain: node.LastDrain,
		})
	}
	return stubs
}

func (n *standIn) listAllocs() []*nomadapi.AllocationListStub {
	stubs := []*nomadapi.AllocationListStub{}
	for _, alloc := range n.allocs {
		if !alloc.ClientTerminalStatus() {
			stub := alloc.Stub()
			stub.AllocatedResources = alloc.AllocatedResources
			stubs = append(stubs, stub)
		}
	}
	return stubs
}

func (n *standIn) listJobs(r *http.Request) any {
	stubs := []*nomadapi.JobListStub{}
	for id, job := range n.jobs {
		stub := &nomadapi.JobListStub{ID: id, Namespace: *job.Namespace, Stop: value(job.Stop), Status: "running"}
		if alloc := n.allocs[id]; stub.Stop || (alloc != nil && alloc.ClientTerminalStatus()) {
			stub.Status = jobDead
		}
		if strings.HasPrefix(id, r.URL.Query().Get("prefix")) {
			stubs = append(stubs, stub)
		}
	}
	return stubs
}

func (n *standIn) register(r *http.Request) any {
	var request nomadapi.JobRegisterRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	if !request.EnforceIndex || n.jobs[*request.Job.ID] != nil {
		return fmt.Errorf("%s 0: job already exists", nomadapi.RegisterEnforceIndexErrPrefix)
	}
	n.advance()
	n.place(request.Job, request.Job.Constraints[0].RTarget)
	return nomadapi.JobRegisterResponse{JobModifyIndex: n.index}
}

func (n *standIn) place(job *nomadapi.Job, node string) {
	job.Canonicalize()
	job.CreateIndex = new(n.index)
	n.jobs[*job.ID] = job
	if n.full {
		return
	}
	group, task := job.TaskGroups[0], job.TaskGroups[0].Tasks[0]
	n.allocs[*job.ID] = &nomadapi.Allocation{
		ID: *job.ID, JobID: *job.ID, Job: job, Namespace: *job.Namespace, NodeID: node, NodeName: node, TaskGroup: *group.Name,
		DesiredStatus: nomadapi.AllocDesiredStatusRun, ClientStatus: nomadapi.AllocClientStatusRunning,
		AllocatedResources: &nomadapi.AllocatedResources{Tasks: map[string]*nomadapi.AllocatedTaskResources{task.Name: {
			Cpu:    nomadapi.AllocatedCpuResources{CpuShares: int64(*task.Resources.CPU)},
			Memory: nomadapi.AllocatedMemoryResources{MemoryMB: int64(*task.Resources.MemoryMB)},
		}}},
	}
}

func (n *standIn) deregister(r *http.Request) any {
	id := r.PathValue("id")
	n.advance()
	if job := n.jobs[id]; job != nil {
		job.Stop = new(true)
	}
	if alloc := n.allocs[id]; alloc != nil {
		alloc.DesiredStatus = nomadapi.AllocDesiredStatusStop
	}
	if r.URL.Query().Get("purge") == "true" {
		delete(n.jobs, id)
		delete(n.allocs, id)
	}
	return nomadapi.JobDeregisterResponse{}
}

// drain records a drain and completes it at once, as Nomad does on an empty node.
func (n *standIn) drain(r *http.Request) any {
	var request nomadapi.NodeUpdateDrainRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	n.advance()
	n.drains = append(n.drains, nomadapi.DrainStrategy{DrainSpec: *request.DrainSpec, ForceDeadline: time.Now().Add(request.DrainSpec.Deadline)})
	node := n.nodes[request.NodeID]
	node.DrainStrategy, node.SchedulingEligibility = nil, nomadapi.NodeSchedulingIneligible
	node.LastDrain = &nomadapi.DrainMetadata{Status: nomadapi.DrainStatusComplete, UpdatedAt: time.Now()}
	return nomadapi.NodeDrainUpdateResponse{}
}

func (n *standIn) jobAllocs(r *http.Request) any {
	if alloc := n.allocs[r.PathValue("id")]; alloc != nil {
		return []*nomadapi.AllocationListStub{alloc.Stub()}
	}
	return []any{}
}

func (n *standIn) evaluations(r *http.Request) any {
	job := n.jobs[r.PathValue("id")]
	if job == nil {
		return []any{}
	}
	return []nomadapi.Evaluation{{FailedTGAllocs: map[string]*nomadapi.AllocationMetric{
		*job.TaskGroups[0].Name: {DimensionExhausted: map[string]int{"memory": 1}},
	}}}
}

func (n *standIn) publicKeys() (set jose.JSONWebKeySet) {
	for id, key := range n.keys {
		set.Keys = append(set.Keys, jose.JSONWebKey{KeyID: id, Key: key.Public(), Algorithm: string(jose.EdDSA), Use: "sig"})
	}
	return set
}

// newNode has 8 cores of 2,000 MHz and 32 GiB.
func newNode(id string) *nomadapi.Node {
	return &nomadapi.Node{
		ID: id, Name: id, Datacenter: "dc1", NodePool: "default",
		Status: nomadapi.NodeStatusReady, SchedulingEligibility: nomadapi.NodeSchedulingEligible,
		Attributes: map[string]string{"cpu.numcores": "8"},
		Drivers:    map[string]*nomadapi.DriverInfo{"raw_exec": {Detected: true, Healthy: true}},
		NodeResources: &nomadapi.NodeResources{
			Cpu: nomadapi.NodeCpuResources{CpuShares: 16000}, Memory: nomadapi.NodeMemoryResources{MemoryMB: 32768},
		},
	}
}
