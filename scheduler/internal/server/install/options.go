package install

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/lazy"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
)

const defaultPort = "4747"

var (
	hostName = lazy.Regexp(`^\w[\w-]*(\.[\w-]+)*$`)
	// plainPath matches the paths that mean the same in a shell script, a systemd unit and HCL.
	plainPath = lazy.Regexp(`^/[\w./+@-]+$`)
	// imageRuntime matches a runtime that is in a container's image.
	imageRuntime = lazy.Regexp(`^image(:[\w.-]+)?$`)
	// plainURL matches the agents' addresses that do.
	plainURL = lazy.Regexp(`^https?://[\w.:\[\]-]+/?$`)
)

// systemFolders are mounted into every exec task, which spares Nomad from copying them for each.
// A volume leaves out the file systems that are mounted inside it, and /usr/local may be one.
var systemFolders = []string{"/bin", "/lib", "/lib64", "/usr", "/usr/local"}

// Options describe an installation.
type Options struct {
	// Servers are HOST or HOST:PORT, as tasks and clients reach the servers.
	Servers []string
	// Names are further hosts for every server's certificate, such as a load balancer's.
	Names []string
	// ThriftPort, unless zero, is the servers' port for the binary transport of HiveServer2's protocol.
	ThriftPort uint16
	// BlobStore is an s3:// URL, or a folder that all servers share.
	BlobStore string
	// Runtimes are the workers' Spark installations, as `sparkyard worker --runtime` takes them.
	Runtimes []string
	// Volumes are further folders of the workers that tasks need to read.
	Volumes       []string
	Nomad, Consul Agent
	// Binary is the sparkyard that the scripts call, and copy to the hosts.
	Binary string
}

// Agent says how a host reaches its own Nomad or Consul agent.
type Agent struct {
	// Address is a URL. By default it is the agent's usual port on loopback, with TLS if there is a CAFile.
	Address                   string
	CAFile, CertFile, KeyFile string
}

// server is one of the installation's servers.
type server struct {
	Name, Host, Port string
	ThriftPort       uint16
}

// Addr is the address at which others reach the server.
func (s server) Addr() string { return net.JoinHostPort(s.Host, s.Port) }

// Bind is the address on which it listens. On its own host a name may stand for loopback, so a
// server with a name listens on all addresses.
func (s server) Bind() string { return s.bind(s.Port) }

// ThriftBind is the same for its binary Thrift port.
func (s server) ThriftBind() string { return s.bind(strconv.Itoa(int(s.ThriftPort))) }

func (s server) bind(port string) string {
	if net.ParseIP(s.Host) == nil {
		return ":" + port
	}
	return net.JoinHostPort(s.Host, port)
}

func parseServers(addresses []string, thriftPort uint16) ([]server, error) {
	if !slices.Contains([]int{1, 3, 5}, len(addresses)) {
		return nil, fmt.Errorf("give the addresses of 1, 3 or 5 servers, not %d", len(addresses))
	}
	var servers []server
	for i, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host, port = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), defaultPort
		}
		ip, err := netip.ParseAddr(host)
		if err == nil {
			host = ip.Unmap().String()
		}
		number, badPort := strconv.ParseUint(port, 10, 16)
		switch {
		case err != nil && !hostName().MatchString(host), ip.Zone() != "", ip.IsUnspecified(), badPort != nil, number == 0:
			return nil, fmt.Errorf("%.80q is not a server's address: write HOST or HOST:PORT, such as 10.0.0.11 or [fd00::11]:4747", address)
		case number == uint64(thriftPort):
			return nil, fmt.Errorf("--thrift-port is %d, which is the port of the server at %s already", thriftPort, host)
		case slices.ContainsFunc(servers, func(s server) bool { return strings.EqualFold(s.Host, host) }):
			return nil, fmt.Errorf("%s is named twice, and each server needs a host of its own", host)
		}
		servers = append(servers, server{Name: "server-" + strconv.Itoa(i+1), Host: host, Port: port, ThriftPort: thriftPort})
	}
	return servers, nil
}

// blobFolder returns the folder that the blob store is, or nothing if it is a bucket.
func blobFolder(store string) (string, error) {
	if bucket, err := url.Parse(store); err == nil && bucket.Scheme == "s3" && bucket.Host != "" {
		return "", nil
	}
	if err := checkPath(store); err != nil {
		return "", fmt.Errorf("--blob-store is no s3:// URL, and %w", err)
	}
	return store, nil
}

func checkPath(text string) error {
	if !plainPath().MatchString(text) || path.Clean(text) == "/" {
		return fmt.Errorf("%.80q is not an absolute path below /, of letters, digits and ./_-+@", text)
	}
	return nil
}

// volume is a folder of the workers that isolated tasks mount.
type volume struct{ Name, Path string }

func isImage(runtime string) bool { return imageRuntime().MatchString(runtime) }

// volumes lists the system's folders and those of the runtimes. It mounts no wider folder, such as /opt,
// because that may hold the data of Nomad and Consul.
func (o Options) volumes() ([]volume, error) {
	paths, onHost := slices.Clone(o.Volumes), slices.DeleteFunc(slices.Clone(o.Runtimes), isImage)
	if len(onHost) == len(o.Runtimes) {
		paths = slices.Concat(paths, systemFolders, []string{classdata.DefaultCache})
	} else if len(onHost) > 0 {
		return nil, errors.New("--runtime names both an image and a Spark on the workers, whose folders would hide the image's")
	}
	for _, folder := range o.Volumes {
		if err := checkPath(folder); err != nil {
			return nil, fmt.Errorf("--volume: %w", err)
		}
	}
	for _, runtime := range onHost {
		for i, part := range strings.Split(runtime, ",") {
			key, folder := "", part
			if i > 0 {
				if key, folder, _ = strings.Cut(part, "="); key != "java" && key != "python" {
					return nil, fmt.Errorf("--runtime %.80q is not of the form SPARK_HOME[,java=DIR][,python=PROGRAM]", runtime)
				}
			}
			if err := checkPath(folder); err != nil {
				return nil, fmt.Errorf("--runtime: %w", err)
			}
			// An interpreter, and a PySpark, need the whole Python environment that holds them.
			if environment, _, found := strings.Cut(folder, "/lib/python3"); found && environment != "" {
				folder = environment
			} else if environment := path.Dir(path.Dir(folder)); key == "python" && environment != "/" && path.Base(path.Dir(folder)) == "bin" {
				folder = environment
			}
			paths = append(paths, folder)
		}
	}
	for i := range paths {
		paths[i] = path.Clean(paths[i])
	}
	slices.Sort(paths)
	var volumes []volume
	for _, folder := range slices.Compact(paths) {
		covered := slices.ContainsFunc(volumes, func(v volume) bool { return strings.HasPrefix(folder, v.Path+"/") })
		if !covered || slices.Contains(systemFolders, folder) {
			volumes = append(volumes, volume{Name: "sparkyard-" + strconv.Itoa(len(volumes)+1), Path: folder})
		}
	}
	return volumes, nil
}

// agent is an Agent with its address filled in and its files read.
type agent struct {
	Name, Address string
	CA, Cert, Key []byte
}

func (a Agent) read(name, plainAddress, secureAddress string) (agent, error) {
	read := agent{Name: name, Address: a.Address}
	switch {
	case (a.CertFile == "") != (a.KeyFile == ""):
		return read, fmt.Errorf("--%s-cert and --%[1]s-key go together", name)
	case a.Address == "" && a.CAFile == "" && a.CertFile == "":
		read.Address = plainAddress
	case a.Address == "":
		read.Address = secureAddress
	case !plainURL().MatchString(a.Address):
		return read, fmt.Errorf("--%s-address is not of the form %s", name, secureAddress)
	}
	var problems []error
	for content, file := range map[*[]byte]string{&read.CA: a.CAFile, &read.Cert: a.CertFile, &read.Key: a.KeyFile} {
		if file != "" {
			var err error
			*content, err = os.ReadFile(file)
			problems = append(problems, err)
		}
	}
	return read, errors.Join(problems...)
}
