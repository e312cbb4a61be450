package spark

// Main classes in Jar. All need Spark 4.
const (
	// SQLServerClass is the driver of a sql group.
	SQLServerClass = "io.sparkyard.spark.sql.Server"
	// SQLExecutorClass is an executor of a sql group.
	SQLExecutorClass = "io.sparkyard.spark.sql.Executor"
	// DevMetastoreClass is the catalog of `sparkyard dev`.
	DevMetastoreClass = "io.sparkyard.spark.sql.DevMetastore"
)
