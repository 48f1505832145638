package apply

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

var rivalDefinitions = finding.Doubt{Label: "are refused by only some of the repository's CRDs", Remedy: "skip the CRDs that are not deployed"}

// weighRivals deals with kinds for which the repository holds different CRDs, such as those of old releases.
// We picked one, so a refusal by its schema stands only if all the others refuse too.
func (p *pass) weighRivals(inCluster cluster.Library) {
	own := definitionsOf(p.entries)
	refused := map[schema.GroupKind][]*entry{}
	var kinds []schema.GroupKind
	rivalsOf := func(kind schema.GroupKind) []server.Object {
		inRepository := p.session.loan.InRepository(kind)
		if len(inCluster[kind]) > 0 && !p.from.IsLoose || len(inRepository) < len(own[kind]) {
			return own[kind]
		}
		return inRepository
	}
	for _, e := range p.entries {
		kind := e.groupKind()
		switch rivals := len(rivalsOf(kind)); {
		case rivals < 2:
		case e.Result.Verdict == outcome.Allowed:
			e.Result.Assume(finding.Assume(fmt.Sprintf("%s has one of the %d different CRDs in the repository", kind.Kind, rivals)))
		case isSchemaStage(server.Stage(e.Result.Stage)):
			if refused[kind] == nil {
				kinds = append(kinds, kind)
			}
			refused[kind] = append(refused[kind], e)
		}
	}
	for _, kind := range kinds {
		for _, rival := range rivalsOf(kind) {
			if slices.ContainsFunc(refused[kind], func(e *entry) bool { return !p.surelyRefuses(rival, e) }) {
				refused[kind] = p.tryUnder(rival, refused[kind])
			}
		}
	}
}

func isSchemaStage(stage server.Stage) bool {
	return stage == server.StageDiscovery || stage == server.StageDecoding || stage == server.StageValidation
}

// tryUnder makes unknown the entries that a CRD's schema accepts, and returns the others.
func (p *pass) tryUnder(definition server.Object, refused []*entry) []*entry {
	defer p.cluster.Checkpoint()()
	p.cluster.Drop(server.TargetOf(definition))
	if !p.shortcuts || p.cluster.ApplyNew(server.Request{Verb: server.Apply, Target: server.TargetOf(definition)}, definition) == nil {
		cluster.Install(p.cluster, definition)
	}
	return slices.DeleteFunc(refused, func(e *entry) bool {
		trial := &entry{Object: outcome.New(e.Manifest, p.from)}
		trial.Target = p.targetOf(trial)
		if isSchemaStage(p.sender.send(trial, trial.object(), nil, true).Stage()) {
			return false
		}
		choice := sight.Without(rivalDefinitions.About(e.Target.Kind.Kind), "which is deployed: the repository has different CRDs for "+e.Target.Kind.Kind+", and only some refuse it")
		e.Result.SetUnknown(sight.Weigh(&e.Result.Causes[0], sight.Basis{}, sight.Holes{choice}))
		return true
	})
}
