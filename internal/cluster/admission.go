package cluster

import (
	"cmp"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Policy is a validating or a mutating admission policy.
type Policy struct {
	server.Target
	// Match is never nil. ParamKind is empty if it takes no parameters.
	Match     *v1.MatchResources
	ParamKind schema.GroupVersionKind
	// FailsOpen is set if an error in an expression lets the request pass.
	FailsOpen   bool
	Variables   []v1.Variable
	Conditions  []v1.MatchCondition
	Validations []v1.Validation
	Annotations []v1.AuditAnnotation
	Mutations   []v1.Mutation
	Bindings    []*Binding
}

// Binding binds either kind of policy.
type Binding struct {
	server.Target
	PolicyName string
	// Policy is nil if there is none of that name. Match is never nil.
	Policy *Policy
	Match  *v1.MatchResources
	Params *v1.ParamRef
}

// Policy and binding kinds differ by this suffix.
const bindingSuffix = "Binding"

// Stored holds a cluster's admission policies and their bindings.
type Stored struct {
	Policies []*Policy
	Bindings []*Binding
}

// Admission reads them from a cluster.
func Admission(cluster *server.Server) Stored {
	var all Stored
	byTarget := map[server.Target]*Policy{}
	add := func(kind schema.GroupVersionKind, name string, p Policy, params *v1.ParamKind, onFailure *v1.FailurePolicyType) {
		p.Target, p.Match, p.FailsOpen = server.Target{Kind: kind, Name: name}, cmp.Or(p.Match, &v1.MatchResources{}), *onFailure == v1.Ignore
		if params != nil {
			p.ParamKind = schema.FromAPIVersionAndKind(params.APIVersion, params.Kind)
		}
		all.Policies, byTarget[p.Target] = append(all.Policies, &p), &p
	}
	bind := func(kind schema.GroupVersionKind, name string, b Binding) {
		b.Target = server.Target{Kind: kind.GroupVersion().WithKind(kind.Kind + bindingSuffix), Name: name}
		b.Match, b.Policy = cmp.Or(b.Match, &v1.MatchResources{}), byTarget[server.Target{Kind: kind, Name: b.PolicyName}]
		if all.Bindings = append(all.Bindings, &b); b.Policy != nil {
			b.Policy.Bindings = append(b.Policy.Bindings, &b)
		}
	}

	kind := v1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy")
	for _, p := range server.All[*v1.ValidatingAdmissionPolicy](cluster, kind) {
		s := p.Spec
		add(kind, p.Name, Policy{Match: s.MatchConstraints, Variables: s.Variables, Conditions: s.MatchConditions, Validations: s.Validations, Annotations: s.AuditAnnotations},
			s.ParamKind, s.FailurePolicy)
	}
	for _, b := range server.All[*v1.ValidatingAdmissionPolicyBinding](cluster, kind.GroupVersion().WithKind(kind.Kind+bindingSuffix)) {
		bind(kind, b.Name, Binding{PolicyName: b.Spec.PolicyName, Match: b.Spec.MatchResources, Params: b.Spec.ParamRef})
	}
	kind.Kind = "MutatingAdmissionPolicy"
	for _, p := range server.All[*v1.MutatingAdmissionPolicy](cluster, kind) {
		s := p.Spec
		add(kind, p.Name, Policy{Match: s.MatchConstraints, Variables: s.Variables, Conditions: s.MatchConditions, Mutations: s.Mutations},
			s.ParamKind, cmp.Or(s.FailurePolicy, new(v1.Fail)))
	}
	for _, b := range server.All[*v1.MutatingAdmissionPolicyBinding](cluster, kind.GroupVersion().WithKind(kind.Kind+bindingSuffix)) {
		bind(kind, b.Name, Binding{PolicyName: b.Spec.PolicyName, Match: b.Spec.MatchResources, Params: b.Spec.ParamRef})
	}
	return all
}

// Takes reports whether an object may be the binding's parameters, for a request in some namespace.
func (b *Binding) Takes(object server.Object) bool {
	if b.Policy == nil || b.Params == nil || object.GroupVersionKind().GroupKind() != b.Policy.ParamKind.GroupKind() {
		return false
	}
	params := b.Params
	if params.Namespace != "" && object.GetNamespace() != "" && params.Namespace != object.GetNamespace() {
		return false
	}
	if params.Selector == nil {
		return params.Name == object.GetName()
	}
	selector, err := metav1.LabelSelectorAsSelector(params.Selector)
	return err == nil && selector.Matches(labels.Set(object.GetLabels()))
}
