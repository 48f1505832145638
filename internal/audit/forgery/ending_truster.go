package forgery

import "slices"

// byEditingTruster needs no label at all: it takes the label out of what goes by it.
// A namespace's own members are meant to edit its objects, so only rights on the whole cluster count.
func (ws *writes) byEditingTruster(f *foothold, label *Label) *proof {
	if !f.actor.hasEverywhere(label.trusterRights...) {
		return nil
	}
	for _, truster := range label.Trusters {
		if !truster.editable || isStatic(truster.Object) {
			continue
		}
		verbs := editVerbs
		if truster.Object.Kind != runtimeClassKind && truster.Object.Kind.Group != gatewayGroup { // without these, nothing is let through
			verbs = slices.Concat(editVerbs, deleteVerbs)
		}
		p, stored := ws.permit(f.actor, truster.Object, "", verbs...), ws.stored(truster.Object)
		if p == nil || p.through.Namespace != "" || stored == nil {
			continue
		}
		e, hasSwitch := neutralised(stored)
		if slices.Contains(deleteVerbs, p.verb) {
			e = edit{}
		} else if !hasSwitch {
			e = changed(stored, func(fields map[string]any) { truster.Path.Remove(fields) })
		}
		candidate := &proof{
			goal: goal{label: label, victim: &victim{Target: truster.Object}}, editsTruster: true,
			means: gerunds[p.verb] + " " + ws.resourceOf(truster.Object.Kind).Resource,
			last:  ws.stepOf(p, ws.someNode, e, string(p.verb)+" "+truster.Object.String()),
		}
		if ws.attempt(f, candidate) {
			return candidate
		}
	}
	return nil
}
