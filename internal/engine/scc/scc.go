// Package scc is what OpenShift adds to the API server: its kinds, and the admission of Pods by
// SecurityContextConstraints (SCC), which fills in a Pod's security context and then checks it.
package scc

import (
	"context"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// PluginName is the name of the admission plugin, as OpenShift has it.
const PluginName = "security.openshift.io/SecurityContextConstraint"

const (
	constraintResource = "securitycontextconstraints"
	// defaultName is that of the SCC which every user may use.
	defaultName = "restricted-v2"
)

var constraintKind = schema.GroupKind{Group: securityv1.GroupName, Kind: "SecurityContextConstraints"}

// IsDefault reports whether an object is the SCC that every OpenShift cluster has.
func IsDefault(object server.Object) bool {
	return object != nil && object.GetName() == defaultName && object.GroupVersionKind().GroupKind() == constraintKind
}

// Engine implements server.Engine.
type Engine struct {
	// Assume gives the cluster the standard SCCs and roles, and each Namespace an allocation.
	Assume bool
}

// Describe lists OpenShift's kinds.
func (Engine) Describe() server.EngineInfo {
	return server.EngineInfo{Name: PluginName, Builtin: true, Kinds: engineKinds()}
}

// Reads names the roles and bindings, which say who may use an SCC.
func (Engine) Reads(server.Object) server.Reads {
	reads := server.Reads{User: true}
	for _, kind := range []string{"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"} {
		reads.Kinds = append(reads.Kinds, schema.GroupKind{Group: rbacv1.GroupName, Kind: kind})
	}
	return reads
}

// Start returns a server.Platform.
func (e Engine) Start(cluster *server.Server) server.EnginePlugin {
	return &plugin{cluster: cluster, assume: e.Assume}
}

type plugin struct {
	cluster *server.Server
	assume  bool
	latest  review.Latest[*catalog]
}

var _ server.Platform = &plugin{}

// Admit defaults an SCC, or gives a Pod the security context of the first SCC that admits it.
func (p *plugin) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	switch {
	case a.GetOperation() != admission.Create && a.GetOperation() != admission.Update:
	case a.GetResource().GroupResource() == corev1.Resource("pods"):
		return p.admitPod(ctx, a, o)
	case a.GetKind().GroupKind() == constraintKind:
		defaultConstraint(a)
	default:
		p.noteSchema(trace.From(ctx), a)
	}
	return nil
}

// Validate checks an SCC, a Pod after all its mutations or a connection to one, and then the quotas and restrictions.
func (p *plugin) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if err := p.validateByKind(ctx, a, o); err != nil || a.GetOperation() != admission.Create && a.GetOperation() != admission.Update {
		return err
	}
	p.doubtSubjects(trace.From(ctx), a, o)
	return p.validateQuotas(trace.From(ctx), a)
}

func (p *plugin) validateByKind(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	aboutPod := a.GetResource().GroupResource() == corev1.Resource("pods")
	switch {
	case a.GetOperation() == admission.Delete:
		return nil
	case aboutPod && a.GetOperation() == admission.Connect:
		return p.validateConnection(ctx, a)
	case aboutPod:
		return p.validatePod(ctx, a, o)
	case a.GetKind().GroupKind() == constraintKind:
		return validateConstraint(a)
	case a.GetKind().GroupKind() == routeKind && a.GetOperation() == admission.Create:
		return validateGeneratedHost(a)
	}
	return nil
}

// Policies is empty, since an SCC has no conditions to cover.
func (*plugin) Policies() []*trace.Policy {
	return nil
}
