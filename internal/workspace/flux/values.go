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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// valuesSource is an entry of valuesFrom, and what it names.
type valuesSource struct {
	meta.ValuesReference
	at objpath.Path
	// item is nil if we cannot see the object.
	item *input.Item
	deployer.Entry
	hasKey bool
	text   string
}

var valuesElsewhere = finding.Doubt{Label: "rest on values that are not in the input", Remedy: "give their ConfigMap or Secret with --cluster-state"}

func (r *release) valuesSource(i int) valuesSource {
	s := valuesSource{ValuesReference: r.object.Spec.ValuesFrom[i], at: objpath.Of("spec", "valuesFrom").Index(i)}
	ref, item, entries := r.data(s.Kind, s.ValuesReference.Name)
	s.item = item
	if s.Entry, s.hasKey = entries[s.GetValuesKey()]; item == nil {
		s.Hole = new(sight.Without(valuesElsewhere, ref.String()+", which is not in the input"))
	}
	switch {
	case s.TargetPath == "":
		s.text = s.Values()
	case s.Hole == nil:
		s.text = s.Value()
	default: // It is one value, whose place a placeholder can keep.
		s.Hole = &sight.Hole{What: s.Hole.What, Doubt: s.Hole.Doubt}
		s.text, s.hasKey, s.Literal = sight.Placeholder(s.GetValuesKey()), true, true
	}
	return s
}

// secretMakers are the kinds that have an operator make a Secret, of their own name or of their target's.
var secretMakers = []schema.GroupKind{
	{Group: "external-secrets.io", Kind: "ExternalSecret"}, {Group: "bitnami.com", Kind: "SealedSecret"}, {Group: "onepassword.com", Kind: "OnePasswordItem"},
}

// isAbsent reports whether we see the whole cluster, and no sign in it of a ConfigMap or a Secret.
func (r *release) isAbsent(kind, name string) bool {
	if r.site.Parent != nil || sight.HasPlaceholder(name) || r.site.FindAnywhere(r.ref(schema.GroupKind{Kind: kind}, "", name)) != nil {
		return false
	}
	return kind != "Secret" || !slices.ContainsFunc(secretMakers, func(maker schema.GroupKind) bool {
		return slices.ContainsFunc(r.site.List(maker), func(item *input.Item) bool {
			return item.Object.GetName() == name || objpath.Of("spec", "target", "name").Text(item.Object.Object) == name
		})
	})
}

// addValues merges valuesFrom and values with Flux's own library, and notes those that we cannot see.
func (r *release) addValues(described *helm.Release) *finding.Finding {
	described.Holes = r.item.Holes.Of(sight.Value)
	var sources []valuesSource
	for i := range r.object.Spec.ValuesFrom {
		source := r.valuesSource(i)
		if source.item == nil && source.Optional && r.isAbsent(source.Kind, source.ValuesReference.Name) {
			described.MoreValues = append(described.MoreValues, source.Hole.AsInput())
			continue
		}
		if source.Hole != nil {
			described.Holes = append(described.Holes, *source.Hole)
		}
		if source.Hole == nil || source.Hole.Sort == sight.Value {
			sources = append(sources, source)
		}
	}

	for _, source := range sources {
		if _, err := merge(r.site.Namespace, nil, source); err != nil {
			return r.valuesFault(source, err)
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

func merge(namespace string, inline map[string]any, sources ...valuesSource) (map[string]any, error) {
	objects := dataClient{sources: map[string]valuesSource{}}
	var references []meta.ValuesReference
	for i, source := range sources {
		reference := source.ValuesReference
		if len(sources) > 1 { // Each gets a name of its own, since two may read one object and only one of them need a stand-in.
			reference.Name = fmt.Sprint(i)
		}
		if source.hasKey {
			objects.sources[reference.Name] = source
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
	holes := r.item.Holes.Below(source.at)
	if source.Hole != nil {
		holes = append(holes, *source.Hole)
	}
	return sight.Weigh(finding.Refusal(r.item.Locate(source.at), err.Error()), sight.Basis{AnyValue: true}, holes)
}

// locateValue finds where a value is written: in the HelmRelease, or in the last source that has it.
func (r *release) locateValue(path objpath.Path, sources []valuesSource) finding.Place {
	inline := slices.Concat(objpath.Of("spec", "values"), path)
	if inline.IsIn(r.item.Object.Object) {
		return r.item.Locate(inline)
	}
	for _, source := range slices.Backward(sources) {
		alone, _ := merge(r.site.Namespace, nil, source) // addValues has reported any failure.
		if !path.IsIn(alone) {
			continue
		}
		if source.item == nil || source.Kind == "Secret" {
			return r.item.Locate(source.at)
		}
		return r.site.LocateWithin(source.item, source.Path, path)
	}
	return r.item.Locate(inline)
}

// dataClient is the one method of a Kubernetes client that Flux's library calls.
type dataClient struct {
	client.Client
	// sources holds those that have their key, by the name of their object.
	sources map[string]valuesSource
}

// Get finds every object, with the entries that are known of it.
func (c dataClient) Get(_ context.Context, name client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if source, hasKey := c.sources[name.Name]; hasKey {
		switch object := into.(type) {
		case *corev1.ConfigMap:
			object.Data = map[string]string{source.GetValuesKey(): source.text}
		case *corev1.Secret:
			object.Data = map[string][]byte{source.GetValuesKey(): []byte(source.text)}
		}
	}
	return nil
}
