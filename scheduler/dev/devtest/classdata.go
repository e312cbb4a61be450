package devtest

import (
	"context"
	"errors"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
)

// AwaitClassData returns once a runtime that a worker offers has its class-data archive.
func AwaitClassData(ctx context.Context, runtime model.Runtime) error {
	if runtime.Cache == "" {
		return errors.New("the worker keeps no class-data archive for Spark " + runtime.Version)
	}
	return classdata.Ensure(ctx, runtime)
}
