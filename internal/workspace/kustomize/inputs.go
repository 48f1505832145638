package kustomize

import (
	"path/filepath"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// Input is a file or a folder that a build names.
type Input struct {
	// Path starts at the real folder of the kustomization that names it, so a link in it is one that the build follows.
	Path   string
	Locate func() finding.Place
}

// Inputs returns what the build names, outermost first, and the place of its first helmCharts, if it has any.
// A deployer may have fewer files than the checkout, and may not run Helm.
func (r *Result) Inputs() (inputs []Input, charts *finding.Place) {
	t := r.tree
	if t == nil {
		return nil, nil
	}
	for _, k := range t.kustomizations {
		if objpath.Of("helmCharts").Index(0).IsIn(k.value) && charts == nil && k.document != nil {
			place, _ := k.document.Locate(objpath.Of("helmCharts"))
			charts = new(withoutCredentials(place))
		}
		for _, ref := range k.references {
			named, err := filepath.Rel(k.folder(), ref.path)
			if ref.path == "" || ref.err != nil || err != nil {
				continue
			}
			locate := func() finding.Place { return t.place(ref) }
			inputs = append(inputs, Input{filepath.Join(k.realFolder, named), locate})
			if ref.nested != nil {
				inputs = append(inputs, Input{filepath.Join(ref.real, filepath.Base(ref.nested.path)), locate})
			}
		}
	}
	return inputs, charts
}
