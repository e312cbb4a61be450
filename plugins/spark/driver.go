package spark

const (
	// DriverClass runs SparkSubmit, and ends the JVM when the application's main method has ended.
	DriverClass = "io.sparkyard.spark.DriverMain"
	// StartingFile is the file that DriverClass removes from its working directory before it does anything else.
	StartingFile = ".sparkyard-starting"
	// StopRehearsalFile, in a slot's working directory, makes its rehearsal end after the present step.
	StopRehearsalFile = ".sparkyard-stop-rehearsal"
)
