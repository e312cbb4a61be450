package install_test

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/jobspecs/policies"
	"github.com/sparkyard/sparkyard/scheduler/internal/declare"
	"github.com/sparkyard/sparkyard/scheduler/internal/declare/hclfile"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/install"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/keyring"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/pki"
)

func options(servers ...string) install.Options {
	return install.Options{Servers: servers, BlobStore: "/mnt/blobs", Runtimes: []string{"/opt/spark"}, Binary: "/it's here/sparkyard"}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes an installation in a folder whose name a shell would misread.
func write(t *testing.T, o install.Options) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "it's a $yard")
	_, err := install.Write(dir, o)
	check(t, err)
	return dir
}

// files reads all files under dir, by their paths in it.
func files(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	}))
	return all
}

func TestEachServerCanStartFromItsFolder(t *testing.T) {
	o := options("10.0.0.11", "[fd00:0::12]:5000", "three.example.com")
	o.Names, o.BlobStore = []string{"yard.example.com"}, "s3://bucket?region=r&prefix=${x}/"
	dir := write(t, o)
	var keys []string
	for name, want := range map[string]struct{ host, bind, advertise string }{
		"server-1": {"10.0.0.11", "10.0.0.11:4747", "10.0.0.11:4747"},
		"server-2": {"fd00::12", "[fd00::12]:5000", "[fd00::12]:5000"},
		"server-3": {"three.example.com", ":4747", "three.example.com:4747"},
	} {
		s, err := config.Load(filepath.Join(dir, name, "server.hcl"))
		check(t, err)
		if s.Name != name || s.Bind != want.bind || s.Advertise != want.advertise || s.Cluster.Expect != 3 || s.BlobStore != o.BlobStore ||
			s.Nomad.Address != "http://127.0.0.1:4646" || s.Consul.Address != "http://127.0.0.1:8500" {
			t.Errorf("%s has %+v", name, s)
		}
		s.TLS.CAFile = filepath.Join(dir, "admin", "ca.pem")
		cert, roots, err := pki.Load(s.TLS)
		check(t, err)
		check(t, pki.CheckPeer(cert, roots))
		check(t, cert.Leaf.VerifyHostname(want.host))
		check(t, cert.Leaf.VerifyHostname("yard.example.com"))
		key, err := config.ReadSecret(s.KeyFile)
		check(t, err)
		_, err = keyring.New(key)
		check(t, err)
		keys = append(keys, key)
	}
	if len(slices.Compact(keys)) != 1 {
		t.Error("the servers' keys differ")
	}

	printed, err := exec.Command("sh", "-ec", `. "$0/admin/env"; test -f "$SPARKYARD_CACERT"; echo "$SPARKYARD_ADDR ${PATH%%:*} $SPARKYARD_TOKEN"`, dir).Output()
	check(t, err)
	want := "https://10.0.0.11:4747,https://[fd00::12]:5000,https://three.example.com:4747 /it's here " + string(files(t, dir)["server-3/admin.token"])
	if string(printed) != want {
		t.Errorf("the admin's shell has %q, want %q", printed, want)
	}
}

func TestEachSecretIsOnlyWhereItIsNeeded(t *testing.T) {
	dir := write(t, options("a", "b", "c"))
	all := files(t, dir)
	for secret, want := range map[string]string{
		"authority/ca-key.pem":    "authority/ca-key.pem",
		"server-1/server-key.pem": "server-1/server-key.pem",
		"server-1/key":            "server-1/key server-2/key server-3/key",
		"admin/admin.token":       "admin/admin.token server-1/admin.token server-2/admin.token server-3/admin.token",
	} {
		holders := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return !bytes.Contains(all[name], bytes.TrimSpace(all[secret])) })
		if strings.Join(holders, " ") != want {
			t.Errorf("%s is in %q", secret, holders)
		}
	}
	for name := range all {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("other users may read %s: %v", name, err)
		}
	}
	if bytes.Equal(all["server-1/key"], files(t, write(t, options("a")))["server-1/key"]) {
		t.Error("two installations have one key")
	}
	// The authority's folder serves for renewals.
	renewed, err := pki.Create(filepath.Join(dir, "authority"), "renewed", "a")
	check(t, err)
	renewed.CAFile = filepath.Join(dir, "server-2", "ca.pem")
	cert, roots, err := pki.Load(renewed)
	check(t, err)
	check(t, pki.CheckPeer(cert, roots))
}

func TestTheOtherFilesAreWellFormed(t *testing.T) {
	dir := write(t, options("fd00::11"))
	_, err := declare.Read(filepath.Join(dir, "admin", "engine.hcl"))
	check(t, err)
	_, err = hclfile.Parse(filepath.Join(dir, "worker", "nomad-client.hcl"))
	check(t, err)
	for _, script := range []string{"admin/grant.sh", "admin/deploy.sh", "server-1/install.sh", "worker/install.sh"} {
		if output, err := exec.Command("sh", "-n", filepath.Join(dir, script)).CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", script, err, output)
		}
	}
	if string(files(t, dir)["admin/policies/nomad-server.hcl"]) != policies.NomadServer {
		t.Error("the policy is not the shipped one")
	}
}

func TestTheAgentsCertificatesGoToEveryHost(t *testing.T) {
	given := t.TempDir()
	for _, name := range []string{"ca", "cert", "key"} {
		check(t, os.WriteFile(filepath.Join(given, name), []byte("the "+name), 0o600))
	}
	o := options("a")
	o.Nomad = install.Agent{CAFile: filepath.Join(given, "ca"), CertFile: filepath.Join(given, "cert"), KeyFile: filepath.Join(given, "key")}
	o.Consul = install.Agent{Address: "https://[::1]:8443", CAFile: o.Nomad.CAFile}
	dir := write(t, o)
	s, err := config.Load(filepath.Join(dir, "server-1", "server.hcl"))
	check(t, err)
	if s.Nomad.Address != "https://127.0.0.1:4646" || s.Consul.Address != o.Consul.Address || s.Consul.TLS.CertFile != "" {
		t.Errorf("the server has %+v and %+v", s.Nomad, s.Consul)
	}
	for file, want := range map[string]string{s.Nomad.TLS.CAFile: "the ca", s.Nomad.TLS.CertFile: "the cert", s.Nomad.TLS.KeyFile: "the key", s.Consul.TLS.CAFile: "the ca"} {
		if got, err := os.ReadFile(file); string(got) != want {
			t.Errorf("%s holds %q: %v", file, got, err)
		}
	}
	all, named := files(t, dir), map[string]string{}
	for _, match := range regexp.MustCompile(`(\w+)=/etc/sparkyard-worker/(.*\.pem)`).FindAllStringSubmatch(string(all["worker/worker.env"]), -1) {
		named[match[1]] = string(all["worker/"+match[2]])
	}
	if want := map[string]string{"NOMAD_CACERT": "the ca", "NOMAD_CLIENT_CERT": "the cert", "NOMAD_CLIENT_KEY": "the key", "CONSUL_CACERT": "the ca"}; !maps.Equal(named, want) {
		t.Errorf("the worker has %q", named)
	}
}

func TestTasksMountTheRuntimesAndNothingWider(t *testing.T) {
	o := options("a")
	o.Runtimes = []string{"/opt/spark/,java=/usr/lib/jvm/17,python=/opt/venv/bin/python", "/opt/conda/lib/python3.12/site-packages/pyspark,java=/opt/jdk,python=/bin/python3"}
	o.Volumes = []string{"/etc/hadoop"}
	all := files(t, write(t, o))
	var paths []string
	for _, match := range regexp.MustCompile(`--volume (\S+)=(\S+)`).FindAllStringSubmatch(string(all["worker/sparkyard-worker.service"]), -1) {
		paths = append(paths, match[2])
		if block := "host_volume \"" + match[1] + "\" {\n    path      = \"" + match[2] + "\""; !bytes.Contains(all["worker/nomad-client.hcl"], []byte(block)) {
			t.Errorf("the Nomad client lacks %s", block)
		}
	}
	if got := strings.Join(paths, " "); got != "/bin /etc/hadoop /lib /lib64 /opt/conda /opt/jdk /opt/spark /opt/venv /usr /usr/local /var/cache/sparkyard" {
		t.Errorf("tasks mount %s", got)
	}
}

func TestWithSparkInAnImageTasksMountNothing(t *testing.T) {
	o := options("a")
	o.Runtimes = []string{"image"}
	dir := write(t, o)
	all := files(t, dir)
	if unit := string(all["worker/sparkyard-worker.service"]); !strings.Contains(unit, " --runtime image\n") {
		t.Errorf("the worker's unit is:\n%s", unit)
	}
	if regexp.MustCompile(`chroot_env|host_volume`).Match(all["worker/nomad-client.hcl"]) {
		t.Errorf("the Nomad client has:\n%s", all["worker/nomad-client.hcl"])
	}
	declared, err := declare.Read(filepath.Join(dir, "admin", "engine.hcl"))
	check(t, err)
	if engine := declared.Apply.Config.Engines[0]; engine.TaskDriver != "docker" {
		t.Errorf("the engine is %+v", engine)
	}
	check(t, exec.Command("sh", "-n", filepath.Join(dir, "worker", "install.sh")).Run())
}

func TestNothingIsOverwritten(t *testing.T) {
	dir := write(t, options("a"))
	for range 2 {
		before := files(t, dir)
		if _, err := install.Write(dir, options("a", "b", "c")); err == nil || !strings.Contains(err.Error(), "overwrites nothing") {
			t.Errorf("a second init: %v", err)
		}
		if !maps.EqualFunc(before, files(t, dir), bytes.Equal) {
			t.Error("a second init changed the files")
		}
		// Now only the last folder is in the way.
		for _, name := range []string{"authority", "admin", "worker"} {
			check(t, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
}

func TestTheThriftPortIsOpenedOnlyIfGiven(t *testing.T) {
	for port, want := range map[uint16][3]string{0: {}, 10000: {"10.0.0.11:10000", "[fd00::12]:10000", ":10000"}} {
		o := options("10.0.0.11", "[fd00::12]:5000", "three.example.com")
		o.ThriftPort = port
		dir := write(t, o)
		for i, name := range []string{"server-1", "server-2", "server-3"} {
			s, err := config.Load(filepath.Join(dir, name, "server.hcl"))
			if check(t, err); s.ThriftBind != want[i] {
				t.Errorf("%s has the thrift_bind %q, want %q", name, s.ThriftBind, want[i])
			}
		}
	}
}

func TestBadOptionsWriteNothing(t *testing.T) {
	refused := func(want string, o install.Options) {
		t.Helper()
		dir := filepath.Join(t.TempDir(), "yard")
		if _, err := install.Write(dir, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%+v left a folder", o)
		}
	}
	refused("1, 3 or 5", options("a", "b"))
	refused("named twice", options("fd00::1", "[fd00:0::1]:5000", "c"))
	for _, address := range []string{"", "https://a", "a:0", "a:70000", "a:", "0.0.0.0", "::", "fe80::1%eth0", "a,b", "-a", "*.example.com", "a b"} {
		refused("not a server's address", options(address))
	}
	for want, change := range map[string]func(*install.Options){
		"--blob-store":     func(o *install.Options) { o.BlobStore = "blobs" },
		"--runtime: ":      func(o *install.Options) { o.Runtimes = []string{"/opt/my spark"} },
		"SPARK_HOME[":      func(o *install.Options) { o.Runtimes = []string{"/opt/spark,jdk=/opt/jdk"} },
		"--thrift-port":    func(o *install.Options) { o.ThriftPort = 4747 },
		"--volume":         func(o *install.Options) { o.Volumes = []string{"/opt/.."} },
		"both an image":    func(o *install.Options) { o.Runtimes = []string{"image", "/opt/spark"} },
		"go together":      func(o *install.Options) { o.Nomad.CertFile = "cert.pem" },
		"--consul-address": func(o *install.Options) { o.Consul.Address = "127.0.0.1:8500" },
		"missing.pem":      func(o *install.Options) { o.Consul.CAFile = "missing.pem" },
		"DNS name":         func(o *install.Options) { o.Names = []string{"https://a"} },
	} {
		o := options("a")
		change(&o)
		refused(want, o)
	}
}
