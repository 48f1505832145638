package apply

import (
	"net/http"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/celreads"
	"github.com/kubeverdict/kubeverdict/internal/diagnose"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// This file says what the server's refusals read.

// basisOf returns that of one cause of an object's denial. The response is nil if nothing was sent.
func (p *pass) basisOf(o *outcome.Object, cause finding.Finding, response *server.Response) sight.Basis {
	if denial, ok := diagnose.DenialBehind(cause, response); ok {
		return basisOfDenial(o, denial, asWritten)
	}
	basis := sight.Basis{Facts: p.factsRead(o, response)}
	if cause.Flaw == finding.NovelField || cause.Flaw == finding.AbsentField {
		basis.Facts = append(basis.Facts, sight.Fact{Topic: sight.AllFields, Kind: o.Target.Kind.GroupKind()})
	}
	if o.Result.Stage == string(server.StageDiscovery) && server.IsOptional(o.Target.Kind) {
		basis.Facts = append(basis.Facts, sight.Fact{Topic: sight.OptionalAPIs})
	}
	switch {
	case (cause.Flaw == finding.UnknownField || cause.Flaw == finding.NovelField) && !sight.HasPlaceholder(cause.Field): // It is a fault of the key, whatever the value.
	case len(cause.Path) == 0 && o.Result.Stage != string(server.StageValidation):
	default:
		basis.Fields, basis.Absent, basis.Quotes = []objpath.Path{cause.Path}, cause.Flaw == finding.AbsentField, cause.Message
		basis.MaxLength = diagnose.MaxLength(cause.Message)
		basis.Reads = func(other objpath.Path) bool { return diagnose.ShowsElsewhere(cause, other) }
	}
	return basis
}

// basisOfDenial returns what a policy read. Each of asJudged says where a field of the manifest may be in the judged object.
func basisOfDenial(o *outcome.Object, denial trace.PolicyDenial, asJudged ...func(objpath.Path) objpath.Path) sight.Basis {
	uses := celreads.Of(denial.Variables, denial.Expressions...)
	reads := func(path objpath.Path) bool {
		switch {
		case len(path) == 0:
			return false
		case path[0].Key == "stringData": // The server moves it before any policy sees it.
			path = slices.Concat(objpath.Of("data"), path[1:])
		case slices.Equal(path, objpath.Of("metadata", "namespace")): // A selector reads it.
			return true
		case slices.Equal(path, objpath.Of("metadata", "name")) && uses.Reads(celreads.Request, objpath.Of("name")):
			return true
		}
		return uses.Reads(celreads.Object, path) || sight.Basis{Fields: denial.Basis.Fields}.Read(path)
	}
	basis := sight.Basis{Reads: func(path objpath.Path) bool {
		return slices.ContainsFunc(asJudged, func(move func(objpath.Path) objpath.Path) bool { return reads(move(path)) })
	}}
	if denial.Basis.Namespace || uses.ReadsBeyond(celreads.NamespaceObject, "metadata", "name") {
		basis.Facts = []sight.Fact{factOf(server.NamespaceTarget(o.Target.Namespace))}
	}
	return basis
}

func asWritten(path objpath.Path) objpath.Path { return path }

// inTemplate returns the function that gives the part of a path below a key, or nil.
func inTemplate(key string) func(objpath.Path) objpath.Path {
	return func(path objpath.Path) objpath.Path {
		if i := slices.Index(path, objpath.Step{Key: key}); i >= 0 {
			return path[i+1:]
		}
		return nil
	}
}

func factOf(target server.Target) sight.Fact {
	return sight.Fact{Topic: sight.Object, Kind: target.Kind.GroupKind(), Namespace: target.Namespace, Name: target.Name}
}

// factsRead returns what a refusal that is no policy's took from the cluster.
func (p *pass) factsRead(o *outcome.Object, response *server.Response) (facts []sight.Fact) {
	if response == nil {
		return nil
	}
	allOf := func(kinds ...string) {
		for _, kind := range kinds {
			facts = append(facts, sight.Fact{Topic: sight.AllOfKind, Kind: schema.GroupKind{Group: rbacGroup, Kind: kind}})
		}
	}
	switch role, binds := roleOf(o); {
	case binds && response.Code == http.StatusNotFound && response.Stage() != server.StageAdmission:
		facts = append(facts, factOf(role)) // Whether a user may bind a role depends on its rules.
	case o.Target.Kind.GroupKind() == serviceKind && diagnose.OnlyOutsideServiceRanges(response.Status):
		facts = append(facts, serviceRanges)
	case response.Stage() == server.StageAuthorization:
		if o.Target.Namespace == "" {
			facts = append(facts, sight.Fact{Topic: sight.Scope, Kind: o.Target.Kind.GroupKind()})
		}
		if diagnose.MissingRoles(response.Status) != "" {
			allOf("Role", "ClusterRole")
		}
		if user := p.sender.client.User; user != "" && !p.isBound(user) {
			allOf("RoleBinding", "ClusterRoleBinding")
		}
	}
	return facts
}

// isBound reports whether some binding names the user itself.
func (p *pass) isBound(user string) bool {
	return slices.ContainsFunc(p.cluster.Authorizer().Bindings(""), func(binding *authz.Binding) bool {
		return slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool { return grant.NameOf(subject) == user })
	})
}
