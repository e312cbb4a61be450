package sealing

import (
	"maps"
	"slices"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// Request is a program as its owner submitted it, before anything of an application, a group or an engine was added.
// It is kept so that the run can be submitted again.
type Request struct {
	// Program has no ConfigFiles. They are in the upload ConfigUpload, if there were any.
	runspec.Program
	ConfigUpload string `json:"config_upload,omitempty"`
}

// sealedRun is the content of Run.Spec. Launchers get the Spec alone, and a server that does not know Request ignores it.
type sealedRun struct {
	runspec.Spec
	Request *shortRequest `json:"request,omitempty"`
}

// shortRequest is a Request without the parts that may be large and that its run's specification has too.
type shortRequest struct {
	Request
	// SameSettings names the settings that have the specification's values, and SameArgs says that the arguments do.
	SameSettings []string `json:"same_settings,omitempty"`
	SameArgs     bool     `json:"same_args,omitempty"`
}

func (r *Request) shortenedBy(spec runspec.Spec) *shortRequest {
	if r == nil {
		return nil
	}
	short := &shortRequest{Request: *r, SameArgs: len(r.Args) > 0 && slices.Equal(r.Args, spec.Args)}
	if short.SameArgs {
		short.Args = nil
	}
	short.Conf = maps.Clone(r.Conf)
	for _, key := range slices.Sorted(maps.Keys(r.Conf)) {
		if value, ok := spec.Conf[key]; ok && value == r.Conf[key] {
			short.SameSettings = append(short.SameSettings, key)
			delete(short.Conf, key)
		}
	}
	return short
}

// OpenRequest returns what a run's owner submitted, or nil if that was not kept.
func (s *Sealer) OpenRequest(run *model.Run) (*Request, error) {
	var sealed sealedRun
	if err := s.openRun(run, &sealed); err != nil || sealed.Request == nil {
		return nil, err
	}
	request := &sealed.Request.Request
	if sealed.Request.SameArgs {
		request.Args = sealed.Args
	}
	if request.Conf == nil {
		request.Conf = map[string]string{}
	}
	for _, key := range sealed.Request.SameSettings {
		request.Conf[key] = sealed.Conf[key]
	}
	return request, nil
}
