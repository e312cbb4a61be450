package settings_test

import (
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

func TestSettingsWithACounterpartAreTranslated(t *testing.T) {
	for given, want := range map[string]string{
		"yarn.priority=3": "sparkyard.priority=3",
		"yarn.am.attemptFailuresValidityInterval=1h":      "sparkyard.failureWindow=1h",
		"yarn.maxAppAttempts=2":                           "sparkyard.maxAttempts=2",
		"yarn.tags=daily,sales":                           "sparkyard.label.tags=daily,sales",
		"yarn.driver.memoryOverhead=512":                  "driver.memoryOverhead=512m",
		"yarn.executor.resource.yarn.io/gpu.amount=0":     "sparkyard.executor.gpus=0",
		"yarn.user.classpath.first=true":                  "driver.userClassPathFirst=true executor.userClassPathFirst=true",
		"yarn.appMasterEnv.MODE=a":                        "sparkyard.driverEnv.MODE=a",
		"kubernetes.driverEnv.MODE=b":                     "sparkyard.driverEnv.MODE=b",
		"kubernetes.driver.label.example.com/secrets.v=1": "sparkyard.label.example.com/secrets.v=1",
		"kubernetes.memoryOverheadFactor=0.2":             "executor.memoryOverheadFactor=0.2",
	} {
		out := resolve(t, input("app.py", given))
		holds(t, out.Spec.Conf, want)
		if key, _, _ := strings.Cut(given, "="); !strings.Contains(strings.Join(out.Warnings, ""), "read spark."+key+" as ") {
			t.Errorf("%s gave the warnings %q", given, out.Warnings)
		}
	}
}

func TestSettingsThatMayChangeAResultAreRefused(t *testing.T) {
	for key, advice := range map[string]string{
		"yarn.keytab":                                                       "Kerberos",
		"yarn.principal":                                                    "Kerberos",
		"kubernetes.kerberos.tokenSecret.name":                              "Kerberos",
		"kubernetes.kerberos.krb5.path":                                     "krb5.conf",
		"kubernetes.hadoop.configMapName":                                   "HADOOP_CONF_DIR",
		"kubernetes.driver.secrets.db":                                      "--files",
		"kubernetes.executor.secretKeyRef.KEY":                              "spark.executorEnv.NAME",
		"kubernetes.driver.podTemplateFile":                                 "template",
		"kubernetes.executor.pod.featureSteps":                              "template",
		"kubernetes.executor.volumes.persistentVolumeClaim.data.mount.path": "template",
	} {
		in := input("app.py", key+"=hunter2")
		_, err := settings.Resolve(in)
		refused(t, err, "spark."+key)
		refused(t, err, advice)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the value is shown: %v", err)
		}
		refused(t, settings.CheckParameters(in.Program.Conf), advice)
		// An empty value takes back what a file says.
		resolve(t, input("app.py", key+"="))
		in.Mode, in.Program.Main = model.ModeClient, model.Resource{}
		if _, err := settings.Resolve(in); (err != nil) != strings.Contains(key, ".executor.") {
			t.Errorf("%s in client mode: %v", key, err)
		}
	}
}

// harmless are settings of Spark 3.5 and 4.1 that concern only the other cluster manager's own workings.
var harmless = map[string]string{
	"yarn.": `access.hadoopFileSystems am.clientModeExitOnError am.cores am.extraJavaOptions
		am.extraLibraryPath am.memory am.memoryOverhead am.nodeLabelExpression am.tokenConfRegex am.waitTime applicationType archive
		config.gatewayPath config.replacementPath containerLauncherMaxThreads dist.forceDownloadSchemes exclude.nodes
		executor.failuresValidityInterval executor.launch.excludeOnFailure.enabled executor.nodeLabelExpression historyServer.address
		includeDriverLogsLink isPython jars kerberos.relogin.period max.executor.failures metrics.namespace populateHadoopClasspath
		preserve.staging.files report.interval rolledLog.includePattern scheduler.heartbeat.interval-ms security.credentials.hive.enabled
		stagingDir submit.file.replication submit.waitAppCompletion unmanagedAM.enabled`,
	"kubernetes.": `allocation.batch.size allocation.pods.allocator appKillPodDeletionGracePeriod authenticate.driver.serviceAccountName
		authenticate.submission.caCertFile configMap.maxSize container.image container.image.pullPolicy container.image.pullSecrets context
		decommission.script driver.annotation.vault.secrets.path driver.limit.cores driver.master driver.ownPersistentVolumeClaim
		driver.pod.name driver.podTemplateContainerName driver.request.cores driver.service.label.tier executor.container.image
		executor.deleteOnTermination executor.label.volumes.kind executor.node.selector.disk executor.podNamePrefix executor.rollInterval
		executor.volumes.emptyDir.spark-local-dir-1.mount.path file.upload.path local.dirs.tmpfs namespace node.selector.zone
		pyspark.pythonVersion report.interval scheduler.name submission.requestTimeout trust.certificates`,
}

func TestHarmlessSettingsAreLeftOutAndNamed(t *testing.T) {
	in := input("app.py", "kubernetes.driver.pod.featureSteps=org.apache.spark.deploy.k8s.features.VolcanoFeatureStep "+
		"kubernetes.driver.label."+strings.Repeat("long", 20)+"=x")
	for prefix, names := range harmless {
		for name := range strings.FieldsSeq(names) {
			in.Program.Conf["spark."+prefix+name] = "1"
		}
	}
	out := resolve(t, in)
	_, leftOut, _ := strings.Cut(strings.Join(out.Warnings, ""), "left out")
	for key := range in.Program.Conf {
		if _, kept := out.Spec.Conf[key]; kept || !strings.Contains(leftOut+",", " "+key+",") {
			t.Errorf("%s is kept, or not named in %q", key, out.Warnings)
		}
	}
}

func TestAWorkersDefaultsCannotChangeWhatTheSchedulerFixed(t *testing.T) {
	got := settings.WorkerDefaults(conf(`master=yarn submit.deployMode=cluster driver.port=1 ui.port=2 local.dir=/mnt authenticate=false
		driver.memory=9g executor.memoryOverhead=9g executor.cores=9 executor.instances=9 dynamicAllocation.enabled=false task.cpus=9
		shuffle.service.enabled=true yarn.queue=other sparkyard.priority=9 yarn.keytab=/k
		sql.session.timeZone=UTC yarn.appMasterEnv.SITE=a jars=/a.jar yarn.dist.jars=/b.jar`))
	same(t, "what applies", got, conf("sql.session.timeZone=UTC sparkyard.driverEnv.SITE=a jars=/a.jar,/b.jar"))
}
