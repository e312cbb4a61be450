//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// oldestTools returns a folder from which dev offers Spark 3.5 on Java 11, and Spark 4.0 on Java 17.
func oldestTools(t *testing.T) string {
	const pyspark3 = "spark3/lib/python3.11/site-packages/pyspark"
	dir := t.TempDir()
	for link, target := range map[string]string{
		"hashicorp": "hashicorp", "spark4": "pyspark4.0",
		pyspark3: pyspark3, "spark3/bin/python3": "spark3/bin/python3", "spark3/bin/java": "java11/bin/java",
	} {
		link, target = filepath.Join(dir, ".tools", link), filepath.Join(stack.Root(), ".tools", target)
		if _, err := os.Stat(target); err != nil {
			t.Fatalf("%v: run `make test-tools`", err)
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(target, link)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const versionsJob = `
import os
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
java = spark._jvm.System.getProperty("java.specification.version")
teams = spark.sparkContext.range(6, numSlices=2).map(lambda n: (os.environ["TEAM"], n)).reduceByKey(max).collect()
print("Spark", spark.version, "on Java", java, teams, spark.range(10).groupBy().sum().first()[0])
`

func TestTheOldestSparksAndJavasServe(t *testing.T) {
	tools := oldestTools(t)
	s := stack.Start(t, stack.Options{Workers: 1, QuickJVMs: true, SteadyWarmUps: true, Prepare: func(cmd *exec.Cmd, _ string) {
		// Class-data archives are kept by path, so those of a temporary folder would stay in the user's cache for ever.
		cmd.Dir, cmd.Env = tools, append(cmd.Environ(), "XDG_CACHE_HOME="+filepath.Join(tools, "cache"))
	}})

	for _, c := range []struct{ runtime, want string }{{"3.5", "Spark 3.5.5 on Java 11"}, {"4.0", "Spark 4.0.1 on Java 17"}} {
		t.Run("WarmJobOn"+c.runtime, func(t *testing.T) {
			y := &yard{Stack: s, t: t, dir: t.TempDir()}
			y.apply(fmt.Sprintf("engine \"default\" {\n  max_cu = 8\n  task_driver = \"raw_exec\"\n  runtime = %q\n}\n", c.runtime))
			pool := "on-" + strings.ReplaceAll(c.runtime, ".", "-")
			y.apply(poolOf(pool, 1, 1, 1))
			t.Cleanup(func() { y.cli("pool", "delete", pool) })
			y.cli("pool", "start", pool).OK(t)
			awaitPool(t, s, pool, "is warm", func(p api.Pool) bool { return p.Warm == 2 })
			result := y.submit("--pool", pool, "--name", pool, "--num-executors", "1", "--conf", "spark.executorEnv.TEAM=bi", y.file("job.py", versionsJob))
			y.contains(result.OK(t), c.want+" [('bi', 5)] 45")
			if run := y.released(y.runNamed(pool), model.RunSucceeded); !run.Start.Warm {
				t.Errorf("the start was %+v", run.Start)
			}
		})
	}

	t.Run("SQLOn4.0WithoutTheCodeGrant", func(t *testing.T) {
		site := newSQLSite(t, s)
		site.declareGroup(t, "bi")
		site.declare(t, `user "ana" {}`)
		token, err := s.API.CreateToken(t.Context(), api.TokenRequest{User: "ana"})
		if err != nil {
			t.Fatal(err)
		}
		site.tokens["ana"] = token.Secret
		admin := site.session(t, "admin", "")
		admin.run(t, "GRANT USAGE ON CLUSTER bi TO ana")

		ana := site.session(t, "ana", "bi")
		ana.gives(t, "SELECT substr(version(), 1, 5)", "4.0.1", "bi")
		ana.run(t, "CREATE TABLE t USING parquet AS SELECT 1 AS n", "CACHE TABLE t")
		site.py(t, "ana = SparkSession.builder.remote(%q).getOrCreate()", site.remote(site.address(t, true), "ana", ";cluster=bi"))
		site.py(t, "ana.createDataFrame([(2,)], 'n int').write.insertInto('t')")
		ana.gives(t, "SELECT sum(n) FROM t", "3", "bi")

		const refused, udf = "CODE_NOT_GRANTED", "ana.range(1).select(F.udf(lambda n: n + 7, 'long')('id')).first()[0]"
		ana.fails(t, "SELECT reflect('java.lang.Math', 'abs', -1)", http.StatusForbidden, refused)
		site.pyFails(t, udf, refused)
		// Spark keeps this message for its own tests, so it stands for one that the guard has never heard of.
		site.py(t, "from pyspark.sql.connect import proto")
		site.pyFails(t, "ana.client._analyze('schema', plan=proto.Plan(root=proto.Relation(unknown=proto.Unknown())))", refused)
		admin.run(t, "GRANT CODE ON CLUSTER bi TO ana")
		site.pyGives(t, udf, "7")
	})
}
