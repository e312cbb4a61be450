// Package jarbuild compiles the cluster manager into a jar whose bytes depend
// only on the source and the compiler.
package jarbuild

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// SparkHome returns the absolute path of Spark in an environment that `make tools` installed.
func SparkHome(env string) (string, error) {
	env, err := filepath.Abs(env)
	if err != nil {
		return "", err
	}
	homes, err := filepath.Glob(filepath.Join(env, "lib/python3.*/site-packages/pyspark"))
	if err != nil || len(homes) == 0 {
		return "", fmt.Errorf("no Spark in %s: run `make test-tools`", env)
	}
	return filepath.EvalSymlinks(homes[0])
}

// Build compiles the folder source with the JDK and the Spark of env.
func Build(ctx context.Context, source, env string) ([]byte, error) {
	out, err := os.MkdirTemp("", "sparkyard-jar-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(out)
	if err := compile(ctx, source, env, out); err != nil {
		return nil, err
	}
	if err := os.CopyFS(filepath.Join(out, "META-INF"), os.DirFS(filepath.Join(source, "META-INF"))); err != nil {
		return nil, err
	}
	return pack(os.DirFS(out))
}

func compile(ctx context.Context, source, env, out string) error {
	home, err := SparkHome(env)
	if err != nil {
		return err
	}
	var files []string
	err = filepath.WalkDir(source, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".java" {
			files = append(files, path)
		}
		return err
	})
	if err != nil {
		return err
	}
	args := []string{
		"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC",
		"--release", "11", "-encoding", "UTF-8", "-proc:none", "-Werror",
		// The path check is about Spark's jars, whose manifests name files that it does not ship.
		"-Xlint:all,-path",
		// Linking each concatenation at run time would add to every driver's start-up.
		"-XDstringConcat=inline",
		"-classpath", filepath.Join(home, "jars", "*"), "-d", out,
	}
	javac := exec.CommandContext(ctx, filepath.Join(env, "lib/jvm/bin/javac"), append(args, files...)...) //nolint:gosec // the project's own JDK
	if output, err := javac.CombinedOutput(); err != nil {
		return fmt.Errorf("javac: %w\n%s", err, output)
	}
	return nil
}

// pack stores files in name order with one date, and without compression, whose
// output may change with Go's version.
func pack(files fs.FS) ([]byte, error) {
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)})
		if err != nil {
			return err
		}
		_, err = w.Write(content)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return jar.Bytes(), nil
}
