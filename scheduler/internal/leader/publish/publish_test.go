package publish_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/publish"
)

// fill makes a value differ from zero, and from that of any other seed as far as its type allows.
func fill(v reflect.Value, seed int) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(int64(seed), 0)))
	case v.CanInt(), v.CanUint(), v.CanFloat(), v.Kind() == reflect.String:
		v.Set(reflect.ValueOf(rune(seed)).Convert(v.Type()))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), seed, seed))
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	default:
		for i := range v.NumField() {
			fill(v.Field(i), seed+i)
		}
	}
}

// checkCopies compares each field of the answer with the stored field of the same name.
func checkCopies[Stored, Answer any](t *testing.T, convert func(*Stored) Answer, private ...string) {
	t.Helper()
	var record Stored
	stored := reflect.ValueOf(&record).Elem()
	fill(stored, 1)
	for field, got := range reflect.ValueOf(convert(&record)).Fields() {
		want := stored.FieldByName(field.Name)
		if !want.IsValid() || slices.Contains(private, field.Name) {
			want = reflect.Zero(field.Type)
		}
		if !reflect.DeepEqual(got.Interface(), want.Interface()) {
			t.Errorf("%s.%s is published as %v, want %v", stored.Type(), field.Name, got, want)
		}
	}
}

func TestEachPublishedFieldIsCopied(t *testing.T) {
	checkCopies(t, func(stored *model.Run) api.Run {
		run := publish.Run(stored)
		// These two come from fields of another name or type.
		restarts := api.Restarts{Excused: stored.Restarts.Excused, Streak: stored.Restarts.Streak, FailedAt: stored.Restarts.FailedAt}
		if run.TasksAtOnce != stored.SparkTasks.AtOnce || !reflect.DeepEqual(run.Restarts, restarts) {
			t.Errorf("%+v and %+v are published as %d and %+v", stored.SparkTasks, stored.Restarts, run.TasksAtOnce, run.Restarts)
		}
		run.TasksAtOnce, run.Restarts = 0, api.Restarts{}
		return run
	}, "Key", "Spec", "Uploads", "Used", "Restarts")
	checkCopies(t, publish.Worker)
	checkCopies(t, publish.Token)
	checkCopies(t, publish.Act)
	checkCopies(t, publish.Machine)
	checkCopies(t, publish.ScaleEvent)
}
