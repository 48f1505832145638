package snapshot

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/engine"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// served is a kind of a mock cluster, which has one object of it, named one.
type served struct {
	apiVersion, kind string
	// discoveryCode and listCode are the answers, if they are failures.
	discoveryCode, listCode int
}

func mockCluster(t *testing.T, kinds ...served) *rest.Config {
	t.Helper()
	answers, failures := map[string]any{"/version": map[string]string{"major": "1", "minor": "36"}}, map[string]int{}
	groups := &metav1.APIGroupList{}
	for _, kind := range append([]served{{apiVersion: "v1", kind: "Namespace"}}, kinds...) {
		version, _ := schema.ParseGroupVersion(kind.apiVersion)
		root, plural := "/api/v1", strings.ToLower(kind.kind)+"s"
		if version.Group != "" {
			root = "/apis/" + kind.apiVersion
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: version.Group, Versions: []metav1.GroupVersionForDiscovery{{Version: version.Version}}})
		}
		listed, _ := answers[root].(metav1.APIResourceList)
		listed.APIResources = append(listed.APIResources, metav1.APIResource{Name: plural, Kind: kind.kind})
		item := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "one"}}
		answers[root], answers[path.Join(root, plural)] = listed, map[string]any{"apiVersion": kind.apiVersion, "kind": kind.kind + "List", "items": []any{item}}
		failures[root], failures[path.Join(root, plural)] = kind.discoveryCode, kind.listCode
	}
	answers["/api"], answers["/apis"] = metav1.APIVersions{Versions: []string{"v1"}}, groups
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		answer, known := answers[req.URL.Path]
		if code := failures[req.URL.Path]; code != 0 || !known {
			http.Error(w, "no", cmp.Or(code, http.StatusNotFound))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(api.Close)
	return &rest.Config{Host: api.URL}
}

// readingEngine has a kind of policy, a group of kinds that its templates define, and one ConfigMap of settings.
type readingEngine struct{ server.Engine }

func (readingEngine) Describe() server.EngineInfo {
	return server.EngineInfo{
		Name: "Reader",
		Kinds: []server.EngineKind{
			{GroupVersionKind: schema.FromAPIVersionAndKind("example.com/v1", "Rule"), Role: server.RolePolicy},
			{GroupVersionKind: schema.FromAPIVersionAndKind("example.com/v1", "Report"), Role: server.RoleContent},
			{GroupVersionKind: schema.GroupVersionKind{Group: "made.example.com", Version: "v1"}, Role: server.RolePolicy},
		},
		Settings: []server.Target{{Kind: schema.FromAPIVersionAndKind("v1", "ConfigMap"), Name: "one"}},
	}
}

func (readingEngine) Reads(server.Object) server.Reads {
	return server.Reads{Kinds: []schema.GroupKind{{Kind: "Service"}, {Kind: "Secret"}, {Kind: "ConfigMap"}, {Kind: "Namespace"}}}
}

func TestWhatASnapshotHoldsAndClaims(t *testing.T) {
	const (
		mutating = "MutatingAdmissionPolicy.admissionregistration.k8s.io"
		features = "NodeFeature.nfd.k8s-sigs.io"
	)
	core := []served{{apiVersion: "v1", kind: "Service"}, {apiVersion: "v1", kind: "Secret"}, {apiVersion: "v1", kind: "ConfigMap"}}
	for name, test := range map[string]struct {
		kinds             []served
		holds, incomplete string
		fails             bool
	}{
		"a kind only in beta":  {kinds: []served{{apiVersion: "admissionregistration.k8s.io/v1beta1", kind: "MutatingAdmissionPolicy"}}, incomplete: mutating},
		"discovery is down":    {kinds: []served{{"nfd.k8s-sigs.io/v1alpha1", "NodeFeature", 503, 0}}, incomplete: features + " NodeFeatureRule.nfd.k8s-sigs.io"},
		"a list fails":         {kinds: []served{{"nfd.k8s-sigs.io/v1alpha1", "NodeFeature", 0, 500}}, incomplete: features},
		"a list is forbidden":  {kinds: []served{{"nfd.k8s-sigs.io/v1alpha1", "NodeFeature", 0, 403}}, incomplete: features},
		"the token expires":    {kinds: []served{{"nfd.k8s-sigs.io/v1alpha1", "NodeFeature", 0, 401}}, fails: true},
		"the cluster is down":  {kinds: []served{{"v1", "Namespace", 0, 503}}, fails: true},
		"an engine not in use": {kinds: append(core, served{apiVersion: "example.com/v1", kind: "Report"})},
		"an engine in use": {
			kinds: append(core, served{apiVersion: "example.com/v1alpha1", kind: "Rule"}, served{apiVersion: "made.example.com/v1", kind: "Made"}),
			holds: "ConfigMap Made Rule Service", incomplete: "Secret",
		},
	} {
		taken, err := Take(t.Context(), mockCluster(t, test.kinds...), Options{Engines: server.Engines{readingEngine{}}, Progress: func(int, int) {}})
		if err != nil || test.fails {
			if (err != nil) != test.fails {
				t.Errorf("%s: got the error %v", name, err)
			}
			continue
		}
		var holds []string
		for _, object := range taken.Objects {
			holds = append(holds, object.GetKind())
		}
		incomplete := slices.Sorted(maps.Keys(taken.Header.Incomplete))
		want := slices.Sorted(strings.FieldsSeq(test.holds + " Namespace"))
		if !slices.Equal(holds, want) || strings.Join(incomplete, " ") != test.incomplete {
			t.Errorf("%s: it holds %q, and calls %q incomplete", name, holds, taken.Header.Incomplete)
		}
		for _, kind := range append(incomplete, "ConfigMap") {
			if slices.Contains(taken.Header.Complete, kind) {
				t.Errorf("%s: it calls %s complete", name, kind)
			}
		}
	}
}

func TestTheShippedRoleMayListEveryEnginesKinds(t *testing.T) {
	text, err := os.ReadFile("../../../deploy/snapshot-role.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var role rbacv1.ClusterRole
	if err := yaml.Unmarshal(text, &role); err != nil { // the first document
		t.Fatal(err)
	}
	for _, each := range engine.For(engine.OpenShift, false) {
		for _, kind := range each.Describe().Kinds {
			needed := rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{kind.Group}, Resources: []string{cmp.Or(kind.Resource, "*")}}
			if covered, _ := validation.Covers(role.Rules, []rbacv1.PolicyRule{needed}); covered != kind.Configures() {
				t.Errorf("the role lets it list %s of %s: %v", needed.Resources, kind.Group, covered)
			}
		}
	}
}
