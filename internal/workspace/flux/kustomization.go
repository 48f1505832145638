package flux

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/kustomize"
)

// kustomization is kustomize-controller at work on one Kustomization.
type kustomization struct {
	followed
	controller controller
	spec       *kustomizev1.KustomizationSpec
	target     deployer.Target
}

func followKustomization(f followed) deployer.Target {
	var object kustomizev1.Kustomization
	if !decode(f.item, &object) {
		return deployer.Failed(f.unreadable())
	}
	spec := &object.Spec
	k := &kustomization{followed: f, spec: spec, controller: f.controller(kustomizeController)}
	k.target.Destination, k.target.After = f.destination(spec.KubeConfig), f.dependencies(kustomizationKind, spec.DependsOn)
	f.checkExpressions(&k.target, spec.HealthCheckExprs, spec.DependsOn)
	policy := object.GetDeletionPolicy()
	cascades := !spec.Suspend && policy != kustomizev1.DeletionPolicyOrphan && (spec.Prune || policy != kustomizev1.DeletionPolicyMirrorPrune)
	k.target.Prunes, k.target.DeletesWith = spec.Prune, func(object *unstructured.Unstructured) bool { return cascades && !isKept(object) }
	k.target.Client = deployment.Client{Method: deployment.ServerSide, FieldManager: kustomizeController, ForceConflicts: true, AdoptsAppliedFields: true}
	if spec.PostBuild != nil {
		k.target.Client.QuoteHint = "put it in quotes; a value that Flux substitutes loses its quotes, so write ${quote}${NAME}${quote} with the variable quote: '\"'"
	}
	if f.site.Parent == nil {
		k.target.Client.NoNamespace = "namespace not specified: the server could not find the requested resource"
	}

	built := k.build()
	k.target.Uses = built.Uses
	for _, item := range built.Items {
		k.decrypt(item)
	}
	k.substitute(&built)
	if spec.PostBuild != nil {
		refuseNamesakes(built.Items)
	}
	for _, item := range built.Items {
		k.add(item)
	}
	f.actAs(&k.target, spec.ServiceAccountName, k.controller)
	return k.target
}

func (k *kustomization) build() kustomize.Result {
	failed := func(fault *finding.Finding) kustomize.Result {
		return kustomize.Result{Items: []*input.Item{input.Unreadable(fault)}}
	}
	place, from := k.at("spec", "path"), k.spec.SourceRef
	source, fault := k.resolve(k.sourceRef(cmp.Or(from.Kind, "GitRepository"), from.Namespace, from.Name), k.spec.Path, place)
	if fault != nil {
		return failed(fault)
	}
	if !source.Files.IsFolder(source.Path) {
		return failed(finding.Refusal(place, k.spec.Path+" is a file, and the path of a Kustomization must be a folder"))
	}
	if at := slices.IndexFunc(k.spec.Components, func(path string) bool { return !fluxkustomize.IsLocalRelativePath(path) }); at >= 0 {
		message := fmt.Sprintf("component path '%s' must be local and relative", k.spec.Components[at])
		return failed(finding.Refusal(k.item.Locate(objpath.Of("spec", "components").Index(at)), message))
	}
	var resources []string
	held := contentsOf(source)
	if !k.site.Kustomize.Has(source.Files, source.Path) {
		scanned, err := scanFolder(k.site.Kustomize, held)
		if err != nil {
			return failed(finding.Unreadable.At(place, err.Error()))
		}
		resources = scanned.resources
	}

	built := k.site.Kustomize.Build(kustomize.Request{
		Files: source.Files, Folder: source.Path, Within: source.Top, Declared: k.item, Lenient: true, AsCommitted: source.isCommitted,
		Edit: func(edited *types.Kustomization) {
			edited.Resources = append(edited.Resources, resources...)
			applySpec(edited, k.spec, source)
		},
	})
	if fault := k.whyNotBuilt(&built, held); fault != nil {
		built.Items = failed(fault).Items
	}
	if source.Files == k.site.Files { // The patches of a pulled source are not the user's to mend.
		k.target.Findings = append(k.target.Findings, built.Findings...)
	}
	for _, item := range built.Items {
		if source.Files != k.site.Files {
			placeOutOfCache(item, source.Top, place)
		}
		item.Fault = sight.Weigh(item.Fault, sight.Basis{}, source.holes)
		if item.Object != nil {
			item.Lack(k.inheritedHoles(item.Object)...)
		}
	}
	return built
}

// whyNotBuilt returns what stops Flux, though kustomize builds the checkout.
func (k *kustomization) whyNotBuilt(built *kustomize.Result, held *contents) *finding.Finding {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		own := filepath.Join(held.Path, name)
		if !held.Files.Exists(own) {
			continue
		}
		if lacks := held.whyLacks(segmentsOf(held.Top, own), func() finding.Place { return k.at("spec", "path") }); lacks != nil {
			return finding.NotBuilt.At(lacks.Place, lacks.Message+"; what Flux makes of the folder without it is not modelled")
		}
	}
	inputs, charts := built.Inputs()
	for _, named := range inputs {
		if fault := held.whyLacks(segmentsOf(held.realTop, named.Path), named.Locate); fault != nil {
			return fault
		}
	}
	if charts == nil {
		return nil
	}
	fault := finding.Refusal(*charts, "must specify --enable-helm: Flux does not build helmCharts")
	fault.Hint = "install the chart with a HelmRelease"
	return fault
}

// placeOutOfCache points what lies in a pulled source at the path that names it, since the cache differs from one machine to the next.
func placeOutOfCache(item *input.Item, top string, named finding.Place) {
	moved := func(place finding.Place) finding.Place {
		if confine.Holds(top, place.File) {
			return named
		}
		return place
	}
	if origin := item.Origin; origin != nil {
		item.Origin = func(path objpath.Path) finding.Place { return moved(origin(path)) }
	}
	if item.Fault != nil {
		item.Fault.Place = moved(item.Fault.Place)
		item.Fault.Message = strings.ReplaceAll(item.Fault.Message, top+string(filepath.Separator), "")
	}
}

// inheritedHoles finds the placeholders with no value that the followed object's own fields have put into an object.
func (f followed) inheritedHoles(object *unstructured.Unstructured) (holes sight.Holes) {
	var unset []string
	for _, hole := range f.item.Holes.Of(sight.Value) {
		value, _ := hole.Path.Get(f.item.Object.Object)
		if text, isText := value.(string); isText && !hole.Path.HasPrefix(objpath.Of("spec", "postBuild")) {
			unset = append(unset, sight.Variables(text)...)
		}
	}
	objpath.Walk(object.Object, func(path objpath.Path, value any) bool {
		text, _ := value.(string)
		if at := slices.IndexFunc(unset, func(name string) bool { return strings.Contains(text, sight.Placeholder(name)) }); at >= 0 {
			holes = append(holes, sight.NoValue(unset[at]).At(path))
		}
		return len(unset) > 0
	})
	return holes
}

// StillEncrypted is the rule of a Secret that is stored as ciphertext.
var StillEncrypted = &finding.Rule{
	Name:     "still-encrypted",
	Severity: finding.Error,
	Summary:  "Flux stores this Secret with its ciphertext in place of its values.",
	Help:     "Without spec.decryption, Flux refuses a SOPS-encrypted Secret that has data. One that has only stringData is applied as it is written.",
	Remedy:   "Set spec.decryption in the Kustomization.",
}

// hasBadData reports whether a Secret does not fit its Go type. Only then is the mark of SOPS still on it when Flux looks for that.
func hasBadData(secret *unstructured.Unstructured) bool {
	data, _ := secret.Object["data"].(map[string]any)
	for _, value := range data {
		if _, err := base64.StdEncoding.DecodeString(fmt.Sprint(value)); err != nil {
			return true
		}
	}
	return false
}

func (k *kustomization) decrypt(item *input.Item) {
	if item.Object == nil {
		return
	}
	_, isEncrypted := item.Object.Object["sops"]
	if isEncrypted && item.Object.GetKind() == "Secret" && k.spec.Decryption == nil && k.site.Parent == nil && !isSet(item.Object, "decrypt", kustomizev1.DisabledValue) {
		hint := "set spec.decryption in Kustomization " + k.site.Namespace + "/" + k.item.Object.GetName()
		if hasBadData(item.Object) {
			fault := finding.Refusal(item.Locate(nil), "it is SOPS encrypted, configuring decryption is required for this secret to be reconciled")
			fault.Hint = hint
			refuse(item, fault)
			return
		}
		found := StillEncrypted.At(item.Locate(nil), item.Subject().String()+" is encrypted with SOPS, and Flux stores the ciphertext")
		found.Subject, found.Hint = item.Subject(), hint
		k.target.Findings = append(k.target.Findings, found)
	}
	item.SetAsideCiphertext()
}

// refuse turns an object into the reason for which Flux does not send it.
func refuse(item *input.Item, fault *finding.Finding) {
	fault.Subject = item.Subject()
	fault.Message = fault.Subject.String() + ": " + fault.Message
	item.Object, item.Fault = nil, fault
}

// add gives an object Flux's labels, and the handling that its own labels and annotations ask for.
func (k *kustomization) add(item *input.Item) {
	object := deployment.Object{Item: item}
	if item.Object == nil {
		k.target.Objects = append(k.target.Objects, object)
		return
	}
	if item.Object.GroupVersionKind().Group == "kustomize.config.k8s.io" {
		return // Flux passes over kustomize's own files.
	}
	object.Stage = k.controller.stageOf(item.Object.GroupVersionKind().GroupKind())
	k.target.Findings = append(k.target.Findings, dropUnreadable(item, "labels")...)
	k.target.Findings = append(k.target.Findings, normalize(item)...)
	deployment.Stamp(item.Object, k.ownerLabels(), nil)
	if common := k.spec.CommonMetadata; common != nil {
		if len(common.Annotations) > 0 {
			k.target.Findings = append(k.target.Findings, dropUnreadable(item, "annotations")...)
		}
		deployment.Stamp(item.Object, common.Labels, common.Annotations)
	}
	if k.spec.Force {
		object.IfPresent = deployment.RecreateIfRefused
	}
	Deployer{}.Treat(&object)
	if isSet(item.Object, "reconcile", kustomizev1.DisabledValue) || isSet(item.Object, "ssa", kustomizev1.IgnoreValue) {
		object.Skipped = "Flux is told to ignore " + item.Subject().String()
	}
	// A create passes over the version, and each later apply takes it for a condition.
	if version := item.Object.GetResourceVersion(); version != "" && version != "0" && object.IfPresent == deployment.Update {
		object.Refusal = func(string) string {
			return "metadata.resourceVersion is set, so once the object exists each reconciliation fails: the object has been modified"
		}
	}
	object.Kept, object.Adapt = isKept(item.Object), adapt
	k.target.Objects = append(k.target.Objects, object)
}

func isKept(object *unstructured.Unstructured) bool {
	return isSet(object, "prune", kustomizev1.DisabledValue)
}

// adapt honours the mark for force on the object that is there, too.
func adapt(versions deployment.Versions) (*unstructured.Unstructured, deployment.IfPresent) {
	sent, earlier := withPlainData(versions.Manifest), versions.LastSent()
	if earlier == nil {
		earlier = versions.Stored()
	}
	if earlier != nil && isSet(earlier, "force", kustomizev1.EnabledValue) {
		return sent, deployment.RecreateIfRefused
	}
	return sent, deployment.Update
}

// refuseNamesakes refuses an object to which substitution has given another's name.
func refuseNamesakes(items []*input.Item) {
	seen := map[string]bool{}
	for _, item := range items {
		if item.Object == nil {
			continue
		}
		id := item.Object.GetAPIVersion() + " " + item.Subject().String()
		if seen[id] {
			fault := finding.Refusal(item.Locate(nil), "id matched 2 resources: once its variables are substituted, another object has its name")
			refuse(item, sight.Weigh(fault, sight.Field(objpath.Of("metadata")), item.Holes))
		}
		seen[id] = true
	}
}

// isSet reports whether a label or an annotation of kustomize-controller has a value, in any case.
func isSet(object *unstructured.Unstructured, key, value string) bool {
	key = "kustomize.toolkit.fluxcd.io/" + key
	return strings.EqualFold(objpath.Of("metadata", "labels", key).Text(object.Object), value) || strings.EqualFold(objpath.Of("metadata", "annotations", key).Text(object.Object), value)
}
