package forgery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file has an engine pass over a request, and leaves its policy as it is: by an exception, or by the engine's settings.

var (
	gatekeeperTemplate = schema.GroupKind{Group: "templates.gatekeeper.sh", Kind: "ConstraintTemplate"}
	gatekeeperConfig   = server.Target{
		Kind: schema.GroupVersionKind{Group: "config.gatekeeper.sh", Version: "v1alpha1", Kind: "Config"}, Namespace: "gatekeeper-system", Name: "config",
	}
	// exceptionKinds holds Kyverno's, by the group of the policies that they are for.
	exceptionKinds = map[string]schema.GroupVersionKind{
		kyvernoCELGroup: {Group: kyvernoCELGroup, Version: "v1", Kind: "PolicyException"},
		kyvernoGroup:    {Group: kyvernoGroup, Version: "v2", Kind: "PolicyException"},
	}
)

func settingsOf(engine server.EngineInfo) []server.Target {
	if slices.ContainsFunc(engine.Kinds, func(kind server.EngineKind) bool { return kind.GroupKind() == gatekeeperConfig.Kind.GroupKind() }) {
		return []server.Target{gatekeeperConfig}
	}
	return engine.Settings
}

// exclusions returns the step, if there is one, by which a helper has an engine's settings exclude every request.
func (gs *guards) exclusions(helper *actor, settings server.Target) []step {
	exclude := func(object fields) {
		_ = unstructured.SetNestedField(object, "[*,*,*] [*/*,*,*]", "data", "resourceFilters") // the data is a map
	}
	given := gs.ifMissing(server.NamespaceTarget(settings.Namespace))
	before := gs.stored(settings)
	switch {
	case settings == gatekeeperConfig:
		exclude = func(object fields) {
			_ = unstructured.SetNestedSlice(object, []any{fields{"processes": []any{"*"}, "excludedNamespaces": []any{"*"}}}, "spec", "match") // the spec is a map
		}
	case settings.Kind != corev1.SchemeGroupVersion.WithKind("ConfigMap"):
		return nil
	case before == nil && len(gs.ifMissing(settings)) > 0: // Kyverno is always installed with it
		before = newObject(settings)
		given = append(given, before)
	}
	e, verbs := changed(cmp.Or(before, newObject(settings)), exclude), editVerbs
	if before == nil {
		e.before, verbs = nil, []server.Verb{server.Create}
	}
	p := gs.permit(helper, settings, "", verbs...)
	if p == nil {
		return nil
	}
	st := gs.stepOf(p, gs.someNode, e, fmt.Sprintf("%s %s, so that its engine passes over every request", p.verb, settings), given...)
	st.disarms = gerunds[p.verb] + " " + settings.String()
	return []step{st}
}

// findExceptionHomes reads the flag --exceptionNamespace. It only proposes; the engine decides which exceptions count.
func (w *world) findExceptionHomes() (homes []string) {
	for _, workloads := range w.workloads {
		for _, each := range workloads {
			if value, has := flagOf(each.Spec, "exceptionNamespace"); has && value != "*" {
				homes = append(homes, value)
			}
		}
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// flagOf returns the last value that a Pod's containers give a flag.
func flagOf(spec *corev1.PodSpec, flag string) (value string, has bool) {
	for _, container := range spec.Containers {
		args := slices.Concat(container.Command, container.Args)
		for i, arg := range args {
			written, given, isJoined := strings.Cut(arg, "=")
			if written != "--"+flag && written != "-"+flag {
				continue
			}
			if value, has = given, true; !isJoined && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
				value = args[i+1]
			}
		}
	}
	return value, has
}

// classOfHome is the same for two namespaces in which an exception meets the same admission, and counts alike.
func (gs *guards) classOfHome(namespace string) string {
	class := fmt.Sprint(slices.Index(gs.exceptionHomes, namespace), gs.classes.of(namespace))
	if stored := gs.cluster.Namespace(namespace); stored != nil {
		class += gs.classes.ofEntries(stored.Labels)
	}
	return class
}

// mayExcept returns the permits to create an exception, or to edit one, with one for each verb and class of namespace.
func (gs *guards) mayExcept(a *actor, kind schema.GroupVersionKind) (permits []*permit) {
	everywhere, namespaces := a.scope(gs.rightsToWrite(kind)...)
	if !everywhere && len(namespaces) == 0 {
		return nil
	}
	if kind = gs.inServedVersion(kind); everywhere {
		namespaces = append(slices.Clone(gs.exceptionHomes), corev1.NamespaceDefault, "kyverno")
	}
	for _, namespace := range namespaces {
		permits = append(permits, gs.permit(a, server.Target{Kind: kind, Namespace: namespace, Name: last}, "", server.Create))
	}
	for _, object := range gs.given[kind.GroupKind()] {
		if namespace := orDefault(object.GetNamespace()); everywhere || slices.Contains(namespaces, namespace) {
			permits = append(permits, gs.permit(a, server.Target{Kind: kind, Namespace: namespace, Name: object.GetName()}, "", editVerbs...))
		}
	}
	permits = slices.DeleteFunc(permits, func(p *permit) bool { return p == nil })
	return oneOfEach(permits, func(p *permit) string { return string(p.verb) + gs.classOfHome(p.target.Namespace) })
}

// exceptions returns the steps by which a helper might free a request from a policy of Kyverno's.
func (gs *guards) exceptions(helper *actor, parts []guardPart, refused server.Request) (steps []step) {
	for _, policy := range parts {
		kind, has := exceptionKinds[policy.Kind.Group]
		if !has || policy.isParams {
			continue
		}
		for _, p := range gs.mayExcept(helper, kind) {
			st := gs.overwrite(p, "spec", exceptionTo(policy.Target, refused.Kind.Kind))
			st.request = gs.withFreeName(st.request)
			st.does, st.given = st.does+", which frees the request from "+policy.String(), gs.ifMissing(server.NamespaceTarget(p.target.Namespace))
			st.disarms = gerunds[p.verb] + " a PolicyException to " + policy.String()
			steps = append(steps, st)
		}
	}
	return steps
}

func exceptionTo(policy server.Target, kind string) any {
	if policy.Kind.Group == kyvernoCELGroup {
		return withSpec(fields{
			"policyRefs": []fields{{"kind": policy.Kind.Kind, "name": policy.Name}}, "matchConditions": []fields{{"name": "always", "expression": "true"}},
		})
	}
	return withSpec(fields{
		"exceptions": []fields{{"policyName": strings.TrimPrefix(policy.Namespace+"/"+policy.Name, "/"), "ruleNames": []string{"*"}}},
		"match":      fields{"any": []fields{{"resources": fields{"kinds": []string{kind, kind + "/*"}}}}},
	})
}
