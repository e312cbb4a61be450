//go:build e2e

package spark_test

import (
	"bytes"
	"testing"

	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/plugins/spark/internal/jarbuild"
)

func TestJarMatchesItsSource(t *testing.T) {
	t.Parallel()
	built, err := jarbuild.Build(t.Context(), "java", "../../.tools/spark4")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(built, spark.Jar) {
		t.Fatal("the checked-in jar is not what java/ compiles to: run `go generate ./plugins/spark`")
	}
}
