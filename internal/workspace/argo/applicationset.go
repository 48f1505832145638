package argo

import (
	"encoding/json"
	"fmt"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

var templatePath = specPath.Key("template")

// applicationSet is an ApplicationSet while it is followed.
type applicationSet struct {
	site *deployer.Site
	item *input.Item
	applicationSetSpec
	// calls counts the generators that have been run, which a matrix multiplies.
	calls int
}

// followSet returns the Applications that a set makes. They are followed in turn.
func followSet(site *deployer.Site, item *input.Item) deployer.Target {
	s := &applicationSet{site: site, item: item}
	if err := decode(item.Object.Object["spec"], &s.applicationSetSpec); err != nil {
		return deployer.Failed(s.site.Refuse(specPath, "spec: "+err.Error()))
	}
	var target deployer.Target
	target.Client = deployment.Client{Namespace: site.Namespace, Method: deployment.Replace, FieldManager: "argocd-applicationset-controller"}
	target.Prunes = s.SyncPolicy.ApplicationsSync != "create-only" && s.SyncPolicy.ApplicationsSync != "create-update"
	target.DeletesWith = func(*unstructured.Unstructured) bool { return true } // The set owns them, so the garbage collector does it.

	names := map[string]bool{}
	for i, g := range s.Generators {
		at := specPath.Key("generators").Index(i)
		applications, fault := s.applicationsOf(g, at)
		for _, application := range applications {
			if name := application.Object.GetName(); names[name] {
				fault = s.site.Refuse(at, fmt.Sprintf("ApplicationSet %s contains applications with duplicate name: %s", item.Object.GetName(), name))
			} else if invalid := s.whyNotNamed(application); invalid != nil {
				target.Fail(invalid)
			} else {
				names[name] = true
				target.Objects = append(target.Objects, deployment.Object{Item: application, Implied: true})
			}
		}
		if fault != nil {
			target.Fail(fault)
		}
	}
	return target
}

// whyNotNamed applies the rule for the name of any custom resource, which needs no CRD.
func (s *applicationSet) whyNotNamed(application *input.Item) *finding.Finding {
	name, at := application.Object.GetName(), objpath.Of("metadata", "name")
	faults := validation.IsDNS1123Subdomain(name)
	if len(faults) == 0 || sight.HasPlaceholder(name) {
		return nil
	}
	refusal := finding.Refusal(application.Locate(at), fmt.Sprintf("Application %q is invalid: metadata.name: %s", name, faults[0]))
	refusal.Subject = finding.Subject{Kind: applicationKind.Kind, Namespace: s.site.Namespace, Name: name}
	return sight.Weigh(refusal, sight.Field(at), application.Holes, s.site.Parent)
}

func (s *applicationSet) applicationsOf(g map[string]any, at objpath.Path) ([]*input.Item, *finding.Finding) {
	sets, fault := s.generate(g, at, nil)
	if fault != nil {
		return nil, fault
	}
	template := s.Template
	for _, body := range g {
		own, _ := objpath.Of("template").Get(body)
		template = loader.MergeMaps(template, withoutEmpty(own))
	}
	filled, fault := s.fill([]any{template, s.TemplatePatch}, sets, templatePath)
	if fault != nil {
		return nil, fault
	}
	var applications []*input.Item
	for _, pair := range filled {
		parts := pair.([]any)
		application, err := s.newApplication(parts[0], parts[1].(string))
		if err != nil {
			return nil, s.site.Refuse(specPath.Key("templatePatch"), "invalid templatePatch: it does not give a YAML map")
		}
		applications = append(applications, application)
	}
	return applications, nil
}

// fill returns one copy of a value for each set of parameters.
func (s *applicationSet) fill(value any, sets []params, at objpath.Path) ([]any, *finding.Finding) {
	job := filling{Value: value, Params: sets, GoTemplate: s.GoTemplate, Options: s.GoTemplateOptions}
	var result filled
	if s.GoTemplate && len(sets) > 0 {
		var stopped *finding.Finding
		if result, stopped = Task.Run(s.site.Pool, job, s.item.Locate(at)); stopped != nil {
			return nil, stopped
		}
	} else {
		result = job.run()
	}
	if result.Error != "" {
		return nil, s.site.Refuse(at, result.Error)
	}
	return result.Values, nil
}

func (s *applicationSet) newApplication(template any, patch string) (*input.Item, error) {
	text, _ := json.Marshal(template) // it came from JSON
	changes, err := yaml.YAMLToJSON([]byte(patch))
	if err == nil && string(changes) != "null" {
		text, err = jsonpatch.MergePatch(text, changes)
	}
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := utiljson.Unmarshal(text, &fields); err != nil {
		return nil, err
	}
	metadata, _ := fields["metadata"].(map[string]any)
	object := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": group + "/v1alpha1", "kind": applicationKind.Kind, "metadata": loader.MergeMaps(metadata, nil), "spec": fields["spec"],
	}}
	if project, ok := objpath.Of("spec", "project").Get(template); ok { // no patch may change it
		object.Object = loader.MergeMaps(object.Object, map[string]any{"spec": map[string]any{"project": project}})
	}
	object.SetNamespace(s.site.Namespace)
	if !s.SyncPolicy.PreserveResourcesOnDeletion && len(object.GetFinalizers()) == 0 {
		object.SetFinalizers([]string{resourcesFinalizer})
	}

	item := &input.Item{Object: object, Document: &input.Document{File: s.item.Document.File, Text: text}}
	item.Holes = slices.Concat(s.item.Holes.Of(sight.Input), s.item.Holes.Below(specPath.Key("generators"))).AsInputs()
	item.Origin = func(at objpath.Path) finding.Place { return s.item.Locate(slices.Concat(templatePath, at)) }
	for _, hole := range s.item.Holes.Below(templatePath) {
		item.Lack(hole.At(hole.Path[len(templatePath):]))
	}
	return item, nil
}

// withoutEmpty drops what a generator's template holds only because the CRD requires it.
func withoutEmpty(value any) map[string]any {
	entries, _ := value.(map[string]any)
	kept := map[string]any{}
	for key, entry := range entries {
		if _, isMap := entry.(map[string]any); isMap {
			kept[key] = withoutEmpty(entry)
		} else if entry != nil && entry != "" {
			kept[key] = entry
		}
	}
	return kept
}
