package settings

import (
	"fmt"
	"path"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
)

// A setting of another cluster manager is translated if Sparkyard has a counterpart, and refused if
// the application could do something else without it. All others are left out, with a warning.

var foreignPrefixes = []string{
	"spark.yarn.", "spark.kubernetes.", "spark.mesos.", "spark.shuffle.service.", "spark.shuffle.push.",
}

// translations give the settings of other cluster managers their meaning here.
// One that ends in a dot is a prefix. Lists of files are in fileLists.
var translations = []struct {
	from string
	to   []string
}{
	{keyQueue, []string{runspec.ConfGroup}},
	{"spark.yarn.priority", []string{runspec.ConfPriority}},
	{keyYARNAttempts, []string{runspec.ConfMaxAttempts}},
	{keyYARNWindow, []string{runspec.ConfFailureWindow}},
	{"spark.yarn.tags", []string{runspec.ConfLabelPrefix + "tags"}},
	{"spark.yarn.driver.memoryOverhead", []string{"spark.driver.memoryOverhead"}},
	{"spark.yarn.executor.memoryOverhead", []string{"spark.executor.memoryOverhead"}},
	{"spark.yarn.driver.resource.yarn.io/gpu.amount", []string{runspec.ConfDriverGPUs}},
	{"spark.yarn.executor.resource.yarn.io/gpu.amount", []string{runspec.ConfExecutorGPUs}},
	{"spark.yarn.user.classpath.first", []string{"spark.driver.userClassPathFirst", "spark.executor.userClassPathFirst"}},
	{"spark.yarn.appMasterEnv.", []string{runspec.ConfDriverEnvPrefix}},
	{"spark.kubernetes.container.image", []string{runspec.ConfImage}},
	{"spark.kubernetes.driver.container.image", []string{runspec.ConfImage}},
	{"spark.kubernetes.executor.container.image", []string{runspec.ConfImage}},
	{"spark.kubernetes.driverEnv.", []string{runspec.ConfDriverEnvPrefix}},
	{"spark.kubernetes.driver.label.", []string{runspec.ConfLabelPrefix}},
	{"spark.kubernetes.memoryOverheadFactor", []string{"spark.driver.memoryOverheadFactor", "spark.executor.memoryOverheadFactor"}},
	{"spark.dataflow.acquireQuotaTimeout", []string{runspec.ConfQueueTimeout}},
}

const (
	adviceKerberos = "Sparkyard does not log in to Kerberos"
	adviceHadoop   = "submit with HADOOP_CONF_DIR set to a folder of those files, or put them in the engine's config_files"
	advicePod      = "give the pod's variables as " + runspec.ConfDriverEnvPrefix + "NAME and " + executorEnvPrefix +
		"NAME, its files with --files, and its volumes in the group's template"
)

// refusals match settings by pattern, and say what to do instead. The first match
// counts, and one with no advice is harmless.
var refusals = []struct{ pattern, advice string }{
	{"spark.yarn.keytab", adviceKerberos},
	{"spark.yarn.principal", adviceKerberos},
	{"spark.kubernetes.kerberos.tokenSecret.*", adviceKerberos},
	{"spark.kubernetes.kerberos.krb5.*", "send krb5.conf with --files, and name it with -Djava.security.krb5.conf in the Java options"},
	{"spark.kubernetes.hadoop.configMapName", adviceHadoop},
	{"spark.kubernetes.*.secrets.*", "send the secret's files with --files, or mount them in the group's template"},
	{"spark.kubernetes.*.secretKeyRef.*", "set the variable with " + runspec.ConfDriverEnvPrefix + "NAME or " + executorEnvPrefix + "NAME"},
	// These are Spark's scratch space, which each task has anyway.
	{"spark.kubernetes.*.volumes.*.spark-local-dir-*", ""},
	{"spark.kubernetes.*.volumes.*", "mount the volume in the group's template, or use TMPDIR for scratch files"},
	{"spark.kubernetes.*.podTemplateFile", advicePod},
	{"spark.kubernetes.*.pod.featureSteps", advicePod},
}

// volcanoStep only chooses where pods run.
const volcanoStep = "org.apache.spark.deploy.k8s.features.VolcanoFeatureStep"

// translate returns the settings that stand for one of another cluster manager.
func translate(key string) []string {
	for _, t := range translations {
		if name, ok := strings.CutPrefix(key, t.from); ok && (name == "" || strings.HasSuffix(t.from, ".")) {
			targets := make([]string, len(t.to))
			for i, to := range t.to {
				targets[i] = to + name
			}
			return targets
		}
	}
	return nil
}

// invalidLabel reports whether a translation would give a label that Sparkyard refuses.
// Such a label is left out, since it is no reason to fail a run.
func invalidLabel(key, value string) bool {
	name, isLabel := strings.CutPrefix(key, runspec.ConfLabelPrefix)
	return isLabel && (!labelPattern().MatchString(name) || len(value) > maxNameBytes)
}

// refusal is the error for a setting that cannot be left out, or nil.
func refusal(key, value string, mode model.Mode) error {
	if value = strings.TrimSpace(value); value == "" || value == volcanoStep || !hasAnyPrefix(key, foreignPrefixes...) {
		return nil
	}
	// The rest concern the driver, which in client mode is the user's own.
	if mode == model.ModeClient && !strings.HasPrefix(key, "spark.kubernetes.executor.") {
		return nil
	}
	// Their names are the user's, and may look like any of the patterns.
	if strings.Contains(key, ".label.") || strings.Contains(key, ".annotation.") || strings.Contains(key, ".node.selector.") {
		return nil
	}
	for _, r := range refusals {
		if matches, _ := path.Match(r.pattern, key); matches && r.advice == "" {
			return nil
		} else if matches {
			return fmt.Errorf("%s has no counterpart, and the application may depend on it: %s; then remove the setting", secrets.Quote(key), r.advice)
		}
	}
	return nil
}
