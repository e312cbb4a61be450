// Package classdata builds and finds class-data archives. An archive holds Spark's classes already
// parsed and verified, and a JVM maps it into memory instead of reading those classes from their jars.
package classdata

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
)

const (
	// DefaultCache is the folder in which a worker keeps its archives.
	DefaultCache = "/var/cache/sparkyard"

	// revision is part of each archive's name. Raise it to have workers build theirs again, as after a change to ClassSurvey.
	revision = 1

	archiveFile = "classes.jsa"
	// packagesFile lists the first part of each archived class's name, such as "org".
	packagesFile = "packages"

	// A JVM takes an archive only if the class path starts with the jars that it was built from, but it leaves out
	// of that comparison the entries that the kernel cannot find. Java's class loader shortens a path before it opens
	// it. So an entry with this prefix may come before Spark's jars, and is still searched first for all that is not in
	// the archive. The jar's agent takes the prefix out of the property java.class.path.
	skipPrefix = "/dev/null/../.."
)

// Folder holds the files of a runtime's archive.
func Folder(r model.Runtime) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q", revision, r.SparkHome, r.JavaHome))
	return filepath.Join(r.Cache, fmt.Sprintf("spark-%s-%x", r.Version, sum[:8]))
}

// Use returns the JVM options that use a runtime's archive, and what to write in the class path for the entries that
// come before Spark's jars. If there is no archive, or an entry might have its own version of an
// archived class, it returns no options and the entries as they are.
func Use(r model.Runtime, before []string) (options, entries []string) {
	if r.Cache == "" {
		return nil, before
	}
	packages, err := os.ReadFile(filepath.Join(Folder(r), packagesFile))
	if err != nil || slices.ContainsFunc(before, func(entry string) bool { return mayHold(entry, strings.Fields(string(packages))) }) {
		return nil, before
	}
	for _, entry := range before {
		entries = append(entries, skipPrefix+entry)
	}
	return []string{
		"-XX:SharedArchiveFile=" + filepath.Join(Folder(r), archiveFile),
		// Without this the JVM does not compare the checksums, and a damaged archive could do anything.
		"-XX:+VerifySharedSpaces",
		// At the address that it was built for, the archive needs no patching and all JVMs share its memory.
		"-XX:+UnlockDiagnosticVMOptions", "-XX:ArchiveRelocationMode=0",
		// An archive that does not fit is nothing that the run's owner could mend.
		"-Xlog:cds*=off:stderr",
	}, entries
}

// mayHold reports whether an entry of the class path is a folder with one of the packages, or is not a plain absolute path.
func mayHold(entry string, packages []string) bool {
	if !filepath.IsAbs(entry) || strings.Contains(entry, "..") || strings.ContainsAny(entry, ":*") {
		return true
	}
	return slices.ContainsFunc(packages, func(name string) bool {
		info, err := os.Stat(filepath.Join(entry, name))
		return err == nil && info.IsDir()
	})
}
