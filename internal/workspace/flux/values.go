package flux

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// valuesSource is an entry of valuesFrom, and what it names.
type valuesSource struct {
	meta.ValuesReference
	at   objpath.Path
	data data
}

// addValues merges valuesFrom and values with Flux's own library, and notes those that we cannot see.
func (r *release) addValues(described *helm.Release) *finding.Finding {
	if len(r.item.Gaps) > 0 {
		described.Unseen = &helm.Unseen{Doubt: r.item.Gaps[0].Doubt, What: r.item.Gaps[0].What, InPlace: true}
	}
	var sources []valuesSource
	for i, reference := range r.object.Spec.ValuesFrom {
		source := valuesSource{reference, objpath.Of("spec", "valuesFrom").Index(i), r.data(reference.Kind, reference.Name)}
		unseen := source.unseen()
		if unseen != nil && (described.Unseen == nil || described.Unseen.InPlace) {
			described.Unseen = unseen
		}
		if unseen == nil || unseen.InPlace {
			sources = append(sources, source)
		}
	}

	for _, source := range sources {
		alone, err := merge(r.site.Namespace, nil, source)
		if err != nil {
			return r.valuesFault(source, err)
		}
		if source.data.isSecret() && source.unseen() == nil { // The merged layer covers this one, which only says what to hide.
			layer := helm.InlineValues(alone, func(objpath.Path) finding.Place { return r.item.Locate(source.at) })
			layer.Secret = true
			described.Values = append(described.Values, layer)
		}
	}
	merged, err := merge(r.site.Namespace, r.object.GetValues(), sources...)
	if err != nil {
		return finding.Refusal(r.at("spec", "valuesFrom"), chartutil.ErrValueMerge.Error()+": a targetPath does not fit the other values")
	}
	locate := func(path objpath.Path) finding.Place { return r.locateValue(path, sources) }
	described.Values = append(described.Values, helm.InlineValues(merged, locate))
	return nil
}

// unseen says why we cannot see the source's value, or returns nil. One with a targetPath gets a stand-in.
func (s *valuesSource) unseen() *helm.Unseen {
	e := s.data.entries[s.GetValuesKey()]
	switch {
	case s.data.item == nil:
		doubt := finding.Doubt{Label: "rest on values that are not in the input", Remedy: "give their ConfigMap or Secret with --cluster-state"}
		return &helm.Unseen{Doubt: doubt, What: s.data.ref.String() + ", which is not in the input", InPlace: s.TargetPath != ""}
	case e.isEncrypted():
		return &helm.Unseen{Doubt: finding.Encrypted, What: s.data.ref.String() + ", which is encrypted", InPlace: s.TargetPath != ""}
	case e.gap != nil:
		return &helm.Unseen{Doubt: e.gap.Doubt, What: e.gap.What, InPlace: true}
	}
	return nil
}

func merge(namespace string, inline map[string]any, sources ...valuesSource) (map[string]any, error) {
	objects := dataClient{}
	var references []meta.ValuesReference
	for i, source := range sources {
		reference := source.ValuesReference
		e, found := source.data.entries[source.GetValuesKey()]
		if unseen := source.unseen(); unseen != nil && source.TargetPath != "" {
			e.text, found, reference.Literal = "${"+source.GetValuesKey()+"}", true, true
		}
		if len(sources) > 1 { // Each gets a name of its own, since two may read one object and only one of them need a stand-in.
			reference.Name = fmt.Sprint(i)
		}
		if found {
			objects.entries = append(objects.entries, dataEntry{reference.Name, source.GetValuesKey(), e.text})
		}
		references = append(references, reference)
	}
	return chartutil.ChartValuesFromReferences(context.Background(), logr.Discard(), objects, namespace, inline, references...)
}

func (r *release) valuesFault(source valuesSource, err error) *finding.Finding {
	// The cause of any other failure may quote the values.
	if failure, ok := errors.AsType[*chartutil.ErrValuesReference](err); ok {
		failure.Err = nil
	}
	if source.unseen() != nil {
		return finding.Placeholder.At(r.item.Locate(source.at), err.Error())
	}
	return finding.Refusal(r.item.Locate(source.at), err.Error())
}

// locateValue finds where a value is written: in the HelmRelease, or in the last source that has it.
func (r *release) locateValue(path objpath.Path, sources []valuesSource) finding.Place {
	inline := slices.Concat(objpath.Of("spec", "values"), path)
	if _, found := inline.Get(r.item.Object.Object); found {
		return r.item.Locate(inline)
	}
	for _, source := range slices.Backward(sources) {
		alone, _ := merge(r.site.Namespace, nil, source) // addValues has reported any failure.
		if _, found := path.Get(alone); !found {
			continue
		}
		item, e := source.data.item, source.data.entries[source.GetValuesKey()]
		if item == nil || source.data.isSecret() {
			return r.item.Locate(source.at)
		}
		return r.site.LocateWithin(item, e.path, path)
	}
	return r.item.Locate(inline)
}

// dataClient is the one method of a Kubernetes client that Flux's library calls.
type dataClient struct {
	client.Client
	entries []dataEntry
}

type dataEntry struct{ object, key, text string }

// Get finds every object, with the entries that are known of it.
func (c dataClient) Get(_ context.Context, name client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	for _, e := range c.entries {
		if e.object != name.Name {
			continue
		}
		switch object := into.(type) {
		case *corev1.ConfigMap:
			object.Data = map[string]string{e.key: e.text}
		case *corev1.Secret:
			object.Data = map[string][]byte{e.key: []byte(e.text)}
		}
	}
	return nil
}
