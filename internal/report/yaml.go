package report

import (
	"fmt"
	"io"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/plain"
)

// YAML writes the allowed objects as they would be stored.
func YAML(w io.Writer, report *check.Report) error {
	return writeObjects(w, report.Stored)
}

// writeObjects takes objects in any form that encodes as JSON.
func writeObjects[T any](w io.Writer, objects []T) error {
	for _, object := range objects {
		text, err := plain.YAML(object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}
