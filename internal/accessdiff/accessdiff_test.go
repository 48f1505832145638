package accessdiff_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/accessdiff"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

func role(name, verbs, resources string) string {
	return fmt.Sprintf(`kind: ClusterRole, metadata: {name: %s}, rules: [{apiGroups: [""], verbs: [%s], resources: [%s]}]`, name, verbs, resources)
}

// bind makes a RoleBinding, or for no namespace a ClusterRoleBinding.
func bind(namespace, role, kind, name string) string {
	binding := "RoleBinding"
	if namespace == "" {
		binding = "ClusterRoleBinding"
	}
	return fmt.Sprintf(`kind: %s, metadata: {name: %s-%s, namespace: %q}, roleRef: {kind: ClusterRole, name: %[2]s}, subjects: [{kind: %[5]s, name: %[3]q}]`,
		binding, role, name, namespace, kind)
}

func capture(t *testing.T, objects []string) accessdiff.Access {
	t.Helper()
	cluster, err := server.New(server.Options{PartialState: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range objects {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: rbac.authorization.k8s.io/v1, "+text+"}"), &object.Object); err != nil {
			t.Fatal(err)
		}
		if err := cluster.Load(object); err != nil {
			t.Fatal(err)
		}
	}
	return accessdiff.Capture(cluster)
}

func TestCompare(t *testing.T) {
	reader := []string{role("r", "get, list", "configmaps"), bind("", "r", "User", "ann")}
	for name, c := range map[string]struct {
		before, after []string
		// want has a line for each permission, and then where each finding is.
		want string
	}{
		"a refactor": {reader, []string{
			role("a", "get", "configmaps"), role("b", "list", "configmaps"), bind("", "a", "User", "ann"), bind("", "b", "User", "ann"),
		}, ""},
		"one more verb": {reader, []string{role("r", "get, list, watch", "configmaps"), reader[1]}, "User ann +watch configmaps in the whole cluster"},
		"a wildcard":    {reader, []string{role("r", "'*'", "configmaps"), reader[1]}, "User ann +* configmaps in the whole cluster"},
		"one namespace": {reader, []string{reader[0], bind("shop", "r", "User", "ann")}, "User ann -get, list configmaps in the whole cluster"},
		"from a user to all": {
			reader, []string{reader[0], bind("", "r", "Group", "system:authenticated")}, "Group system:authenticated +get, list configmaps in the whole cluster",
		},
		"an account under its user name": {
			[]string{reader[0], bind("shop", "r", "ServiceAccount", "web")}, []string{reader[0], bind("shop", "r", "User", "system:serviceaccount:shop:web")}, "",
		},
		"an unseen role": {nil, []string{bind("shop", "far", "User", "ann")}, "User ann +whatever ClusterRole far (not in the input) allows in shop"},
		"secrets by a role": {
			reader, []string{role("r", "get, list", "configmaps, secrets"), reader[1]}, "User ann +get, list secrets in the whole cluster\nat ClusterRole r",
		},
		"anonymous": {
			reader[:1], []string{reader[0], bind("shop", "r", "User", "system:anonymous")},
			"User system:anonymous +get, list configmaps in shop\nat RoleBinding shop/r-system:anonymous",
		},
		"by aggregation": {
			[]string{bind("shop", "view", "User", "ann")},
			[]string{bind("shop", "view", "User", "ann"), strings.Replace(role("more", "create", "pods/exec"), "}", `, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}`, 1)},
			"User ann +create pods/exec in shop\nat ClusterRole more",
		},
	} {
		diff := accessdiff.Compare(capture(t, c.before), capture(t, c.after))
		var got []string
		for _, entry := range diff.Entries {
			for _, p := range entry.Gained {
				got = append(got, fmt.Sprintf("%s +%s", entry.Subject, p))
			}
			for _, p := range entry.Lost {
				got = append(got, fmt.Sprintf("%s -%s", entry.Subject, p))
			}
		}
		for _, found := range diff.Findings(func(server.Target, objpath.Path) (finding.Place, bool) { return finding.Place{}, true }) {
			got = append(got, "at "+found.Subject.String())
		}
		if strings.Join(got, "\n") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
