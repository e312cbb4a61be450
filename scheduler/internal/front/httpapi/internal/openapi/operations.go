package main

import (
	"reflect"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/httpapi"
)

// operation is what cannot be read off a route.
type operation struct {
	id, summary string
	query       []parameter
	// open marks a route that needs no token.
	open bool
	// takes and gives are the media types of bodies that are not JSON. in and out are
	// the types of a route that reads and writes by itself.
	takes, gives string
	in, out      reflect.Type
}

// parameter is one of the query.
type parameter struct {
	Name     string `json:"name"`
	In       string `json:"in"`
	About    string `json:"description"`
	Required bool   `json:"required,omitempty"`
	Schema   object `json:"schema"`
}

func ofType(schema object) func(name, about string) parameter {
	return func(name, about string) parameter {
		return parameter{Name: name, In: "query", About: about, Schema: schema}
	}
}

var (
	text     = ofType(object{"type": "string"})
	flag     = ofType(object{"type": "boolean"})
	number   = ofType(object{"type": "integer", "minimum": 0})
	duration = ofType(object{"type": "string", "format": "go-duration", "examples": []string{"30s"}})
)

func required(p parameter) parameter {
	p.Required = true
	return p
}

func pagedBy(field string) []parameter {
	return []parameter{
		text("after", "Start behind the item with this "+field+"."),
		number("limit", "The size of a page; a shorter one is the last. Without it, all."),
	}
}

const binary = "application/octet-stream"

// ownRoutes are those that each server answers for itself, outside package httpapi.
var ownRoutes = map[string]httpapi.Route{"GET /v1/ready": {}, "GET /metrics": {}}

var operations = map[string]operation{
	"POST /v1/runs":         {id: "submit", summary: "Queue a run"},
	"POST /v1/runs/preview": {id: "preview", summary: "Check and size a submission, and book nothing"},
	"GET /v1/runs": {id: "listRuns", summary: "List the runs that the caller may see, newest first", query: []parameter{
		text("state", "Only runs in this state."), text("group", "Only runs of this group."), text("owner", "Only runs of this user."),
		text("name", "Only runs whose name holds this text."), flag("held", "Only runs that are held after a restore."),
		text("label", "Only runs with this label, as NAME=VALUE or NAME. It may be repeated."), text("since", "Only runs submitted at or after this time, in RFC 3339."),
		number("limit", "The size of a page: 100 by default, 1000 at most."), text("before", "The `next` of the page before."),
	}},
	"GET /v1/runs/{id}": {id: "getRun", summary: "Get a run with its tasks and settings", query: []parameter{
		text("while", "Hold the answer while the run is in this state."), duration("wait", "For how long, up to a minute."),
	}},
	"GET /v1/runs/{id}/log-tasks": {id: "listLogTasks", summary: "Name the tasks that are running or have left a log"},
	"GET /v1/runs/{id}/logs": {id: "readLog", summary: "Read a piece of a task's output", query: []parameter{
		text("task", "Such as executor-3. By default the latest driver."), text("stream", "stdout, the default, or stderr."),
		number("offset", "The first byte."), number("tail", "Begin with this many last lines, in place of an offset."),
		duration("wait", "How long to wait for that byte, up to a minute."),
	}},
	"GET /v1/runs/{id}/advice":    {id: "adviseRun", summary: "Say what is wrong with a run's sizes"},
	"GET /v1/runs/{id}/explain":   {id: "explainRun", summary: "Say why a run waits"},
	"POST /v1/runs/{id}/cancel":   {id: "cancelRun", summary: "Cancel a run; a finished one stays as it is"},
	"POST /v1/runs/{id}/lease":    {id: "renewLease", summary: "Keep an attached run alive"},
	"POST /v1/runs/{id}/release":  {id: "releaseRun", summary: "Let a run start that is held after a restore"},
	"POST /v1/runs/{id}/spark-ui": {id: "linkSparkUI", summary: "Get a link to a run's Spark UI or history"},
	"POST /v1/runs/cancel":        {id: "cancelRuns", summary: "Cancel up to 1,000 runs"},
	"POST /v1/runs/release":       {id: "releaseRuns", summary: "Let up to 1,000 held runs start"},
	"POST /v1/runs/delete":        {id: "deleteRuns", summary: "Delete up to 1,000 finished runs with their logs"},
	"POST /v1/storage/delete":     {id: "deleteUploads", summary: "Delete up to 1,000 uploads that nothing refers to"},
	"GET /v1/storage": {id: "getStorage", summary: "List a user's uploads, and what they have used of each quota", query: []parameter{
		text("user", "By default the caller. Only an admin may name another."),
	}},
	"GET /v1/queue": {id: "getQueue", summary: "List the queued runs with why each waits"},
	"GET /v1/uploads/{sum}": {id: "findUpload", summary: "Find one of the caller's uploads by its SHA-256", query: []parameter{
		number("bytes", "The file's size, to have it checked against the limit."),
	}},
	"PUT /v1/uploads/{sum}": {id: "upload", summary: "Upload a file under its SHA-256", takes: binary, query: []parameter{
		number("bytes", "The file's size, where the request has no Content-Length."),
	}},

	"GET /v1/config":                  {id: "getConfig", summary: "Get all declared objects, with secrets masked"},
	"POST /v1/config":                 {id: "apply", summary: "Create or replace objects, all or none"},
	"DELETE /v1/config/{kind}/{name}": {id: "deleteObject", summary: "Delete an engine, group, pool, application, role, user or binding"},
	"GET /v1/engines":                 {id: "listEngines", summary: "List the engines"},
	"GET /v1/groups":                  {id: "listGroups", summary: "List the groups on which the caller has a grant", query: pagedBy("name")},
	"GET /v1/groups/{name}":           {id: "getGroup", summary: "Get a group's settings and figures"},
	"GET /v1/groups/{name}/settings":  {id: "getGroupSettings", summary: "List a group's settings under their names in HCL"},
	"POST /v1/groups/{name}/start":    {id: "startGroup", summary: "Let a suspended group admit runs"},
	"POST /v1/groups/{name}/suspend":  {id: "suspendGroup", summary: "Suspend a group once its runs have ended"},
	"POST /v1/groups/{name}/maintain": {id: "maintainGroup", summary: "Suspend a group for maintenance, until an admin starts it"},
	"POST /v1/groups/{name}/restart":  {id: "restartGroup", summary: "Let a group's runs end, then apply its static parameters"},
	"POST /v1/groups/{name}/packages": {id: "changePackages", summary: "Add and remove dependencies of a group's runs"},
	"GET /v1/pools":                   {id: "listPools", summary: "List the pools that the caller may use", query: pagedBy("name")},
	"GET /v1/pools/{name}":            {id: "getPool", summary: "Get a pool's state and slots"},
	"POST /v1/pools/{name}/start":     {id: "startPool", summary: "Start a pool"},
	"POST /v1/pools/{name}/stop":      {id: "stopPool", summary: "Stop a pool once its runs have ended"},
	"GET /v1/applications":            {id: "listApplications", summary: "List the applications that the caller may run", query: pagedBy("name")},

	"POST /v1/sql/sessions":        {id: "openSession", summary: "Open a SQL session"},
	"GET /v1/sql/clusters":         {id: "listClusters", summary: "List the clusters that can take the caller's statements"},
	"GET /v1/sql/sessions/{id}":    {id: "getSession", summary: "Get a SQL session's cluster and temporary data"},
	"DELETE /v1/sql/sessions/{id}": {id: "closeSession", summary: "End a SQL session"},
	"POST /v1/sql/statements": {
		id: "execute", summary: "Run one SQL statement; each line of the answer is an event",
		in: reflect.TypeFor[api.Statement](), gives: "application/x-ndjson", out: reflect.TypeFor[api.StatementEvent](),
	},
	"GET /v1/queries": {id: "listQueries", summary: "List running and past SQL statements, newest first", query: []parameter{
		text("user", "Only this user's."), text("cluster", "Only those on this cluster."), text("session", "Only this session's."),
		text("state", "Only those in this state."), text("before", "Only those older than the query with this ID."),
		number("limit", "How many; 100 by default, and 0 for all."),
	}},
	"GET /v1/queries/{id}":         {id: "getQuery", summary: "Get the record of a SQL statement"},
	"POST /v1/queries/{id}/cancel": {id: "cancelQuery", summary: "Stop a SQL statement, and get its record once it has ended"},

	"GET /v1/workers":                 {id: "listWorkers", summary: "List the workers", query: append(pagedBy("id"), flag("departed", "List those that left in the last hour instead."))},
	"POST /v1/workers/{name}/reclaim": {id: "reclaimWorker", summary: "Give notice that the cloud is about to take a worker"},
	"GET /v1/autoscale":               {id: "getAutoscaling", summary: "List each engine's demand, machines and drains"},
	"GET /v1/autoscale/log": {id: "getAutoscaleLog", summary: "Get the autoscaler's latest decisions", query: []parameter{
		text("engine", "Only this engine's."), number("limit", "How many; 50 by default."),
	}},
	"GET /v1/series": {id: "getSeries", summary: "Get the recent use of engines and groups", query: []parameter{
		required(duration("window", "How far back, up to 24h.")),
	}},
	"GET /v1/budgets": {id: "listBudgets", summary: "List the budgets that apply to the caller"},
	"GET /v1/usage": {id: "getUsage", summary: "Report CU-seconds", query: []parameter{
		text("from", "The first day or month, such as 2030-01-31 or 2030-01. By default the start of the month of `to`."),
		text("to", "The last day or month. By default today."), text("by", "A comma-separated list of group, user, label and label:NAME."),
	}},

	"GET /v1/self":           {id: "getSelf", summary: "Say whose token this is"},
	"GET /v1/tokens":         {id: "listTokens", summary: "List the caller's tokens, or for an admin all"},
	"POST /v1/tokens":        {id: "createToken", summary: "Make a token; only this answer holds its secret"},
	"DELETE /v1/tokens/{id}": {id: "revokeToken", summary: "Revoke a token"},
	"GET /v1/sign-in":        {id: "listSignInMethods", summary: "List the identity providers", open: true},
	"POST /v1/sign-in/start": {id: "startSignIn", summary: "Say where a person signs in, with a browser or by the device flow", open: true},
	"POST /v1/sign-in":       {id: "signIn", summary: "Exchange a code or a JWT for a token", open: true},
	"GET /v1/sign-in/users":  {id: "listOutsideUsers", summary: "List the users who have signed in through an identity provider"},
	"GET /v1/audit": {id: "getAudit", summary: "Get the latest changes and who made them", query: []parameter{
		text("user", "Only this user's."), number("limit", "How many."),
	}},

	"GET /v1/ready":             {id: "ready", summary: "Succeed if this server knows a leader", open: true},
	"GET /v1/health":            {id: "health", summary: "Check the invariants; an admin's token adds the details", open: true},
	"GET /metrics":              {id: "metrics", summary: "Get this server's metrics, for Prometheus", gives: "text/plain"},
	"GET /v1/doctor":            {id: "doctor", summary: "Check the installation"},
	"GET /v1/plugins":           {id: "listPlugins", summary: "List the leader's plugins"},
	"GET /v1/members":           {id: "listServers", summary: "List the servers", query: []parameter{flag("local", "Answer with what this server sees, even with no leader.")}},
	"DELETE /v1/members/{name}": {id: "removeServer", summary: "Take a server out of the cluster"},
	"POST /v1/key/rotate":       {id: "rotateKey", summary: "Seal secrets with the key that each server has beside its key_file"},
	"GET /v1/certificates":      {id: "listCertificates", summary: "List the servers' certificates and their keys' fingerprints"},
	"PUT /v1/certificates":      {id: "renewCertificates", summary: "Give the servers renewed certificates for their keys"},
	"PUT /v1/snapshot":          {id: "restoreSnapshot", summary: "Replace the state with a snapshot's", takes: "application/gzip"},
	"POST /v1/snapshot": {id: "saveSnapshot", summary: "Take a snapshot", gives: "application/gzip", query: []parameter{
		flag("state_only", "Leave the uploaded files out."),
	}},

	"POST /v1/task/claim":                  {id: "claimTask", summary: "Claim a task with a Nomad workload identity", open: true},
	"POST /v1/task/join":                   {id: "joinRun", summary: "Submit a generated job's run with its workload identity", open: true},
	"GET /v1/task/executor-settings":       {id: "getExecutorSettings", summary: "Get the settings that the driver's executors start with"},
	"GET /v1/task/assignment":              {id: "getAssignment", summary: "Get what the task is to run"},
	"POST /v1/task/heartbeat":              {id: "heartbeat", summary: "Say that the launcher lives, and wait for news"},
	"POST /v1/task/rehearsed":              {id: "reportRehearsed", summary: "Say that a slot is warm"},
	"POST /v1/task/exit":                   {id: "reportExit", summary: "Say how the task ended"},
	"PUT /v1/task/logs/{stream}/{segment}": {id: "putLog", summary: "Store a segment of the task's output", takes: binary},
	"PUT /v1/task/events/{name}":           {id: "putEvents", summary: "Store a file of Spark's event log", takes: binary},
	"GET /v1/task/events":                  {id: "getEvents", summary: "Get the event log that a History Server is to show", gives: "application/zip"},
	"GET /v1/task/uploads/{id}":            {id: "download", summary: "Get one of the run's files", gives: binary},
	"POST /v1/driver/sync":                 {id: "syncDriver", summary: "Report Spark's demand and load, and get orders"},
}
