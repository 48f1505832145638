package controller

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Settings is the controllers' part of the configuration.
type Settings struct {
	NodeFeatures    nodefeatures.Settings `json:"nodeFeatures"`
	PodSecuritySync labelsync.Mode        `json:"podSecuritySync"`
	// ConflictingLabels holds sets of Node labels, of each of which only one may be in use.
	ConflictingLabels [][]string `json:"conflictingLabels"`
}

// The kinds that the controllers read and write.
var (
	NodeKind      = corev1.SchemeGroupVersion.WithKind("Node")
	NamespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
	FeatureKind   = nfd.SchemeGroupVersion.WithKind("NodeFeature")
	RuleKind      = nfd.SchemeGroupVersion.WithKind("NodeFeatureRule")
	// OperatorRuleKind is namespaced. OpenShift's operator copies it to a RuleKind of the same name, without unknown fields.
	OperatorRuleKind = schema.GroupVersionKind{Group: "nfd.openshift.io", Version: "v1alpha1", Kind: RuleKind.Kind}
	ConstraintKind   = securityv1.GroupVersion.WithKind(labelsync.ConstraintKind)
)

// DecodeError is a stored object that does not fit its kind.
type DecodeError struct {
	Object server.Object
	Err    error
}

func (e *DecodeError) Error() string {
	return fmt.Sprintf("%s %s: %v", e.Object.GetKind(), e.Object.GetName(), e.Err)
}

// Decode reads an object as its controller would, dropping unknown fields. The error is a *DecodeError.
func Decode[T any](object server.Object) (*T, error) {
	typed := new(T)
	if err := decodeInto(object, typed); err != nil {
		return nil, err
	}
	return typed, nil
}

func decodeInto(object server.Object, typed any) error {
	data, _ := object.MarshalJSON() // It came from JSON.
	if err := json.Unmarshal(data, typed); err != nil {
		return &DecodeError{object, err}
	}
	return nil
}

func custom[T any](cluster *server.Server, kinds ...schema.GroupVersionKind) ([]*T, error) {
	var objects []server.Object
	for _, kind := range kinds {
		objects = append(objects, cluster.CustomObjects(kind)...)
	}
	typed, errs := make([]*T, len(objects)), make([]error, len(objects))
	parallel.Each(len(objects), func(i int) { typed[i], errs[i] = Decode[T](objects[i]) })
	return slices.DeleteFunc(typed, func(object *T) bool { return object == nil }), errors.Join(errs...)
}

// NodeInput is what node-features reads.
type NodeInput struct {
	Rules    []*nfd.NodeFeatureRule
	Features []*nfd.NodeFeature
	// Nodes is sorted by name.
	Nodes []*corev1.Node
	// Assumed holds the Nodes that only a NodeFeature names.
	Assumed map[string]bool

	described map[string]bool
}

// ReadRules returns the NodeFeatureRules that it could decode, also with an error.
func ReadRules(cluster *server.Server) ([]*nfd.NodeFeatureRule, error) {
	return custom[nfd.NodeFeatureRule](cluster, RuleKind, OperatorRuleKind)
}

// ReadNodes returns what it could decode, also with an error.
func ReadNodes(cluster *server.Server) (*NodeInput, error) {
	rules, badRules := ReadRules(cluster)
	features, badFeatures := custom[nfd.NodeFeature](cluster, FeatureKind)
	in := &NodeInput{Rules: rules, Features: features, Assumed: map[string]bool{}, described: map[string]bool{}}
	nodes := map[string]*corev1.Node{}
	for _, node := range server.All[*corev1.Node](cluster, NodeKind) {
		nodes[node.Name] = node
	}
	for _, object := range features {
		name := object.Labels[nfd.NodeFeatureObjNodeNameLabel]
		in.described[name] = true
		if name != "" && nodes[name] == nil {
			nodes[name], in.Assumed[name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		in.Nodes = append(in.Nodes, nodes[name])
	}
	return in, errors.Join(badRules, badFeatures)
}

// Describes reports whether a Node has a NodeFeature.
func (in *NodeInput) Describes(node string) bool {
	return in.described[node]
}

// InUse reports whether NFD has anything to read.
func (in *NodeInput) InUse() bool {
	return len(in.Rules)+len(in.Features) > 0
}

// Predict returns an outcome for each of Nodes, with the reasons why the label `asked` is absent. The error is a *nodefeatures.Stuck.
func (in *NodeInput) Predict(settings MasterConfig, asked string) ([]*nodefeatures.Outcome, error) {
	master := nodefeatures.New(settings.Config, in.Rules, in.Features, asked)
	outcomes := make([]*nodefeatures.Outcome, len(in.Nodes))
	var stuck atomic.Pointer[error]
	parallel.Each(len(in.Nodes), func(i int) {
		if stuck.Load() != nil {
			return
		}
		var err error
		if outcomes[i], err = master.Predict(in.Nodes[i]); err != nil {
			stuck.Store(&err)
		}
	})
	if err := stuck.Load(); err != nil {
		return nil, *err
	}
	return outcomes, nil
}

// ReadSyncState returns what it could decode, also with an error. With no SCC, it reads no further.
// Given a namespace, it leaves out what bears only on others.
func ReadSyncState(cluster *server.Server, namespace string) (labelsync.State, error) {
	constraints, err := custom[securityv1.SecurityContextConstraints](cluster, ConstraintKind)
	if len(constraints) == 0 {
		return labelsync.State{}, err
	}
	rbac := rbacv1.SchemeGroupVersion
	return labelsync.State{
		Constraints:         constraints,
		Namespaces:          namespacesIn(cluster),
		Accounts:            server.InNamespace[*corev1.ServiceAccount](cluster, corev1.SchemeGroupVersion.WithKind("ServiceAccount"), namespace),
		Roles:               server.InNamespace[*rbacv1.Role](cluster, rbac.WithKind("Role"), namespace),
		ClusterRoles:        server.All[*rbacv1.ClusterRole](cluster, rbac.WithKind("ClusterRole")),
		RoleBindings:        server.InNamespace[*rbacv1.RoleBinding](cluster, rbac.WithKind("RoleBinding"), namespace),
		ClusterRoleBindings: server.All[*rbacv1.ClusterRoleBinding](cluster, rbac.WithKind("ClusterRoleBinding")),
	}, err
}

// Changes returns the labels that are new or different in after, and the keys that it lacks.
func Changes(before, after map[string]string) (set map[string]string, removed []string) {
	set = map[string]string{}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			set[key] = value
		}
	}
	return set, sets.List(sets.KeySet(before).Difference(sets.KeySet(after)))
}

// RuleLabels returns the keys of the labels that rules name outright.
func (in *NodeInput) RuleLabels(settings nodefeatures.Settings) map[string]bool {
	keys := map[string]bool{}
	for _, object := range in.Rules {
		for _, rule := range object.Spec.Rules {
			for written := range rule.Labels {
				keys[settings.Key(written)] = true
			}
		}
	}
	return keys
}
