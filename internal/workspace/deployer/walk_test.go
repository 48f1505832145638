package deployer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
	"github.com/kubeverdict/kubeverdict/internal/workspace/workspacetest"
)

// script is a deployer of the kind App. It maps a name to what that App does, in words:
// "Kind/name" deploys an object, "after:name" waits, "to:name" picks a cluster, and "as:name" a user.
// "if:name" and "unless:name" go on only if the cluster has, or lacks, that ConfigMap.
type script map[string]string

var appKind = schema.GroupKind{Kind: "App"}

func (script) Describe() Info                            { return Info{Kinds: []schema.GroupKind{appKind}} }
func (script) Paths(*unstructured.Unstructured) []string { return nil }

func (script) Treat(*deployment.Object) {}

func (s script) Follow(site *Site, item *input.Item) Target {
	var target Target
	name := item.Object.GetName()
	for word := range strings.FieldsSeq(s[strings.TrimRight(name, "+")]) {
		switch verb, argument, _ := strings.Cut(word, ":"); verb {
		case "after":
			place := func() finding.Place { return item.Locate(nil) }
			target.After = append(target.After, Dependency{Ref{appKind, "default", argument}, place})
		case "to":
			target.Destination = argument
		case "as":
			target.Client.User = argument
		case "grow":
			target.Objects = append(target.Objects, deployment.Object{Item: objects("App/" + name + "+")[0]})
		case "if", "unless":
			if found := site.Find(Ref{Kind: schema.GroupKind{Kind: "ConfigMap"}, Name: argument}) != nil; found != (verb == "if") {
				return target
			}
		default:
			target.Objects = append(target.Objects, deployment.Object{Item: objects(word)[0]})
		}
	}
	return target
}

func objects(word string) []*input.Item {
	kind, name, _ := strings.Cut(word, "/")
	return input.Parse(input.File{Path: name}, fmt.Appendf(nil, "{apiVersion: v1, kind: %s, metadata: {name: %s}}", kind, name)).Items
}

func TestFollow(t *testing.T) {
	for _, c := range []struct {
		name    string
		script  script
		partial bool
		// order holds the Apps as they are applied. It is not compared if it is empty.
		order string
		want  []string
	}{
		{name: "a root may deploy itself", script: script{"root": "App/root App/a"}, order: "root a"},
		{name: "a dependency goes first", script: script{"root": "App/a App/b", "a": "after:b"}, order: "root b a"},
		{
			name:   "what others need goes first, and a tenant last",
			script: script{"root": "App/a App/b App/c App/d", "a": "as:tenant Namespace/a", "c": "Role/c", "d": "Namespace/d"}, order: "root d c b a",
		},
		{
			name:   "an object is followed again once what it reads is there",
			script: script{"root": "App/a App/b", "a": "if:late App/found", "b": "App/c", "c": "ConfigMap/late"}, order: "root a b found c",
		},
		{
			name:   "clusters do not see each other",
			script: script{"root": "App/a ConfigMap/hub", "a": "to:spoke App/b", "b": "if:hub App/leak"}, order: "root a@spoke b@spoke",
		},
		{
			name: "a missing dependency", script: script{"root": "App/a", "a": "after:gone"},
			want: []string{"broken-dependency a:1: dependency 'default/gone' not found"},
		},
		{name: "a missing dependency of a part", script: script{"root": "App/a", "a": "after:gone"}, partial: true},
		{
			name: "a circle", script: script{"root": "App/a App/b", "a": "after:b", "b": "after:a"},
			want: []string{"broken-dependency b:1: the dependencies form a circle: default/a waits for default/b waits for default/a"},
		},
		{
			name: "a loop", script: script{"root": "App/a", "a": "App/root"},
			want: []string{"reference-loop root:1: a loop of references: App default/root deploys App default/a deploys App default/root"},
		},
		{name: "growth without end", script: script{"root": "grow"}, want: []string{"unknown root++++++++++++++++++++:1: App default/root+..."}},
		{
			name: "an object that undoes what it reads", script: script{"root": "unless:flag ConfigMap/flag"},
			want: []string{"unknown root:1: what App default/root deploys still changes what it reads after 10 rounds, which is the limit"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			follower := Follower{
				Tools: &Tools{Files: confine.New(false, "."), Helm: &helm.Renderer{}}, Deployers: []Deployer{c.script}, Namespace: "default",
				Repository: func() Index { return nil }, State: func(string) Index { return nil },
			}
			var order, got []string
			root := Root{Cluster: "hub", Folder: ".", Objects: objects("App/root")}
			if c.partial {
				root.Parent = sight.Holes{sight.Without(finding.NotBuilt, "a parent's patch")}
			}
			clusters := follower.Follow(root).Clusters
			for _, d := range clusters.Deployments() {
				to := clusters[slices.IndexFunc(clusters, func(c *deployment.Cluster) bool { return slices.Contains(c.Deployments, d) })]
				order = append(order, strings.TrimPrefix(d.Source, "App default/")+strings.Replace(strings.TrimPrefix(to.Name, "hub"), "/", "@", 1))
				for _, found := range d.Findings {
					got = append(got, workspacetest.DescribeFinding(found))
				}
				for _, object := range d.Objects {
					if object.Fault != nil && object.Fault.Doubt.Incomplete {
						got = append(got, workspacetest.Describe(object.Item))
					}
				}
			}
			workspacetest.Expect(t, got, c.want)
			if c.order != "" {
				workspacetest.Expect(t, order, strings.Fields(c.order))
			}
		})
	}
}

func TestTheFormsOfAURLAreOneRepository(t *testing.T) {
	for _, url := range []string{
		"https://git.example.com/team/fleet", "https://user:token@git.example.com/Team/fleet.git/",
		"ssh://git@git.example.com:2222/team/fleet.git", "git@git.example.com:team/fleet.git",
	} {
		if got := repositoryOf(url); got != "git.example.com/team/fleet" {
			t.Errorf("%s gave %s", url, got)
		}
	}
}
