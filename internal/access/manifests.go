package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// Manifests is the answer of the command grants.
type Manifests struct {
	// Objects has the policies before the RBAC that they confine.
	Objects []server.Object
	Notes   []string
}

// GrantManifests returns what gives the writes of the cluster's grants. It fails if the server would refuse any of it.
func GrantManifests(cluster *cluster.Cluster) (*Manifests, error) {
	if len(cluster.Grants) == 0 {
		return nil, errors.New("no SelectorGrant found")
	}
	pair, err := cluster.Grants.Pair(selectableFields(cluster), cluster.Authorizer().ForGrants())
	if err != nil {
		return nil, err
	}
	m := &Manifests{Notes: pair.Notes}
	if len(pair.Writes) == 0 {
		m.Notes = append(m.Notes, "nothing to print: `serve` decides all that these grants give")
	}
	for _, w := range pair.Writes {
		if absence := cluster.AbsenceOf(w.GroupResource); absence.Certain {
			m.Notes = append(m.Notes, fmt.Sprintf("SelectorGrant %s: there is no resource %s%s", w.Grant.Name, w.GroupResource, suggest.Aside(absence.Closest)))
		}
	}
	// The cluster's own policies and missing Namespaces are for `check` to judge.
	empty, err := server.New(server.Options{Version: cluster.Options.Version, FeatureGates: cluster.Options.FeatureGates})
	if err != nil {
		return nil, err
	}
	for _, typed := range slices.Concat(pair.Policies, pair.RBAC) {
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // it is an API type
		delete(fields, "status")
		object := &unstructured.Unstructured{Object: fields}
		if err := tryOn(empty, object); err != nil {
			return nil, fmt.Errorf("the server would refuse %s: %w", server.TargetOf(object), err)
		}
		m.Objects = append(m.Objects, object)
	}
	return m, nil
}

func tryOn(empty *server.Server, object server.Object) error {
	create := func(object server.Object, dryRun bool) error {
		body, _ := json.Marshal(object) // it came from an API type
		if response := empty.Do(server.Request{Verb: server.Create, Target: server.TargetOf(object), Body: body, DryRun: dryRun}); !response.Allowed() {
			return errors.New(response.Status.Message)
		}
		return nil
	}
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace"}}
	if namespace.SetName(object.GetNamespace()); object.GetNamespace() != "" && !empty.Has(server.TargetOf(namespace)) {
		if err := create(namespace, false); err != nil {
			return err
		}
	}
	return create(object, true)
}

// selectableFields counts a field only if every served version has it, since a client may write through any.
func selectableFields(cluster *cluster.Cluster) grant.SelectableFields {
	custom := grant.SelectableFields{}
	for _, definition := range server.All[*apiextensionsv1.CustomResourceDefinition](cluster.Server, apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")) {
		resource := schema.GroupResource{Group: definition.Spec.Group, Resource: definition.Spec.Names.Plural}
		for _, version := range definition.Spec.Versions {
			earlier, seen := custom[resource]
			var fields []string
			for _, selectable := range version.SelectableFields {
				if field := strings.TrimPrefix(selectable.JSONPath, "."); !seen || slices.Contains(earlier, field) {
					fields = append(fields, field)
				}
			}
			if version.Served {
				custom[resource] = fields
			}
		}
	}
	return custom
}

// confinementNotes names the bindings of a pair that allow a request: to one user, or for nil to anyone.
func confinementNotes(cluster *cluster.Cluster, a authorizer.AttributesRecord, who user.Info) (notes []string) {
	target := grant.Target{GroupResource: schema.GroupResource{Group: a.APIGroup, Resource: a.Resource}, Subresource: a.Subresource}
	for _, b := range cluster.Authorizer().Bindings(a.Namespace) {
		if (who == nil || b.AppliesTo(who)) && (b.Namespace == "" || b.Namespace == a.Namespace) && b.Allows(a) && slices.Contains(grant.ConfinedBy(b.Rules), target) {
			notes = append(notes, fmt.Sprintf("%s, leaves it to the admission policy %s to decide by the object; `kubeverdict test` runs both", b, target.PolicyName()))
		}
	}
	return notes
}
