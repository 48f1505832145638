package apply

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/builtin"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// This file decides when an answer rests on a part of the cluster that we have not seen.

var (
	notEvaluated     = finding.Doubt{Label: "meet admission that cannot run offline", Remedy: "see each one's reason"}
	missingParams    = finding.Doubt{Label: "meet a policy whose parameters are missing", Remedy: "give the parameters with --cluster-state"}
	assumedNamespace = finding.Doubt{Label: "rest on a Namespace that is not in the input", Remedy: "give it with --cluster-state"}
	missingAccess    = finding.Doubt{Label: "rest on roles or bindings that are not in the input", Remedy: "give them with --cluster-state"}
	assumedScope     = finding.Doubt{Label: "rest on a scope that their schema does not give", Remedy: "give the CRD"}
	assumedRange     = finding.Doubt{Label: "rest on the cluster's service range", Remedy: "give its ServiceCIDR named kubernetes with --cluster-state"}
	unseenUsage      = finding.Doubt{Label: "may be counted in a quota already", Remedy: "take the snapshot with --workloads, or give the present objects with --base"}
)

func unknownFor(doubt finding.Doubt, example, format string, args ...any) *finding.Finding {
	return doubt.About(example).At(finding.Place{}, fmt.Sprintf(format, args...))
}

// doubtAbout returns why the answer about an object may not be a real cluster's, or nil.
func (p *pass) doubtAbout(o *outcome.Object, response *server.Response) *finding.Finding {
	if why := p.doubtAboutAdmission(o, response); why != nil || response.Allowed() {
		return why
	}
	return cmp.Or(p.doubtAboutAccess(o, response), p.doubtAboutRange(o, response), p.doubtAboutUsage(o, response))
}

// doubtAboutDerived is doubtAbout for something that a controller made of the object.
func (p *pass) doubtAboutDerived(o *outcome.Object, response *server.Response) *finding.Finding {
	return cmp.Or(p.doubtAboutAdmission(o, response), gapBehindDerived(o.Manifest.Item, response))
}

func (p *pass) doubtAboutAdmission(o *outcome.Object, response *server.Response) *finding.Finding {
	if response.Code == http.StatusGatewayTimeout { // Upstream's deadline is on the clock, so this says more of the machine than of the object.
		return finding.NotChecked.At(finding.Place{}, "the request did not finish in time: "+response.Status.Message)
	}
	if response.Unknown != "" {
		return notEvaluated.At(finding.Place{}, response.Unknown)
	}
	stage := response.Stage()
	for _, missing := range response.Trace.MissingParams {
		// A denial stands whatever another validation says, but a mutation might have mended the object.
		if response.Allowed() || missing.Mutating && (stage == server.StageValidation || stage == server.StageAdmission) {
			return unknownFor(missingParams, missing.Params, "policy %s needs its parameters, %s", missing.Policy, missing.Params)
		}
	}
	namespace, denials := o.Target.Namespace, response.Trace.PolicyDenials
	if !response.Allowed() && p.session.standIns.isAssumed(namespaceTarget(namespace)) && every(denials, readsNamespace) {
		return unknownFor(assumedNamespace, namespace, "policy %s reads Namespace %s, which is not in the input", denials[0].Policy, namespace)
	}
	return nil
}

// readsNamespace reports whether a denial may rest on more of the Namespace than its name.
func readsNamespace(denial trace.PolicyDenial) bool {
	return denial.Basis.Namespace || usesOf(denial).ReadsBeyond(celreads.NamespaceObject, "metadata", "name")
}

func usesOf(denial trace.PolicyDenial) celreads.Uses {
	return celreads.Of(denial.Variables, denial.Expressions...)
}

func (p *pass) doubtAboutAccess(o *outcome.Object, response *server.Response) *finding.Finding {
	stage := response.Stage()
	role, binds := roleOf(o)
	if binds && p.session.standIns.isAssumed(role) && response.Code == http.StatusNotFound && stage != server.StageAdmission {
		return unknownFor(missingAccess, role.String(), "whether this user may bind %s depends on its rules, and it is not in the input", role)
	}
	if stage != server.StageAuthorization {
		return nil
	}
	if o.Target.Namespace == "" && p.session.loan.IsSupplied(o.Target.Kind.GroupKind()) {
		return unknownFor(assumedScope, o.Target.Kind.Kind, "it is refused if its kind is cluster-scoped, as we assume: %s", response.Status.Message)
	}
	if missing := diagnose.MissingRoles(response.Status); missing != "" && !p.holdsAllRBAC("Role", "ClusterRole") {
		return unknownFor(missingAccess, "", "this user is bound to a role that is not in the input: %s", missing)
	}
	if user := p.sender.client.User; user != "" && !p.holdsAllRBAC("RoleBinding", "ClusterRoleBinding") && !p.isBound(user) {
		return unknownFor(missingAccess, user, "it is sent as %s, and no binding of that user is in the input", user)
	}
	return nil
}

func (p *pass) holdsAllRBAC(kinds ...string) bool {
	return every(kinds, func(kind string) bool { return p.cluster.HoldsAll(schema.GroupKind{Group: rbacGroup, Kind: kind}) })
}

// isBound reports whether some binding names the user itself.
func (p *pass) isBound(user string) bool {
	return slices.ContainsFunc(p.cluster.Authorizer().Bindings(""), func(binding *authz.Binding) bool {
		return slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool { return authz.NameOf(subject) == user })
	})
}

func (p *pass) doubtAboutRange(o *outcome.Object, response *server.Response) *finding.Finding {
	if o.Target.Kind.GroupKind() != serviceKind || p.session.cluster.KnowsServiceRanges() || !diagnose.OnlyOutsideServiceRanges(response.Status) {
		return nil
	}
	return unknownFor(assumedRange, "", "it is refused if the only service range is %s, as we assume: %s", builtin.ServiceRange, response.Status.Details.Causes[0].Message)
}

// lookPastRanges returns a Service's refusal for something else, if a range that we assumed hides one. Addresses are allocated before validation.
func (p *pass) lookPastRanges(e *entry, response *server.Response) *server.Response {
	if response.Allowed() || p.doubtAboutRange(e.Object, response) == nil {
		return response
	}
	anywhere := e.object().DeepCopy()
	for _, field := range []string{"clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"} {
		if field != "clusterIP" || text(anywhere, "spec", field) != corev1.ClusterIPNone {
			unstructured.RemoveNestedField(anywhere.Object, "spec", field)
		}
	}
	if other := p.sender.send(e, anywhere, nil, true); other.Stage() == server.StageValidation {
		return other
	}
	return response
}

// doubtAboutUsage is for a quota whose usage may hold this very object already.
func (p *pass) doubtAboutUsage(o *outcome.Object, response *server.Response) *finding.Finding {
	if !p.cluster.MayBeCounted(o.Target, response) || p.cluster.Has(o.Target) || o.Target.Name == "" {
		return nil
	}
	return unknownFor(unseenUsage, o.Target.Kind.Kind, "it is refused if it is new, and the state does not say whether it exists: %s", response.Status.Message)
}

// every reports whether there are items, and each one passes.
func every[T any](items []T, passes func(T) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return !passes(item) })
}
