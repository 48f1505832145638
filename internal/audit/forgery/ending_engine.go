package forgery

import (
	"fmt"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file puts a label into somebody else's write, by a mutation of Kyverno's or Gatekeeper's.

// fields is a part of an object whose Go type we do not link.
type fields = map[string]any

// engineMutation is a kind whose objects change others.
type engineMutation struct {
	kind schema.GroupVersionKind
	// object returns one that reaches a goal, as far as the kind can.
	object func(w *world, g goal) any
}

var engineMutations = []engineMutation{
	{schema.GroupVersionKind{Group: kyvernoCELGroup, Version: "v1", Kind: "MutatingPolicy"}, func(w *world, g goal) any {
		return &v1.MutatingAdmissionPolicy{Spec: w.mutationTo(g)} // it has the same fields
	}},
	{schema.GroupVersionKind{Group: kyvernoGroup, Version: "v1", Kind: "ClusterPolicy"}, func(_ *world, g goal) any {
		return withSpec(fields{"background": false, "rules": []fields{{
			"name":   "forged",
			"match":  fields{"any": []fields{{"resources": fields{"kinds": []string{g.victim.Kind.Kind}, "names": []string{g.victim.Name}}}}},
			"mutate": fields{"patchStrategicMerge": fields{"metadata": fields{"labels": fields{g.label.Key: g.value}}}},
		}}})
	}},
	{schema.GroupVersionKind{Group: "mutations.gatekeeper.sh", Version: "v1", Kind: "AssignMetadata"}, func(_ *world, g goal) any {
		return withSpec(fields{
			"match":    fields{"name": g.victim.Name, "kinds": []fields{{"apiGroups": []string{""}, "kinds": []string{g.victim.Kind.Kind}}}},
			"location": fmt.Sprintf("metadata.labels.%q", g.label.Key), "parameters": fields{"assign": fields{"value": g.value}},
		})
	}},
}

// withSpec returns what asObject takes.
func withSpec(spec any) any {
	return &struct {
		Spec any `json:"spec"`
	}{spec}
}

func (w *world) engineMutators(a *actor) (found []mutator) {
	for _, m := range engineMutations {
		if !a.hasEverywhere(w.rightsToWrite(m.kind)...) {
			continue
		}
		if permits := w.writable(a, w.inServedVersion(m.kind)); len(permits) > 0 && w.mayHave(m.kind) {
			found = append(found, mutator{gerunds[permits[0].verb] + " " + withArticle(m.kind.Kind), func(g goal) ([]step, edit) {
				return []step{w.overwrite(permits[0], "spec", m.object(w, g))}, edit{newObject(g.victim.Target), newObject(g.victim.Target)}
			}})
		}
	}
	return found
}

// mayHave is false for an engine's kind whose CRD a snapshot shows to be absent.
func (w *world) mayHave(kind schema.GroupVersionKind) bool {
	return !w.resourceOf(kind).FromEngine || !w.cluster.HoldsAll(definitionKind.GroupKind())
}

func withArticle(noun string) string {
	if noun[0] == 'A' {
		return "an " + noun
	}
	return "a " + noun
}
