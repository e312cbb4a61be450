package autoscale

import (
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

func TestStep(t *testing.T) {
	for _, c := range []struct {
		gap, factor, fraction float64
		present, want         int
	}{
		// Dataproc's own examples.
		{5, 0.5, 0, 10, 3},
		{0.8, 0.5, 0, 10, 1},
		{-5, 0.5, 0, 10, -2},
		{-1.5, 0.5, 0, 10, 0},

		{30, 0.1, 0, 10, 3},
		{-30, 0.1, 0, 40, -3},
		{-9, 0, 0, 10, 0},
		{2, 1, 0.1, 20, 2},
		{2, 1, 0.1, 21, 0},
		{-3, 1, 0.1, 30, -3},
		{-2, 1, 0.1, 30, 0},
		{1, 1, 1, 0, 1},
	} {
		policy := &model.Autoscale{ScaleUpFactor: c.factor, ScaleUpMinFraction: c.fraction}
		if c.gap < 0 {
			policy = &model.Autoscale{ScaleDownFactor: c.factor, ScaleDownMinFraction: c.fraction}
		}
		if got := Step(policy, c.gap, c.present); got != c.want {
			t.Errorf("%+v gave %d", c, got)
		}
	}
}

func TestHistoryWeighsByTime(t *testing.T) {
	var h History
	at := func(seconds int) time.Time { return time.Unix(int64(seconds), 0) }
	for second := range 1000 {
		h.Add(at(second), second%7, time.Minute)
	}
	h.Add(at(1000), 2, time.Minute)
	h.Add(at(1045), 50, time.Minute)
	if got := h.Mean(at(1060), time.Minute, 10); got != (45*2+15*10)/60.0 {
		t.Errorf("the mean is %v", got)
	}
	if len(h.changes) > 20 || h.began().After(at(1000)) {
		t.Errorf("it keeps %d changes", len(h.changes))
	}
}

func TestQuantileWeighsByTimeAndTakesTheUnknownForZero(t *testing.T) {
	var h History
	at := func(seconds int) time.Time { return time.Unix(int64(seconds), 0) }
	h.Add(at(20), 9, time.Hour)
	h.Add(at(30), 3, time.Hour)
	h.Add(at(80), 5, time.Hour)
	for fraction, want := range map[float64]int{0.15: 0, 0.25: 3, 0.65: 3, 0.75: 5, 1: 9} {
		if got := h.quantile(at(100), 100*time.Second, fraction); got != want {
			t.Errorf("the quantile %v is %d, want %d", fraction, got, want)
		}
	}
	if got := h.quantile(at(100), time.Minute, 1); got != 5 {
		t.Errorf("the most of the last minute is %d", got)
	}
}
