package spark

import "net/url"

// EventFolder returns the settings that put a driver's event log in a local folder.
func EventFolder(path string) map[string]string {
	const scheme = "sparkyard-events"
	return map[string]string{
		"spark.eventLog.dir":                  (&url.URL{Scheme: scheme, Path: path}).String(),
		"spark.hadoop.fs." + scheme + ".impl": "io.sparkyard.spark.EventFolder",
	}
}
