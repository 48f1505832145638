package report

import (
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/check"
)

// YAML writes the allowed objects as they would be stored.
func YAML(w io.Writer, report *check.Report) error {
	for _, object := range report.Stored {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}
