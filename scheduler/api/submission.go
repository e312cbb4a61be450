package api

import (
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// Submission asks for a run.
type Submission = runspec.Submission

// Program is what a run executes.
type Program = runspec.Program

// Arguments are an application's arguments, which reach it byte for byte.
type Arguments = runspec.Arguments

// MaxSubmissionBytes bounds a submission as JSON. Files do not count toward it.
const MaxSubmissionBytes = runspec.MaxSubmissionBytes

// Spark settings that Sparkyard reads from a Program's Conf. docs/configuration.md describes them.
const (
	ConfEngine          = runspec.ConfEngine
	ConfGroup           = runspec.ConfGroup
	ConfPool            = runspec.ConfPool
	ConfApplication     = runspec.ConfApplication
	ConfImage           = runspec.ConfImage
	ConfRuntime         = runspec.ConfRuntime
	ConfDriverCU        = runspec.ConfDriverCU
	ConfExecutorCU      = runspec.ConfExecutorCU
	ConfDriverOnly      = runspec.ConfDriverOnly
	ConfDriverGPUs      = runspec.ConfDriverGPUs
	ConfExecutorGPUs    = runspec.ConfExecutorGPUs
	ConfPriority        = runspec.ConfPriority
	ConfAllOrNothing    = runspec.ConfAllOrNothing
	ConfPreemptible     = runspec.ConfPreemptible
	ConfDeadline        = runspec.ConfDeadline
	ConfMaxRunTime      = runspec.ConfMaxRunTime
	ConfQueueTimeout    = runspec.ConfQueueTimeout
	ConfMaxAttempts     = runspec.ConfMaxAttempts
	ConfRetryBackoff    = runspec.ConfRetryBackoff
	ConfFailureWindow   = runspec.ConfFailureWindow
	ConfAutotune        = runspec.ConfAutotune
	ConfLabelPrefix     = runspec.ConfLabelPrefix
	ConfDriverEnvPrefix = runspec.ConfDriverEnvPrefix
)

// Submitted is the answer to a Submission.
type Submitted struct {
	Run Run `json:"run"`
	// Warnings name the settings that were translated or dropped.
	Warnings []string `json:"warnings,omitempty"`
	// Token is the credential with which a client-mode driver reports to the servers.
	Token string `json:"token,omitempty"`
}

// Preview is what a Submission would get. Nothing is booked.
type Preview = runspec.Preview
