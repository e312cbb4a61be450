// Package install writes the files of a new installation, in a folder for each role.
package install

import (
	"bytes"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/sparkyard/sparkyard/jobspecs/policies"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/pki"
)

// templates has a folder for each role. Each file in it becomes the file of that name, less ".tmpl".
//
//go:embed templates
var templates embed.FS

var quoting = template.FuncMap{
	"hcl":   func(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) },
	"shell": func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" },
}

// site is what the templates are filled from.
type site struct {
	Dir, BinaryDir        string
	Binary                string
	BlobStore, BlobFolder string
	Servers               []server
	Runtimes              []string
	Volumes               []volume
	Nomad, Consul         agent
	// Server is the one whose folder is being filled.
	Server server
}

// Agents are Nomad and Consul.
func (s site) Agents() []agent { return []agent{s.Nomad, s.Consul} }

// InImage reports whether Spark is only in a container's image.
func (s site) InImage() bool { return slices.ContainsFunc(s.Runtimes, isImage) }

// folder is the files of one role, by their paths in it.
type folder struct {
	name  string
	files map[string][]byte
}

// Write makes the folders of an installation in dir, and returns their names. It writes all of them or none,
// and none if dir already has one.
func Write(dir string, options Options) ([]string, error) {
	s, err := newSite(dir, options)
	if err != nil {
		return nil, err
	}
	folders, err := s.folders(options.Names)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	var made []string
	for _, f := range folders {
		root := filepath.Join(dir, f.name)
		if err = os.Mkdir(root, 0o700); errors.Is(err, fs.ErrExist) {
			err = fmt.Errorf("%s exists, and init overwrites nothing: choose another --dir", root)
		} else if err == nil {
			made, err = append(made, f.name), f.write(root)
		}
		if err != nil {
			for _, name := range made {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
			}
			return nil, err
		}
	}
	return made, nil
}

func newSite(dir string, o Options) (site, error) {
	s := site{Binary: o.Binary, BinaryDir: filepath.Dir(o.Binary), BlobStore: o.BlobStore, Runtimes: o.Runtimes}
	var problems [6]error
	s.Dir, problems[0] = filepath.Abs(dir)
	s.Servers, problems[1] = parseServers(o.Servers, o.ThriftPort)
	s.BlobFolder, problems[2] = blobFolder(o.BlobStore)
	s.Volumes, problems[3] = o.volumes()
	s.Nomad, problems[4] = o.Nomad.read("nomad", "http://127.0.0.1:4646", "https://127.0.0.1:4646")
	s.Consul, problems[5] = o.Consul.read("consul", "http://127.0.0.1:8500", "https://127.0.0.1:8501")
	return s, errors.Join(problems[:]...)
}

// folders makes the keys and certificates, and gives each role those that it needs and no others.
func (s site) folders(names []string) ([]folder, error) {
	authority, err := pki.NewAuthority()
	if err != nil {
		return nil, err
	}
	key, adminToken := newSecret(), newSecret()
	admin := folder{"admin", map[string][]byte{
		"ca.pem": authority.Cert, "admin.token": adminToken,
		"policies/nomad-server.hcl": []byte(policies.NomadServer), "policies/nomad-worker.hcl": []byte(policies.NomadWorker),
		"policies/consul-server.hcl": []byte(policies.ConsulServer), "policies/consul-worker.hcl": []byte(policies.ConsulWorker),
	}}
	worker := s.hostFolder("worker")
	folders := []folder{{"authority", map[string][]byte{"ca.pem": authority.Cert, "ca-key.pem": authority.Key}}, admin, worker}
	problems := []error{s.fill(admin, "admin"), s.fill(worker, "worker")}
	for _, s.Server = range s.Servers {
		pair, err := pki.Issue(authority, append([]string{s.Server.Host}, names...)...)
		if err != nil {
			return nil, err
		}
		f := s.hostFolder(s.Server.Name)
		f.files["ca.pem"], f.files["server.pem"], f.files["server-key.pem"] = authority.Cert, pair.Cert, pair.Key
		f.files["key"], f.files["admin.token"] = key, adminToken
		folders, problems = append(folders, f), append(problems, s.fill(f, "server"))
	}
	return folders, errors.Join(problems...)
}

// hostFolder starts the folder of a role that calls Nomad and Consul. Its tokens are empty until grant.sh has run.
func (s site) hostFolder(name string) folder {
	f := folder{name, map[string][]byte{}}
	for _, a := range s.Agents() {
		f.files[a.Name+".token"] = nil
		for suffix, content := range map[string][]byte{"-ca.pem": a.CA, ".pem": a.Cert, "-key.pem": a.Key} {
			if len(content) > 0 {
				f.files[a.Name+suffix] = content
			}
		}
	}
	return f
}

// fill adds the files of a role's templates to f.
func (s site) fill(f folder, role string) error {
	set, err := template.New(role).Funcs(quoting).ParseFS(templates, path.Join("templates", role, "*.tmpl"))
	if err != nil {
		return err
	}
	for _, file := range set.Templates() {
		var content bytes.Buffer
		if err := file.Execute(&content, s); err != nil {
			return err
		}
		f.files[strings.TrimSuffix(file.Name(), ".tmpl")] = content.Bytes()
	}
	return nil
}

func (f folder) write(root string) error {
	for name, content := range f.files {
		file, mode := filepath.Join(root, name), fs.FileMode(0o600)
		if path.Ext(name) == ".sh" {
			mode = 0o700
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file, content, mode); err != nil {
			return err
		}
	}
	return nil
}

func newSecret() []byte { return []byte(rand.Text() + rand.Text() + "\n") }
