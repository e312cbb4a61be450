package classdata

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/plugins/spark"
)

const (
	surveyClass = "io.sparkyard.spark.ClassSurvey"
	// javaTimeout allows for a machine whose tasks leave little processor time.
	javaTimeout = time.Hour
)

// builder runs the JVMs that build and check one archive.
type builder struct {
	runtime model.Runtime
	// dir is their working folder, which no other user can enter.
	dir string
	// lock is the cache's. The JVMs inherit it, so that no other build starts beside one whose worker was killed.
	lock *os.File
}

func (b builder) path(name string) string { return filepath.Join(b.dir, name) }

func (b builder) sparkJars() string { return filepath.Join(b.runtime.SparkHome, "jars", "*") }

func (b builder) prepare() error {
	return errors.Join(os.RemoveAll(b.dir), os.Mkdir(b.dir, 0o700), os.WriteFile(b.path(spark.JarName), spark.Jar, 0o600))
}

// check fails unless the JVM takes the archive as a task would give it, and still finds a class before Spark's jars.
func (b builder) check(ctx context.Context) error {
	options, before := Use(b.runtime, []string{b.path(spark.JarName)})
	if options == nil {
		return errors.New("there is no archive")
	}
	return b.java(ctx, append(options, "-Xshare:on", "-cp", before[0]+":"+b.sparkJars(), "--dry-run", surveyClass)...)
}

// build lists the classes that a small application loads, and archives them. Tasks see the whole result or none.
func (b builder) build(ctx context.Context) error {
	target, result, list := Folder(b.runtime), b.path("result"), b.path("classes.list")
	if err := errors.Join(os.RemoveAll(target), os.Mkdir(result, 0o700)); err != nil {
		return err
	}
	if err := b.survey(ctx, list); err != nil {
		return fmt.Errorf("listing the classes: %w", err)
	}
	archive, packages := filepath.Join(result, archiveFile), filepath.Join(result, packagesFile)
	if err := b.java(ctx, "-Xshare:dump", "-XX:SharedClassListFile="+list, "-XX:SharedArchiveFile="+archive, "-cp", b.sparkJars()); err != nil {
		return fmt.Errorf("archiving the classes: %w", err)
	}
	classes, err := os.ReadFile(list)
	if err != nil {
		return err
	}
	// The modes must not depend on the umask, since tasks run as other users.
	err = errors.Join(os.WriteFile(packages, []byte(strings.Join(topPackages(string(classes)), "\n")), 0o600),
		os.Chmod(packages, 0o444), os.Chmod(archive, 0o444), os.Chmod(result, 0o755)) //nolint:gosec // They hold only Spark's own code.
	if err != nil {
		return err
	}
	if err := os.Rename(result, target); err != nil {
		return err
	}
	if err := b.check(ctx); err != nil && ctx.Err() == nil {
		return errors.Join(fmt.Errorf("trying the archive: %w", err), os.RemoveAll(target))
	}
	return ctx.Err()
}

// survey runs surveyClass with those of a driver's settings that load classes, and has the JVM write their names to list.
func (b builder) survey(ctx context.Context, list string) error {
	conf := settings.WithEncryption(map[string]string{
		"spark.master": "local[2]", "spark.authenticate": "true", "spark.ui.port": "0", "spark.sql.shuffle.partitions": "2",
		"spark.eventLog.enabled": "true", "spark.eventLog.dir": "file:" + b.dir, "spark.eventLog.compress": "true", "spark.eventLog.rolling.enabled": "true",
	})
	maps.Copy(conf, spark.UIGuard(b.runtime.Version, rand.Text()))
	jar := b.path(spark.JarName)
	args := []string{
		"-XX:DumpLoadedClassList=" + list, "-XX:TieredStopAtLevel=1", "-cp", jar + ":" + b.sparkJars(),
		"org.apache.spark.deploy.SparkSubmit", "--class", surveyClass,
	}
	for key, value := range conf {
		args = append(args, "--conf", key+"="+value)
	}
	return b.java(ctx, append(args, jar)...)
}

// java runs a JVM at the lowest priority. It gets none of the worker's tokens, and none of the site's Spark configuration.
func (b builder) java(ctx context.Context, args ...string) error {
	options, err := spark.JVMOptions(b.runtime.SparkHome)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, javaTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nice", slices.Concat( //nolint:gosec // the operator's own Java
		[]string{"-n", "19", filepath.Join(b.runtime.JavaHome, "bin", "java")}, options,
		[]string{"-Xmx768m", "-XX:+UseG1GC", "-XX:ActiveProcessorCount=2", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + b.dir, "-Duser.home=" + b.dir}, args)...)
	cmd.Dir, cmd.ExtraFiles = b.dir, []*os.File{b.lock}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=localhost"}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output[max(0, len(output)-1000):])
	}
	return nil
}

// topPackages returns the first parts of the names in a JVM's class list, such as "org" for "org/apache/spark/Partition id: 7".
func topPackages(list string) []string {
	packages := map[string]bool{}
	for line := range strings.Lines(list) {
		if name, _, found := strings.Cut(line, "/"); found && !strings.Contains(name, " ") {
			packages[name] = true
		}
	}
	return slices.Sorted(maps.Keys(packages))
}
