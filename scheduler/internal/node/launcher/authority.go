package launcher

import (
	"encoding/base64"
	"fmt"
	"os"

	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// WriteAuthority writes the file of the servers' certificate authority, if the task's job has its content in a variable.
func WriteAuthority() error {
	pem, err := base64.StdEncoding.DecodeString(os.Getenv(runspec.EnvCACertData))
	if err == nil && len(pem) > 0 {
		err = os.WriteFile(os.Getenv(runspec.EnvCACert), pem, 0o600)
	}
	if err != nil {
		return fmt.Errorf("writing the servers' certificate authority: %w", err)
	}
	return nil
}
