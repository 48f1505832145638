package kyverno

import (
	"path"
	"slices"
	"strings"

	"github.com/kyverno/kyverno/pkg/utils/kube"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// A ClusterPolicy's rules for Pods are repeated for the controllers of Pods. Kyverno's code for that cannot be linked.

const (
	controllersAnnotation = "pod-policies.kyverno.io/autogen-controllers"
	// allControllers is a value of the annotation that only older releases of Kyverno admit.
	allControllers    = "all"
	maxRuleNameLength = 63
)

// controllerFamily is the controllers that keep the template of their Pods at one path.
type controllerFamily struct {
	prefix   string
	template objpath.Path
	kinds    []string
}

var controllerFamilies = []controllerFamily{
	{"autogen-", objpath.Of("spec", "template"), []string{
		"apps/v1/DaemonSet", "apps/v1/Deployment", "batch/v1/Job", "apps/v1/ReplicaSet", "v1/ReplicationController", "apps/v1/StatefulSet",
	}},
	{"autogen-cronjob-", objpath.Of("spec", "jobTemplate", "spec", "template"), []string{"batch/v1/CronJob"}},
}

// autogenRules returns those that autogen makes of some of a policy's rules.
func autogenRules(policy server.Object, all []ruleText, written []*rule) []*rule {
	if slices.ContainsFunc(all, preventsAutogen) || !slices.ContainsFunc(all, asksForAutogen) {
		return nil
	}
	chosen, set := policy.GetAnnotations()[controllersAnnotation]
	var generated []*rule
	for _, family := range controllerFamilies {
		if set && chosen != allControllers {
			family.kinds = slices.DeleteFunc(slices.Clone(family.kinds), func(kind string) bool {
				return !slices.Contains(strings.Split(chosen, ","), path.Base(kind))
			})
		}
		for _, r := range written {
			if len(family.kinds) > 0 && r.isForPods() {
				generated = append(generated, &rule{ruleText: family.rewrite(r.ruleText), field: r.field, condition: r.condition})
			}
		}
	}
	return generated
}

// asksForAutogen is true of a rule that names Pods or one of their controllers plainly, with no version.
func asksForAutogen(r ruleText) bool {
	return slices.ContainsFunc(slices.Concat(r.Match.kinds(), r.Exclude.kinds()), func(kind string) bool {
		return kind == "Pod" || familyOf(kind) != nil
	})
}

// familyOf returns nil for a kind that is no controller of Pods.
func familyOf(kind string) *controllerFamily {
	for i, family := range controllerFamilies {
		if slices.ContainsFunc(family.kinds, func(member string) bool { return path.Base(member) == kind }) {
			return &controllerFamilies[i]
		}
	}
	return nil
}

// preventsAutogen is true of a rule that would not mean the same for a controller. One such rule stops it for the whole policy.
func preventsAutogen(r ruleText) bool {
	hasJSONPatch := func(loop patchLoop) bool { return loop.JSONPatch != "" }
	if r.Generate != nil || r.Mutate != nil && (r.Mutate.JSONPatch != "" || slices.ContainsFunc(r.Mutate.ForEach, hasJSONPatch)) {
		return true
	}
	return slices.ContainsFunc(slices.Concat(r.Match.filters(), r.Exclude.filters()), func(f Filter) bool {
		wanted := f.Resources
		return wanted.Name != "" || len(wanted.Names) > 0 || wanted.Selector != nil || wanted.Annotations != nil ||
			len(wanted.Kinds) > 1 && kube.ContainsKind(wanted.Kinds, "Pod")
	})
}

func (s *selection) kinds() []string {
	var kinds []string
	for _, f := range s.filters() {
		kinds = append(kinds, f.Resources.Kinds...)
	}
	return kinds
}

func (r *ruleText) isForPods() bool {
	excluded := r.Exclude.kinds()
	return kube.ContainsKind(r.Match.kinds(), "Pod") && (len(excluded) == 0 || kube.ContainsKind(excluded, "Pod")) && !strings.HasPrefix(r.Name, "autogen-")
}

func (f controllerFamily) rewrite(written ruleText) ruleText {
	// Kyverno rewrites the paths in expressions by replacing text in the rule's JSON, which also makes a deep copy.
	text, _ := json.Marshal(written) // it was decoded from JSON
	roots := []string{"request.object.", "request.oldObject."}
	if written.Validate != nil && written.Validate.CEL != nil {
		roots = []string{"object.", "oldObject."}
	}
	var pairs []string
	for _, root := range roots {
		pairs = append(pairs, root+"spec", root+f.template.String()+".spec", root+"metadata", root+f.template.String()+".metadata")
	}
	text = []byte(strings.NewReplacer(pairs...).Replace(string(text)))
	var r ruleText
	_ = json.Unmarshal(text, &r) // likewise

	r.Name = f.prefix + r.Name
	r.Name = r.Name[:min(len(r.Name), maxRuleNameLength)]
	r.Match.each(nil, f.redirect)
	r.Exclude.each(nil, f.redirect)
	if r.Mutate != nil {
		r.Mutate.StrategicMerge = f.nest(r.Mutate.StrategicMerge)
		for i, loop := range r.Mutate.ForEach { // Kyverno keeps neither their order nor what is nested in them
			r.Mutate.ForEach[i] = patchLoop{Loop: loop.Loop, Patch: Patch{StrategicMerge: f.nest(loop.StrategicMerge)}}
		}
	}
	if r.Validate != nil {
		r.Validate.Pattern = f.nest(r.Validate.Pattern)
		patterns, _ := r.Validate.AnyPattern.([]any)
		for i, pattern := range patterns {
			patterns[i] = f.nest(pattern)
		}
	}
	return r
}

// redirect makes a filter for Pods select the controllers instead.
func (f controllerFamily) redirect(_ *field.Path, filter *Filter) {
	if kube.ContainsKind(filter.Resources.Kinds, "Pod") {
		filter.Resources.Kinds = f.kinds
	}
}

// nest puts a pattern for a Pod where the controller has its template.
func (f controllerFamily) nest(pattern any) any {
	if pattern == nil {
		return nil
	}
	for _, step := range slices.Backward(f.template) {
		pattern = map[string]any{step.Key: pattern}
	}
	return pattern
}
