package flux

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

// The Flux Operator is modelled from its documentation, so what we cannot build is unknown and never denied.

const (
	operatorGroup = "fluxcd.controlplane.io"
	operatorName  = "flux-operator"

	flatten = "Flatten"
	permute = "Permute"
)

var (
	resourceSetKind = schema.GroupKind{Group: operatorGroup, Kind: "ResourceSet"}
	// modelledFields are those of the spec that we follow, or that change nothing of what is sent.
	modelledFields = []string{"inputs", "inputsFrom", "inputStrategy", "resources", "resourcesTemplate", "commonMetadata", "serviceAccountName", "dependsOn", "wait"}
	providedInputs = finding.Doubt{Label: "take inputs from a provider", Remedy: "check a copy of the ResourceSet with typical values in spec.inputs"}
)

type resourceSetSpec struct {
	Inputs        []map[string]any `json:"inputs"`
	InputsFrom    []map[string]any `json:"inputsFrom"`
	InputStrategy struct {
		Name string `json:"name"`
	} `json:"inputStrategy"`
	Resources          []map[string]any           `json:"resources"`
	ResourcesTemplate  string                     `json:"resourcesTemplate"`
	CommonMetadata     kustomizev1.CommonMetadata `json:"commonMetadata"`
	ServiceAccountName string                     `json:"serviceAccountName"`
}

// resourceSet is the Flux Operator at work on one ResourceSet.
type resourceSet struct {
	followed
	spec   resourceSetSpec
	target deployer.Target
	seen   map[string]bool
}

func followResourceSet(f followed) deployer.Target {
	var object struct {
		Spec resourceSetSpec `json:"spec"`
	}
	if !decode(f.item, &object) {
		return deployer.Failed(f.unreadable())
	}
	s := &resourceSet{followed: f, spec: object.Spec, seen: map[string]bool{}}
	s.target.Prunes = true
	s.target.Client = deployment.Client{Method: deployment.ServerSide, FieldManager: operatorName, ForceConflicts: true, Namespace: f.site.Namespace}
	fields, _ := f.item.Object.Object["spec"].(map[string]any)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(modelledFields, field) {
			s.unknown(finding.NotBuilt, f.at("spec", field), "spec."+field+" is not modelled")
		}
	}
	strategy := cmp.Or(s.spec.InputStrategy.Name, flatten)
	static := s.staticInputs(strategy)
	if len(s.spec.InputsFrom) > len(static) {
		s.unknown(providedInputs, f.at("spec", "inputsFrom"), "what it makes of the inputs of a provider is not judged")
	}
	switch {
	case strategy != flatten && strategy != permute:
		s.unknown(finding.NotBuilt, f.at("spec", "inputStrategy"), "the strategy "+strategy+" is not modelled")
	case len(s.spec.InputsFrom) == 0, strategy == flatten && len(s.spec.Inputs)+len(static) > 0: // Each permutation holds a provider's inputs.
		s.build(append(s.inputs(strategy), static...))
	}
	f.actAs(&s.target, s.spec.ServiceAccountName, f.controller(operatorName))
	return s.target
}

func (s *resourceSet) unknown(doubt finding.Doubt, place finding.Place, why string) {
	place.Excerpt = "" // The line may belong to a Secret.
	message := fmt.Sprintf("ResourceSet %s/%s: %s", s.site.Namespace, s.item.Object.GetName(), why)
	if !s.seen[message] {
		s.seen[message] = true
		s.target.Fail(doubt.At(place, message))
	}
}

// inputs returns the set's own, as its templates see them. The id that the operator gives each is left out, since it is not documented how.
func (s *resourceSet) inputs(strategy string) (sets []map[string]any) {
	object := s.item.Object
	provider := map[string]any{"apiVersion": object.GetAPIVersion(), "kind": object.GetKind(), "name": object.GetName(), "namespace": s.site.Namespace}
	for _, written := range s.spec.Inputs {
		set := map[string]any{}
		maps.Copy(set, written)
		if set["provider"] = provider; strategy == permute {
			words := strings.FieldsFunc(object.GetName(), unicode.IsPunct)
			set = map[string]any{strings.Join(words, "_"): set}
		}
		sets = append(sets, set)
	}
	return sets
}

// staticInputs returns those of each provider that is named, and has all its values written in it.
func (s *resourceSet) staticInputs(strategy string) (sets []map[string]any) {
	kind := schema.GroupKind{Group: operatorGroup, Kind: "ResourceSetInputProvider"}
	for _, from := range s.spec.InputsFrom {
		name, _ := from["name"].(string)
		provider := s.site.Find(deployer.Ref{Kind: kind, Namespace: s.site.Namespace, Name: name})
		if strategy != flatten || provider == nil || provider.Holes != nil || objpath.Of("spec", "type").Text(provider.Object.Object) != "Static" {
			continue
		}
		values := objpath.Of("spec", "defaultValues").Map(provider.Object.Object)
		set := map[string]any{"provider": map[string]any{"apiVersion": provider.Object.GetAPIVersion(), "kind": kind.Kind, "name": name, "namespace": s.site.Namespace}}
		maps.Copy(set, values)
		sets = append(sets, set)
	}
	return sets
}

func (s *resourceSet) build(inputs []map[string]any) {
	results, stopped := expansionTask.Run(s.site.Pool, expansion{Inputs: inputs, Resources: s.spec.Resources, Template: s.spec.ResourcesTemplate}, s.at())
	if stopped != nil {
		s.target.Fail(stopped)
	}
	mayHoldSecret := strings.Contains(fmt.Sprint(s.spec.Resources, s.spec.ResourcesTemplate), "Secret")
	for _, result := range results {
		at := objpath.Of("spec", "resourcesTemplate")
		if result.Resource < len(s.spec.Resources) {
			at = objpath.Of("spec", "resources").Index(result.Resource)
		}
		if result.Error != "" && mayHoldSecret { // The reason could show its value.
			s.unknown(finding.NotBuilt, s.item.Locate(at), at.String()+" could not be built")
		} else if result.Error != "" {
			s.unknown(finding.NotBuilt, s.item.Locate(at), at.String()+" could not be built: "+result.Error)
		}
		for _, item := range input.Parse(input.File{Path: s.item.Document.File, Named: true}, result.Text).Items {
			if item.Object == nil {
				s.unknown(finding.NotBuilt, s.item.Locate(at), at.String()+" gives text that is no object")
				continue
			}
			item.Origin = func(path objpath.Path) finding.Place { return s.item.Locate(slices.Concat(at, path)) }
			s.add(item)
		}
	}
}

// add keeps the first of the objects that have one name.
func (s *resourceSet) add(item *input.Item) {
	marked := func(key string) string {
		return objpath.Of("metadata", "annotations", operatorGroup+"/"+key).Text(item.Object.Object)
	}
	id := item.Object.GetAPIVersion() + " " + item.Subject().String()
	if s.seen[id] || marked("reconcile") == kustomizev1.DisabledValue {
		return
	}
	s.seen[id] = true
	s.target.Findings = append(s.target.Findings, normalize(item)...)
	deployment.Stamp(item.Object, s.spec.CommonMetadata.Labels, s.spec.CommonMetadata.Annotations)
	item.Lack(s.inheritedHoles(item.Object)...)
	for _, hole := range s.item.Holes.Of(sight.Value) {
		if hole.Variable == "" || hole.Path.HasPrefix(objpath.Of("spec", "inputs")) { // A function may have made anything of it.
			item.Lack(hole.AsInput())
		}
	}
	if isFilledByOperator(item) {
		item.Lack(sight.Without(finding.NotBuilt, "the data that the Flux Operator copies into it"))
	}
	object := deployment.Object{Item: item, Kept: marked("prune") == kustomizev1.DisabledValue}
	if marked("force") == kustomizev1.EnabledValue {
		object.IfPresent = deployment.RecreateIfRefused
	}
	s.target.Objects = append(s.target.Objects, object)
}

// isFilledByOperator reports whether an annotation, such as copyFrom, has an object's data taken from another.
func isFilledByOperator(item *input.Item) bool {
	for key := range item.Object.GetAnnotations() {
		if strings.HasPrefix(key, operatorGroup+"/") && strings.HasSuffix(key, "From") {
			return true
		}
	}
	return false
}
