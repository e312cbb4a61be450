package runspec

// The variables by which a task's Nomad job tells the launcher what it has.
const (
	// EnvCACertData holds, in base64, what the launcher is to write into the file that EnvCACert names.
	EnvCACertData = "SPARKYARD_CACERT_DATA"
	// EnvContainer is set in a container, whose variables are the image's and not the Nomad agent's.
	EnvContainer = "SPARKYARD_CONTAINER"
	// EnvDiskMB is the disk space that the task has reserved.
	EnvDiskMB = "SPARKYARD_DISK_MB"
	// EnvScratch lists the worker's scratch disks, as PATH does folders.
	EnvScratch = "SPARKYARD_SCRATCH"
)
