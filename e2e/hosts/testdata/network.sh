#!/bin/bash
# network.sh ADMIN_ADDRESS NAME=ADDRESS...
#
# Runs as the first process of new network, mount and PID namespaces, which are the admin's machine. It makes
# each host in namespaces of its own inside them, and joins all by a bridge. Nothing has a route out.
# When its standard input closes it exits, and the kernel ends every process, link and mount that it made.
set -eu

address() {
	case $2 in
	*:*) ip address add "$2/64" dev "$1" nodad ;;
	*) ip address add "$2/24" dev "$1" ;;
	esac
	ip link set "$1" up
}

# setup NAME gives this host its own copy of the folders that an installation writes to.
# Java and Python are in /usr/local, and Spark is in /opt/spark.
setup() {
	local layers=$CLUSTER/$1/layers folder lower
	mkdir -p "$layers"
	mount -t tmpfs tmpfs "$layers"
	for folder in /etc /var/lib /var/cache /opt /mnt /usr/local; do
		lower=$folder
		[ $folder != /usr/local ] || lower=$CLUSTER/spark
		mkdir -p "$layers$folder"/{upper,work}
		mount -t overlay overlay -o "lowerdir=$lower,upperdir=$layers$folder/upper,workdir=$layers$folder/work" $folder
	done
	# Nor may a host reach the machine's own services through their sockets.
	mount -t tmpfs tmpfs /run
	rm -rf /opt/spark /etc/resolv.conf /etc/nomad.d /etc/sparkyard /etc/sparkyard-worker /var/{lib,cache}/sparkyard
	ln -s /usr/local/lib/python3.12/site-packages/pyspark /opt/spark
	mkdir -p /opt/spark/conf /mnt/shared /etc/systemd/system /etc/nomad.d
	printf 'spark.%s.defaultJavaOptions %s\n' driver "$JVM_OPTIONS" executor "$JVM_OPTIONS" >/opt/spark/conf/spark-defaults.conf
	mount --bind "$CLUSTER/shared" /mnt/shared
	echo "$1" >/proc/sys/kernel/hostname
	printf '127.0.0.1 localhost\n127.0.1.1 %s\n::1 localhost\n' "$1" >/etc/hosts
	touch /etc/resolv.conf
	ip link set lo up
}
export -f address setup

mkdir -p "$CLUSTER"/{shared,spark,hashicorp,pids}
mount --bind "$TOOLS/spark4" "$CLUSTER/spark"
mount --bind "$TOOLS/hashicorp" "$CLUSTER/hashicorp"
ip link add bridge0 type bridge mcast_snooping 0
address bridge0 "$1"
shift

for host; do
	name=${host%%=*} ip=${host#*=}
	# The host's first process only waits, and reaps the processes that it inherits.
	exec {output}< <(unshare --net --uts --mount --pid --fork --mount-proc bash -ec "setup $name; echo; exec >&-; sleep infinity & wait" & echo $! >"$CLUSTER/pids/$ip")
	read -ru $output
	pid=$(cat "$CLUSTER/pids/$ip")
	ip link add "$name" type veth peer name eth0 netns "$pid"
	ip link set "$name" master bridge0 up
	nsenter --target "$pid" --net bash -ec "address eth0 $ip"
done
setup admin

echo ready
read -r || true
