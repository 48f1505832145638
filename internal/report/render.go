package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/plain"
	"github.com/kubeverdict/kubeverdict/internal/project"
	"github.com/kubeverdict/kubeverdict/internal/secret"
)

// RenderedObjects writes each object as YAML, below a comment that says who sends it where, and where it is written.
func RenderedObjects(w io.Writer, rendering *project.Rendering) error {
	out := bufio.NewWriter(w)
	for _, c := range rendering.Clusters {
		for _, d := range c.Deployments {
			for _, object := range d.Objects {
				place := finding.Place{File: object.Place.File, Line: object.Place.Line}
				if err := writeCommented(out, place.String()+senderOf(c, d), object.Manifest); err != nil {
					return err
				}
			}
		}
	}
	return out.Flush()
}

// RenderedValues writes the merged values of each release.
func RenderedValues(w io.Writer, rendering *project.Rendering) error {
	out, written := bufio.NewWriter(w), false
	for _, c := range rendering.Clusters {
		for _, d := range c.Deployments {
			for _, merged := range d.Values {
				var values map[string]any
				if err := utiljson.Unmarshal([]byte(secret.Show(string(merged))), &values); err != nil {
					return err
				}
				if err := writeCommented(out, "the values"+senderOf(c, d), values); err != nil {
					return err
				}
				written = true
			}
		}
	}
	if !written {
		return errors.New("no chart was rendered, so there are no values to show")
	}
	return out.Flush()
}

func senderOf(c project.RenderedCluster, d project.RenderedDeployment) string {
	return after(", in ", d.Source) + after(", for ", c.Name)
}

func writeCommented(out *bufio.Writer, comment string, fields map[string]any) error {
	document, err := plain.YAML(fields)
	fmt.Fprintf(out, "---\n# %s\n%s", oneLine(comment), document)
	return err
}

// RenderedList writes the clusters and their deployments.
func RenderedList(w io.Writer, rendering *project.Rendering) error {
	out := bufio.NewWriter(w)
	for _, c := range rendering.Clusters {
		out.WriteString(oneLine(cmp.Or(c.Name, "sent by no deployer")) + "\n")
		for _, d := range c.Deployments {
			fmt.Fprintf(out, "  %s: %s\n", oneLine(cmp.Or(d.Source, "plain files")), count(d.Count, "object"))
		}
	}
	return out.Flush()
}
