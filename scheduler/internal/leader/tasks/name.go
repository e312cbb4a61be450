package tasks

import (
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

// codeName is the name under which a run is to be shown now that its code has given one. It is empty for a run that was
// submitted with a name.
func (s *Service) codeName(run *model.Run, given string) (string, error) {
	if given == "" {
		return "", nil
	}
	spec, err := s.Sealer.OpenSpec(run)
	if err != nil || settings.HasName(spec.Conf) {
		return "", err
	}
	return settings.RunName(given), nil
}
