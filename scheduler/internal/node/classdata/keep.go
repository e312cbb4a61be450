package classdata

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

const (
	// An archive goes stale when Spark's jars or the JDK are changed in place.
	checkEvery = time.Hour
	// longestPause bounds the wait after a build that keeps failing. Each try may cost minutes of processor time.
	longestPause = 7 * 24 * time.Hour
	// unusedFor is how long an archive stays after the last worker that offered its runtime.
	unusedFor = 30 * 24 * time.Hour
	lockEvery = time.Second
)

// Prepare makes the folder for archives. Tasks run the code that is in it, so only this user may be able to write there.
func Prepare(cache string) error {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return err
	}
	info, err := os.Stat(cache)
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("another user can write to %s", cache)
	}
	return nil
}

// Keep sees to it that each runtime with a cache folder has a valid archive, until ctx ends.
func Keep(ctx context.Context, runtimes []model.Runtime) {
	backoffs := slices.Repeat([]loop.Backoff{{Min: checkEvery, Max: longestPause, Factor: 4}}, len(runtimes))
	notBefore := make([]time.Time, len(runtimes))
	for more := true; more; more = loop.Sleep(ctx, checkEvery) {
		for i, r := range runtimes {
			if r.Cache == "" || time.Now().Before(notBefore[i]) {
				continue
			}
			if err := Ensure(ctx, r); err == nil {
				backoffs[i].Reset()
			} else if ctx.Err() == nil {
				notBefore[i] = time.Now().Add(backoffs[i].Next())
				slog.Warn("cannot build a class-data archive, so tasks start more slowly", "spark", r.Version, "retry_after", notBefore[i], "error", err)
			}
		}
	}
}

// Ensure builds a runtime's archive, unless it has one that its JVM accepts. Of all the
// processes that share the cache folder, one does so at a time.
func Ensure(ctx context.Context, r model.Runtime) error {
	lock, err := lockCache(ctx, r.Cache)
	if err != nil {
		return err
	}
	defer lock.Close()
	b := builder{runtime: r, dir: filepath.Join(r.Cache, "building"), lock: lock}
	if err := b.prepare(); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.check(ctx) == nil {
		return errors.Join(os.Chtimes(Folder(r), time.Time{}, time.Now()), removeUnused(r.Cache))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	slog.Info("building a class-data archive", "spark", r.Version)
	if err := b.build(ctx); err != nil {
		return err
	}
	slog.Info("the class-data archive is ready", "spark", r.Version, "folder", Folder(r))
	return nil
}

// lockCache waits for the lock of the cache folder, and returns the file that holds it.
func lockCache(ctx context.Context, cache string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(cache, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || !loop.Sleep(ctx, lockEvery) {
			return nil, errors.Join(err, file.Close())
		}
	}
}

// removeUnused removes the archives that no worker has checked for a long time.
func removeUnused(cache string) error {
	archives, err := filepath.Glob(filepath.Join(cache, "spark-*", archiveFile))
	for _, archive := range archives {
		if info, gone := os.Stat(filepath.Dir(archive)); gone == nil && time.Since(info.ModTime()) > unusedFor {
			err = errors.Join(err, os.RemoveAll(filepath.Dir(archive)))
		}
	}
	return err
}
