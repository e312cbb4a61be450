//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/browser"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// uiSecret is the value of a setting that Spark alone would not take for a secret.
const uiSecret = "n0t+for(viewers"

// everyTab gives each tab of Spark's UI something to show. Its own filters must not
// displace the guard, and its JVM dies with the event log still open.
const everyTab = gates + `
from pyspark.sql import SparkSession
spark = SparkSession.builder.config("spark.ui.filters", "").config("spark.sql.shuffle.partitions", 2).getOrCreate()
spark.range(10).selectExpr("id % 2 AS k").cache().groupBy("k").count().collect()
spark.readStream.format("rate").load().writeStream.format("noop").trigger(once=True).start().awaitTermination()
assert spark._jvm.org.apache.spark.SparkEnv.get().rpcEnv().transportConf().encryptionEnabled()
gate("end")
spark._jvm.java.lang.Runtime.getRuntime().halt(1)
`

// TestSparkUI goes from the web UI to the live Spark UI and the history of an
// application on Spark 3.5, and of a sql group's server on Spark 4.
func TestSparkUI(t *testing.T) {
	y, b := newYard(t), browser.Start(t)
	// The JVMs live too briefly for their optimising compiler to pay.
	conf := fmt.Sprintf(`{
		"spark.hadoop.fs.azure.account.key.lake" = %q
		"spark.driver.extraJavaOptions"          = "-XX:TieredStopAtLevel=1"
		"spark.executor.extraJavaOptions"        = "-XX:TieredStopAtLevel=1"
	}`, uiSecret)
	y.apply("group \"tabs\" {\ntype = \"job\"\nparameters = " + conf + "\n}\n" +
		"group \"console\" {\ntype = \"sql\"\nexecutors = 1\nstatic_parameters = " + conf + "\n}")
	t.Cleanup(func() { y.cli("group", "suspend", "console") })
	app := y.detach("--group", "tabs", "--conf", api.ConfRuntime+"=3.5", "--num-executors", "1", y.file("tabs.py", everyTab), y.dir)

	web := b.Open(t, y.API.Addr())
	web.Await(`document.activeElement.name === "token"`)
	web.Type(y.Getenv(api.EnvToken))
	web.Press("Enter")
	web.Click("SQL")
	web.Await(`((select) => (select.value = "console", select.dispatchEvent(new Event("change")), select.value))(document.querySelector("select"))`)
	web.Eval(`document.querySelector("textarea").focus()`)
	web.Type("SELECT id % 2 AS odd, sum(id) AS total FROM range(10) GROUP BY 1 ORDER BY 1;")
	web.Press("Ctrl+Enter")
	web.Shows("2 rows", "on console", "odd bigint total bigint 0 20 1 25")
	web.Click("New session")
	server := y.runNamed("SQL server of console")
	y.says(app, "at end")

	open := func(id, button string) *browser.Tab {
		web.Go(y.API.Addr() + "/#/runs/" + id)
		web.Shows(id + " · by admin")
		web.Click(button)
		return b.Opened(t, api.SparkUIPath)
	}
	tabs := map[string]string{app: "Structured Streaming", server: "Connect"}
	for id, tab := range tabs {
		tourSpark(t, open(id, "Open Spark UI"), tab)
		y.refusesStrangers(y.uiPort(id))
	}

	y.file("end", "")
	y.cli("group", "suspend", "console").OK(t)
	y.released(app, model.RunFailed)
	y.await(server, "is released", func(run api.Run) bool { return !run.ReleasedAt.IsZero() })
	histories := map[string]*browser.Tab{}
	for id := range tabs {
		histories[id] = open(id, "Open Spark history")
		history := y.runNamed("History of " + id)
		defer func() {
			y.cli("run", "cancel", history).OK(t)
			y.released(history, model.RunCancelled)
		}()
	}
	for id, tab := range tabs {
		tourSpark(t, histories[id], tab)
		y.refusesStrangers(y.uiPort(y.runNamed("History of " + id)))
	}
	y.contains(y.cli("run", "ui", app).OK(t), y.API.Addr()+api.SparkUIPath)
	if problems := web.Problems(); len(problems) > 0 {
		t.Errorf("the web UI had %q", problems)
	}
}

// tourSpark opens each tab of a Spark UI, of which one is named, and the pages that draw or fetch by script.
func tourSpark(t *testing.T, page *browser.Tab, named string) {
	t.Helper()
	page.Shows("Spark Jobs", "Executors", named)
	follow := func(link string) {
		t.Helper()
		page.Await(link)
		page.Go(page.Eval(`(window.left = true, ` + link + `.href)`))
		page.Await(`!window.left && document.readyState === "complete" && document.querySelector(".navbar")`)
	}
	to := func(part string) string { return `[...document.querySelectorAll('a[href*="` + part + `"]')].at(-1)` }
	for i := range strings.Split(page.Eval(`[...document.querySelectorAll(".navbar .nav-link")].map(() => "tab").join()`), ",") {
		follow(fmt.Sprintf(`document.querySelectorAll(".navbar .nav-link")[%d]`, i))
		if strings.Contains(page.Eval("document.body.textContent"), uiSecret) {
			t.Errorf("%s shows a secret", page.Eval("location.pathname"))
		}
	}
	follow(to("/environment/"))
	page.Shows("spark.hadoop.fs.azure.account.key.lake *********(redacted)")
	follow(to("/executors/"))
	page.Await(`document.querySelectorAll("#active-executors-table tbody tr").length >= 2 && !document.querySelector(".blockUI")`)
	page.Screenshot("spark-executors")
	follow(to("/SQL/"))
	follow(to("/SQL/execution"))
	page.Await(`document.querySelector("#plan-viz-graph svg .node")`)
	follow(to("/jobs/job"))
	page.Click("DAG Visualization")
	page.Await(`document.querySelector("#dag-viz-graph svg .cluster")`)
	page.Click("Event Timeline")
	page.Await(`document.querySelector("#job-timeline .vis-item")`)
	page.Screenshot("spark-job")
	// The first stage listed is one that ran; later ones may have been skipped.
	follow(`document.querySelector('a[href*="/stages/stage/?"]')`)
	page.Await(`document.querySelector("#active-tasks-table tbody").innerText.includes("SUCCESS")`)
	if problems := page.Problems(); len(problems) > 0 {
		t.Errorf("%s had %q", page.Eval("document.title"), problems)
	}
}

// refusesStrangers checks the port of a Spark UI that the test has started.
func (y *yard) refusesStrangers(addr string) {
	y.t.Helper()
	if response, err := http.Get("http://" + addr); err == nil {
		response.Body.Close()
		y.t.Errorf("%s answers %s without TLS", addr, response.Status)
	}
	url := "http://" + behindLauncher(addr)
	for _, path := range []string{"/", "/api/v1/applications", "/static/webui.js"} {
		response, err := http.Get(url + path)
		y.check(err)
		response.Body.Close()
		if response.StatusCode != http.StatusForbidden {
			y.t.Errorf("%s%s answers %s without the key", url, path, response.Status)
		}
	}
}

// behindLauncher is where Spark itself listens, in clear, for a driver's UI or Connect port on loopback.
func behindLauncher(addr string) string {
	if runtime.GOOS != "linux" {
		return strings.Replace(addr, "127.0.0.1", "[::1]", 1)
	}
	return strings.Replace(addr, "127.0.0.1", "127.0.0.2", 1)
}

func (y *yard) uiPort(id string) string {
	y.t.Helper()
	alloc := y.driverAllocation(id)
	for _, port := range alloc.AllocatedResources.Shared.Ports {
		if port.Label == "ui" {
			return fmt.Sprintf("%s:%d", port.HostIP, port.Value)
		}
	}
	y.t.Fatalf("%s has no port for its UI", id)
	return ""
}
