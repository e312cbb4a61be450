package submit

// Usage lists the flags that Parse reads, for a command's help.
const Usage = `Application:
  --class NAME                 main class of a jar
  --name NAME                  name of the run
  --jars LIST                  jars for the driver's and executors' class paths
  --py-files LIST              .py, .zip or .egg files for the Python path
  --files LIST                 files for each working folder; FILE#NAME renames one
  --archives LIST              archives to unpack there; FILE#NAME names the folder
  --packages LIST              Maven coordinates, GROUP:ARTIFACT:VERSION
  --exclude-packages LIST      GROUP:ARTIFACT pairs to leave out
  --repositories LIST          further Maven repositories
  -c, --conf NAME=VALUE        a Spark setting; may be repeated
  --properties-file FILE       settings to read in place of spark-defaults.conf
  --load-spark-defaults        read spark-defaults.conf as well
  --driver-java-options TEXT   options of the driver's JVM
  --driver-class-path PATH     additions to the driver's class path, on the worker
  --driver-default-class-path PATH  the same, as a default
  --driver-library-path PATH   additions to the driver's library path, on the worker

Size:
  --driver-cu N, --executor-cu N             compute units; cores and memory follow
  --driver-cores N, --executor-cores N       cores, rounded up to whole CUs
  --driver-memory MEM, --executor-memory MEM heap, such as 1536m or 4g
  --driver-gpus N, --executor-gpus N         GPUs, in a group of type ml
  --num-executors N            a fixed number, or the first with dynamic allocation
  --total-executor-cores N     most cores for all executors together
  --driver-only                no executors
  --autotune                   size the run from its own earlier runs

Scheduling:
  --master sparkyard://H:P,... the servers (default: $SPARKYARD_ADDR)
  --deploy-mode MODE           the driver runs on a worker, whichever is given
  --engine NAME                the engine, whose default job group takes the run
  --group NAME, --queue NAME   the resource group
  --pool NAME                  a warm pool to take the driver and executors from; "" for none
  --application NAME           saved defaults; with them the application's file may be left out
  --runtime VERSION            Spark version, such as 3.5
  --image IMAGE                a container image that the engine or the group allows
  --priority N                 higher goes first within the group (default 0)
  --preemptible                may use other groups' guaranteed CUs, and be stopped for them
  --all-or-nothing             refuse the run if part of its minimum would have to be borrowed
  --deadline TIME              RFC 3339 or a duration; policies may order runs by it
  --max-run-time DURATION      end the run this long after admission, such as 2h
  --queue-timeout DURATION     fail the run if it waits this long (in a pool: 20m)
  --max-attempts N             attempts, the first included, or unlimited (default 1)
  --failure-window DURATION    count only the attempts that failed this recently
  --supervise                  restart for ever, unless 5 attempts fail within an hour
  --retry-backoff DURATION     wait after a failure, doubled for each in a row (default 10s)
  --replace                    cancel your run of the same --name, and start once it has gone
  --label NAME=VALUE           a label; may be repeated

Client:
  --detach                     print the run's ID and leave it running
  --idempotency-key KEY        a repeat with the same key attaches to the first run
  --status ID, --kill ID       show or cancel a run
  -v, --verbose                print the settings and files, with secrets masked
  --version                    print the version
  -h, --help                   print this help
`
