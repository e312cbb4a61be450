package main

import (
	"cmp"
	"reflect"
	"slices"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// sharedValues are the small types of package model that answers may contain. A field that
// is added to one of them is public at once, so do not list a record here: convert it in package publish.
var sharedValues = []string{
	"BudgetStatus", "Counts", "Drain", "Driver", "Event", "Fault",
	"LostExecutor", "Progress", "Ref", "Retry", "RunCounts", "Runtime", "ScaleInputs", "Shape", "Start",
	// Measures and sizes, which are stored in order to be shown.
	"BusyTime", "Files", "Pipeline", "ProcessUse", "Retirement", "RoleUse", "Size", "Sizes", "SparkWork", "Stage",
}

// modelStructs adds the names of the structs of package model that a type contains.
func modelStructs(t reflect.Type, found map[string]bool) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		modelStructs(t.Elem(), found)
	case reflect.Struct:
		if t.PkgPath() == reflect.TypeFor[model.Config]().PkgPath() {
			found[t.Name()] = true
		}
		for field := range t.Fields() {
			if field.IsExported() || field.Anonymous {
				modelStructs(field.Type, found)
			}
		}
	}
}

func TestNoAnswerContainsAStoredRecord(t *testing.T) {
	// Users write every field of a configuration themselves.
	declared, answered := map[string]bool{}, 0
	modelStructs(reflect.TypeFor[model.Config](), declared)
	for pattern, route := range serverRoutes() {
		found := map[string]bool{}
		if answer := cmp.Or(operations[pattern].out, route.Out); answer != nil {
			modelStructs(answer, found)
			answered++
		}
		for name := range found {
			if !declared[name] && !slices.Contains(sharedValues, name) {
				t.Errorf("the answer to %s contains model.%s; give package api a type for it, and convert it in package publish", pattern, name)
			}
		}
	}
	if answered == 0 {
		t.Error("no route has an answer")
	}
}
