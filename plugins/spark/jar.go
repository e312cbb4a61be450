// Package spark holds Sparkyard's cluster manager for Apache Spark: the Java
// code that serves the master URL sparkyard:// inside a driver. Its source is
// under java/. The jar is checked in, so that building Sparkyard needs no JDK.
package spark

import _ "embed" // for Jar

//go:generate go run ./internal/generate

// JarName is the name to give Jar on disk.
const JarName = "sparkyard-spark.jar"

// Jar goes on the class path of a task's JVM, on Spark 3.5 and 4 alike.
//
//go:embed sparkyard-spark.jar
var Jar []byte
