package command

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/plugins/spark"
)

const envAuthSecret = "_SPARK_AUTH_SECRET" //nolint:gosec // A name, not a credential.

// Executor runs an executor of a driver. It gets the run's settings from there.
func (t *Task) Executor(driver model.Driver) (Launch, error) {
	c, err := t.executorCall(driver)
	if err != nil {
		return Launch{}, err
	}
	return t.jvm(c)
}

func (t *Task) executorCall(driver model.Driver) (call, error) {
	options, err := t.userOptions()
	if err != nil {
		return call{}, err
	}
	id := strconv.Itoa(t.Number)
	fill := strings.NewReplacer("{{APP_ID}}", driver.AppID, "{{EXECUTOR_ID}}", id)
	for i, option := range options {
		options[i] = fill.Replace(option)
	}
	for _, key := range slices.Sorted(maps.Keys(t.Spec.Conf)) {
		if settings.NeededToConnect(key) {
			options = append(options, "-D"+key+"="+t.Spec.Conf[key])
		}
	}
	// An executor's own port settings take precedence over those that it gets from the driver.
	options = append(options, "-Dspark.blockManager.port="+t.Environ["NOMAD_PORT_blocks"], "-Dspark.port.maxRetries=0")
	// Isolated tasks on one host cannot read each other's shuffle files.
	options = append(options, "-Dspark.shuffle.readHostLocalDisk=false")
	env := t.environment()
	if t.Spec.Secret != "" {
		options = append(options, "-Dspark.authenticate=true")
		env[envAuthSecret] = t.Spec.Secret
	}
	c := call{
		name: "executor", class: "org.apache.spark.executor.CoarseGrainedExecutorBackend", options: options, env: env,
		args: []string{
			"--driver-url", driver.URL, "--app-id", driver.AppID, "--executor-id", id,
			"--hostname", t.host(), "--bind-address", t.host(), "--cores", strconv.Itoa(t.cores()),
		},
	}
	if t.servesSQL() {
		credentials := t.credentialsFile("")
		c.class, c.hidden, c.files = spark.SQLExecutorClass, []string{credentials.Path}, []File{credentials}
		delete(env, envAuthSecret)
	}
	if gpus := t.gpuFile(); t.gpus() > 0 {
		c.files, c.args = append(c.files, gpus), append(c.args, "--resourcesFile", gpus.Path)
	}
	return c, nil
}
