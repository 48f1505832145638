package argo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// set returns an ApplicationSet whose Applications have a name, and nothing to deploy.
func set(name, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: all}, spec: {%s, template: {metadata: {name: '%s'}, spec: {project: own}}}}\n", fields, name)
}

var teams = files{
	"teams/Red_1/app/config.yaml": "{size: 1, owner: {name: ann}}",
	"teams/blue/config.json":      `[{"size": 2}, {"size": 3}]`,
	"teams/old/config.yaml":       "size: 4",
	"teams/.hidden/notes":         "",
}

func TestGenerators(t *testing.T) {
	const (
		two     = "{list: {elements: [{x: a}, {x: b}]}}"
		folders = "{git: {repoURL: OWN, directories: [{path: 'teams/*'}, {path: teams/old, exclude: true}]}}"
		modern  = "goTemplate: true, "
	)
	many := "{list: {elements: [" + strings.Repeat("{},", 100) + "]}}"
	clusters := clusterSecret("east", "tier: prod", "") + clusterSecret("west", "tier: test", "")
	for name, test := range map[string]struct {
		root string
		want []string
	}{
		"a list":                 {set("{{ x }}-{{values.y}}-{{z}}", "generators: [{list: {elements: [{x: a, values: {'y': b}}]}}]"), []string{"a-b-{{z}}."}},
		"a number in it":         {set("{{x}}", "generators: [{list: {elements: [{x: 1}]}}]"), []string{"denied: error parsing value as string"}},
		"with Go templates":      {set(`{{ upper .x }}{{ .num.m }}`, modern+"generators: [{list: {elements: [{x: a, num: {m: 1}}], elementsYaml: '[{x: b, num: {m: 2}}]'}}]"), []string{"A1.", "B2."}},
		"a missing key":          {set("{{ .y }}", modern+"goTemplateOptions: [missingkey=error], generators: ["+two+"]"), []string{`denied: failed to execute go template: at <.y>: map has no entry for key "y"`}},
		"a bad option":           {set("{{ .y }}", modern+"goTemplateOptions: [strict], generators: ["+two+"]"), []string{"denied: unrecognized option"}},
		"an endless template":    {set("{{ range 100000000000 }}{{ end }}", modern+"generators: ["+two+"]"), []string{"unknown: rendering needs more than"}},
		"one name twice":         {set("same", "generators: ["+two+"]"), []string{"same.", "denied: ApplicationSet all contains applications with duplicate name: same"}},
		"a selector":             {set("{{x}}", "generators: [{list: {elements: [{x: a}, {x: b}]}, selector: {matchExpressions: [{key: x, operator: NotIn, values: [a]}]}}]"), []string{"b."}},
		"a generator's template": {set("{{x}}", "generators: [{list: {elements: [{x: a}], template: {metadata: {name: 'own-{{x}}'}, spec: {project: ''}}}}]"), []string{"own-a."}},
		"one that is left empty": {set("{{x}}", "generators: [{list: {elements: [{x: a}], template: null}}]"), []string{"a."}},
		"a patch":                {set("{{ .x }}", modern+`templatePatch: '{{ if eq .x "b" }}metadata: {name: patched}{{ end }}', generators: [`+two+"]"), []string{"a.", "patched."}},
		"another generator":      {set("{{x}}", "generators: [{pullRequest: {}}, "+two+"]"), []string{"unknown: the generator pullRequest is not run", "a.", "b."}},

		"folders":          {set("{{path.basenameNormalized}} {{path}} {{path[0]}}", "generators: ["+folders+"]"), []string{"red-1 teams/Red_1 teams.", "blue teams/blue teams."}},
		"folders, with Go": {set("{{ .path.basename }} {{ index .path.segments 0 }}", modern+"generators: ["+folders+"]"), []string{"Red_1 teams.", "blue teams."}},
		"files": {
			set("{{size}} {{owner.name}} {{values.v}}", "generators: [{git: {repoURL: OWN, pathParamPrefix: p, values: {v: '{{p.path.filename}}'}, files: [{path: 'teams/*/config.*'}, {path: teams/old/*, exclude: true}]}}]"),
			[]string{"1 ann config.yaml.", "2 {{owner.name}} config.json.", "3 {{owner.name}} config.json."},
		},
		"another repository": {set("a", "generators: [{git: {repoURL: 'https://git.example.com/other', directories: [{path: 'apps/*'}]}}]"), []string{"unknown: "}},

		"clusters":              {set("{{name}}", "generators: [{clusters: {}}]") + clusters, []string{"east.", "west.", "in-cluster."}},
		"selected clusters":     {set(`{{ .metadata.labels.tier }}{{ index .metadata.labels "none" }}`, modern+"generators: [{clusters: {selector: {matchLabels: {tier: prod}}}}]") + clusters, []string{"prod."}},
		"as one list":           {set("{{ len .clusters }}", modern+"generators: [{clusters: {flatList: true}}]") + clusters, []string{"3."}},
		"that are not given":    {set("{{name}}", "generators: [{clusters: {selector: {matchLabels: {tier: prod}}}}]"), []string{"unknown: the generator clusters"}},
		"whose labels are read": {set("{{metadata.labels.tier}}", "generators: [{clusters: {}}]"), []string{"unknown: the generator clusters"}},

		"a matrix":          {set("{{x}}{{z}}", "generators: [{matrix: {generators: ["+two+", {list: {elements: [{z: '1{{x}}'}, {z: '2'}]}}]}}]"), []string{"a1a.", "a2.", "b1b.", "b2."}},
		"that clashes":      {set("{{x}}", "generators: [{matrix: {generators: ["+two+", "+two+"]}}]"), []string{"denied: failed to combine"}},
		"that is too large": {set("a", "generators: [{matrix: {generators: ["+many+", "+many+"]}}]"), []string{"unknown: the generator gives more than 5000"}},
		"a merge": {
			set("{{ .x }}{{ .z }}", modern+"generators: [{merge: {mergeKeys: [x], generators: [{list: {elements: [{x: a, z: 1}, {x: b, z: 1}]}}, {list: {elements: [{x: b, z: 2}, {x: c}]}}]}}]"),
			[]string{"a1.", "b2."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			generated := teams.follow(t, test.root).Deployments()[:1]
			got := sent(deployment.Clusters{{Deployments: generated}})
			for i, object := range generated[0].Objects { // The names only show the parameters, so many are invalid.
				if object.Fault != nil && object.Fault.Subject.Kind == applicationKind.Kind {
					got[i] = object.Fault.Subject.Name + "."
				}
			}
			expect(t, got, test.want...)
		})
	}
}

func TestAGeneratedApplicationIsFollowed(t *testing.T) {
	deployments := repository.follow(t, `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: all}
spec:
  generators: [{list: {elements: [{name: deep, folder: plain/deep}, {name: absent, folder: absent}]}}]
  template:
    metadata: {name: "{{name}}"}
    spec:
      destination: {name: in-cluster}
      source:
        repoURL: OWN
        path: "{{folder}}"
`)
	expect(t, sent(deployments), "deep.", "absent.", "c.", "denied: path not found")
	if line := deployments.Deployments()[0].Objects[0].Locate(objpath.Of("spec", "source", "path")).Line; line != 12 {
		t.Errorf("the path is at line %d", line)
	}
}

func TestSlugify(t *testing.T) {
	const branch = "Feature/add.a_long-name"
	expect(t, []string{slugify(branch) + ".", slugify(15, branch) + ".", slugify(15, false, branch) + "."}, "feature-add-a-long-name.", "feature-add-a.", "feature-add-a-l.")
}
