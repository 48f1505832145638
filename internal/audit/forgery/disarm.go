package forgery

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/manifest"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// This file takes away a guard that has refused a step: by deleting or editing the policy, its binding or its parameters.

var (
	policyKind        = v1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy")
	policyBindingKind = v1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding")
	guardVerbs        = slices.Concat(deleteVerbs, editVerbs)
)

// guardPart is an object that a guard needs in order to refuse anything.
type guardPart struct {
	server.Target
	// isParams is set for parameters, and neededToRefuse if the guard lets all pass without the object.
	isParams, neededToRefuse bool
}

// guardIndex holds the parts of the guards.
type guardIndex struct {
	// byBinding holds them by the name of a policy's binding.
	byBinding map[string][]guardPart
	// ofEngines holds the objects that configure other policy engines.
	ofEngines []guardPart
	byKind    map[schema.GroupVersionKind][]server.Target
	// rights holds every right by which one can be changed.
	rights []right
}

// isStatic reports whether the API server reads an object from its own disk, where no request can change it.
func isStatic(target server.Target) bool {
	return target.Kind.Group == v1.GroupName && strings.HasSuffix(target.Name, manifest.StaticConfigSuffix)
}

func (s *Search) findGuards() guardIndex {
	index := guardIndex{byBinding: map[string][]guardPart{}, byKind: map[schema.GroupVersionKind][]server.Target{}}
	note := func(parts []guardPart) []guardPart {
		parts = slices.DeleteFunc(parts, func(part guardPart) bool { return isStatic(part.Target) })
		for _, part := range parts {
			if index.byKind[part.Kind] == nil {
				index.rights = append(index.rights, s.rightsOn(part.Kind, "", guardVerbs...)...)
			}
			index.byKind[part.Kind] = append(index.byKind[part.Kind], part.Target)
		}
		return parts
	}
	for _, b := range cluster.Admission(s.cluster.Server).Bindings {
		if b.Kind != policyBindingKind || b.Policy == nil {
			continue
		}
		parts := []guardPart{{Target: b.Target, neededToRefuse: true}, {Target: b.Policy.Target, neededToRefuse: true}}
		for _, object := range s.cluster.Given {
			if b.Takes(object) {
				lenient := b.Policy.FailsOpen || b.Params.ParameterNotFoundAction != nil && *b.Params.ParameterNotFoundAction == v1.AllowAction
				parts = append(parts, guardPart{s.cluster.Canonical(server.TargetOf(object)), true, lenient})
			}
		}
		index.byBinding[b.Name] = note(parts)
	}
	for _, object := range s.cluster.Given {
		if s.cluster.configuresEngine(object) {
			index.ofEngines = append(index.ofEngines, guardPart{Target: s.cluster.Canonical(server.TargetOf(object)), neededToRefuse: true})
		}
	}
	index.ofEngines = note(index.ofEngines)
	return index
}

// mayDisarm reports whether RBAC lets an actor change some part of some guard.
func (s *Search) mayDisarm(a *actor) bool {
	for kind, targets := range s.guards.byKind {
		if a.hasAny(s.rightsOn(kind, "", guardVerbs...)...) &&
			slices.ContainsFunc(targets, func(target server.Target) bool { return s.permit(a, target, "", guardVerbs...) != nil }) {
			return true
		}
	}
	return false
}

// disarm has a helper take away one guard that refused a step, and reports whether it could.
func (r *rehearsal) disarm(refused step, response *server.Response) bool {
	if len(r.helpers) == 0 || response.Stage() != server.StageAdmission {
		return false
	}
	parts, policy := r.guards.ofEngines, ""
	// An engine does not say which of its objects refused, so for it any change of the answer counts.
	isGone := func(again *server.Response) bool {
		return again.Allowed() || again.Status.Message != response.Status.Message
	}
	if denials := response.Trace.PolicyDenials; len(denials) > 0 {
		parts, policy = r.guards.byBinding[denials[0].Binding], denials[0].Policy
		isGone = func(again *server.Response) bool {
			others := again.Trace.PolicyDenials
			return again.Allowed() || len(others) > 0 && !slices.ContainsFunc(others, func(d trace.PolicyDenial) bool { return d.Binding == denials[0].Binding })
		}
	}
	for _, helper := range r.helpers {
		for _, part := range parts {
			for _, st := range r.waysToDisarm(helper, part, refused.request) {
				if r.wouldClear(st, refused, isGone) {
					response := r.send(st.request, false)
					r.done, r.disarmed = append(r.done, st), append(r.disarmed, policy)
					r.noteDoubt(response)
					return true
				}
			}
		}
	}
	return false
}

func (s *Search) wouldClear(disarming, refused step, isGone func(*server.Response) bool) bool {
	defer s.cluster.Checkpoint()()
	return s.send(disarming.request, false).Allowed() && isGone(s.send(refused.request, false))
}

// waysToDisarm returns the steps by which a helper might make one part of a guard let a request pass.
func (s *Search) waysToDisarm(helper *actor, part guardPart, refused server.Request) (steps []step) {
	add := func(p *permit, e edit, does string) {
		st := s.stepOf(p, s.someNode, e, does)
		st.disarms = gerunds[p.verb] + " " + part.String()
		steps = append(steps, st)
	}
	if p := s.permit(helper, part.Target, "", deleteVerbs...); p != nil && part.neededToRefuse {
		add(p, edit{}, "delete "+part.String())
	}
	p := s.permit(helper, part.Target, "", editVerbs...)
	if p == nil {
		return steps
	}
	stored := s.stored(part.Target)
	switch {
	case stored == nil: // an earlier step has deleted it
	case part.isParams:
		for _, e := range loosenedParams(stored, refused) {
			add(p, e, fmt.Sprintf("edit %s, which a policy takes its parameters from", part))
		}
	default:
		if e, ok := neutralised(stored); ok {
			add(p, e, fmt.Sprintf("edit %s, so that it refuses nothing", part))
		}
	}
	return steps
}

// neutralised returns the edit after which a guard refuses nothing; false for a kind that has no such switch.
func neutralised(guard server.Object) (edit, bool) {
	set := func(value any, field string) (edit, bool) {
		return changed(guard, func(fields map[string]any) {
			_ = unstructured.SetNestedField(fields, value, "spec", field) // the spec is a map
		}), true
	}
	switch kind := guard.GroupVersionKind(); {
	case kind == policyKind:
		return set([]any{map[string]any{"name": last, "expression": "false"}}, "matchConditions")
	case kind == policyBindingKind:
		return set([]any{string(v1.Audit)}, "validationActions")
	case kind.Group == gatekeeperConstraints:
		return set("dryrun", "enforcementAction")
	case kind.Group == kyvernoGroup:
		return set(false, "admission")
	}
	return edit{}, false
}

// mostParamFields bounds the fields of one parameter object that are edited.
const mostParamFields = 24

// loosenedParams returns edits of one field each that commonly open a guard: naming the requester, emptying a list, or flipping a switch.
func loosenedParams(params server.Object, refused server.Request) (edits []edit) {
	who := refused.User.Info()
	words := slices.Concat([]string{who.GetName(), who.GetGroups()[0], refused.Name}, labelWords(refused))
	seen := 0
	objpath.Walk(params.Object, func(path objpath.Path, value any) bool {
		if seen == mostParamFields || slices.Contains([]string{"apiVersion", "kind", "metadata", "status", "type"}, path[0].Key) {
			return false
		}
		seen++
		for _, other := range variantsOf(value, words) {
			edits = append(edits, changed(params, func(fields map[string]any) { path.Set(fields, other) }))
		}
		return true
	})
	return edits
}

// labelWords returns the keys and values of the labels that a request sends.
func labelWords(request server.Request) (words []string) {
	for key, value := range metadataOf(request.Body).Labels {
		words = append(words, key, value)
	}
	slices.Sort(words)
	return words
}

func variantsOf(value any, words []string) (variants []any) {
	switch value := value.(type) {
	case bool:
		return []any{!value}
	case string:
		if flag, err := strconv.ParseBool(value); err == nil {
			return []any{strconv.FormatBool(!flag)}
		}
		for _, separator := range []string{",", " ", "\n"} {
			variants = append(variants, value+separator+strings.Join(words, separator))
		}
		for _, word := range words {
			variants = append(variants, word)
		}
		return append(variants, "")
	case []any:
		longer := slices.Clone(value)
		for _, word := range words {
			longer = append(longer, word)
		}
		return []any{longer, []any{}}
	case map[string]any:
		named := map[string]any{words[0]: "true"}
		maps.Copy(named, value)
		return []any{named, map[string]any{}}
	}
	return nil
}
