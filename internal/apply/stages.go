package apply

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file finds the objects that wait for ever, because a client tries a whole stage before it sends any of it.

// need is a kind that must be served, or else an object that must exist.
type need struct {
	kind   schema.GroupKind
	object server.Target
}

// blockage is an entry whose need nothing meets before the keeper is applied, which waits for the entry's dry run.
type blockage struct {
	need
	blocked, keeper *entry
}

// supply says who meets which needs.
type supply struct {
	// met holds the needs that the state or the base meets, or shows to be met.
	met map[need]bool
	by  map[need][]*entry
	// holders holds the entries of each object that may ask for a deployment.
	holders map[finding.Subject][]*entry
}

// kindsMadeBy returns those that are served once an object is stored, and its operator has read it.
func kindsMadeBy(object server.Object) []schema.GroupKind {
	switch object.GroupVersionKind().GroupKind() {
	case cluster.DefinitionKind:
		return []schema.GroupKind{input.DefinedKind(object)}
	case schema.GroupKind{Group: "templates.gatekeeper.sh", Kind: "ConstraintTemplate"}:
		return []schema.GroupKind{{Group: "constraints.gatekeeper.sh", Kind: text(object, "spec", "crd", "spec", "names", "kind")}}
	case cluster.CompositeKind:
		group := text(object, "spec", "group")
		return []schema.GroupKind{{Group: group, Kind: text(object, "spec", "names", "kind")}, {Group: group, Kind: text(object, "spec", "claimNames", "kind")}}
	}
	return nil
}

func (s *Session) supplyOf(passes []*pass) supply {
	all := supply{met: map[need]bool{}, by: map[need][]*entry{}, holders: map[finding.Subject][]*entry{}}
	exists := func(object server.Object) {
		for _, kind := range append(kindsMadeBy(object), object.GroupVersionKind().GroupKind()) {
			all.met[need{kind: kind}] = true
		}
	}
	for _, item := range s.cluster.Items {
		exists(item.Object)
	}
	for _, e := range entriesOf(s.base.passes) {
		exists(e.object())
		all.met[need{object: e.Target}] = true
	}
	for _, p := range passes {
		for _, e := range p.entries {
			for _, kind := range kindsMadeBy(e.object()) {
				all.by[need{kind: kind}] = append(all.by[need{kind: kind}], e)
			}
			if canBeReferredTo(e.groupKind()) {
				object := need{object: p.targetOf(e)}
				all.by[object] = append(all.by[object], e)
			} else if !server.IsBuiltinGroup(e.Target.Kind.Group) {
				subject := p.targetOf(e).Subject()
				all.holders[subject] = append(all.holders[subject], e)
			}
		}
	}
	return all
}

// keeperOf returns the entry of a pass without which another is never sent: that one itself, or what leads to its deployment.
func (all supply) keeperOf(supplier *entry, p *pass) *entry {
	for seen := map[*entry]bool{}; supplier.From != p.from; {
		holders := all.holders[supplier.From.Declarer]
		if len(holders) != 1 || seen[supplier] {
			return nil
		}
		seen[supplier], supplier = true, holders[0]
	}
	return supplier
}

// keeperFor returns an entry that keeps a need from being met, if every way to meet it waits for the entry that has the need.
func (all supply) keeperFor(wanted need, p *pass, e *entry) (keeper *entry) {
	if all.met[wanted] {
		return nil
	}
	for _, supplier := range all.by[wanted] {
		if keeper = all.keeperOf(supplier, p); keeper == nil || !p.waitsFor(keeper, e, wanted) || !p.isNew(keeper) {
			return nil
		}
	}
	return keeper
}

// waitsFor reports whether a keeper is sent only once an entry's need is met.
func (p *pass) waitsFor(keeper, e *entry, wanted need) bool {
	if p.isTriedFirst(e, wanted) {
		return keeper.Manifest.Stage >= e.Manifest.Stage
	}
	return keeper.Manifest.Wave > e.Manifest.Wave
}

// isTriedFirst reports whether a need shows in the dry run. Any other stops only the later waves.
func (p *pass) isTriedFirst(e *entry, wanted need) bool {
	if wanted.object.Name == "" {
		return !e.Manifest.SkipsDryRun
	}
	return !p.from.Client.DryRunsLocally
}

// isNew reports whether neither the base nor the state has an entry's object. It holds only before the change is sent.
func (p *pass) isNew(e *entry) bool {
	target := p.targetOf(e)
	return !p.cluster.Has(target) && len(p.session.base.versions[identity{e.groupKind(), target.Namespace, target.Name}]) == 0
}

// planBlockages gives each pass the first entry that each need may block.
func (s *Session) planBlockages(passes []*pass) {
	isStaged := func(p *pass) bool { return len(p.entries) > 0 && p.entries[0].Manifest.Stage > 0 }
	if !slices.ContainsFunc(passes, isStaged) {
		return
	}
	all := s.supplyOf(passes)
	for _, p := range passes {
		if !isStaged(p) {
			continue
		}
		found := map[need]bool{}
		for _, e := range p.entries {
			for _, wanted := range p.needsOf(e) {
				if keeper := all.keeperFor(wanted, p, e); keeper != nil && !found[wanted] && p.isNew(e) {
					found[wanted], p.blockages = true, append(p.blockages, blockage{wanted, e, keeper})
				}
			}
		}
	}
}

// needsOf leaves out the kinds and the namespace of the deployer itself, without which it would not run.
func (p *pass) needsOf(e *entry) (needs []need) {
	if kind := e.groupKind(); !server.IsBuiltinGroup(kind.Group) && !isDeployers(kind) {
		needs = append(needs, need{kind: kind})
	}
	for _, ref := range referencesOf(e.Object) {
		// Only a Pod's own admission reads what its spec names.
		isRead := ref.Kind.Kind == namespaceKind.Kind || !p.from.Client.DryRunsLocally && (e.Target.Kind.Kind == "Pod" || isRole(ref.Kind.GroupKind()))
		if isRead && ref.Target != server.NamespaceTarget(p.from.Declarer.Namespace) && !p.cluster.Has(ref.Target) && !p.session.standIns.isAssumed(ref.Target) {
			needs = append(needs, need{object: ref.Target})
		}
	}
	return needs
}

func isDeployers(kind schema.GroupKind) bool {
	return strings.HasSuffix(kind.Group, ".toolkit.fluxcd.io") || kind.Group == "argoproj.io" && strings.HasPrefix(kind.Kind, "App")
}

// reportBlockages is called once the pass has run.
func (p *pass) reportBlockages() {
	for _, b := range p.blockages {
		if b.blocked.Result.Verdict == outcome.Denied {
			continue
		}
		refusal := p.dryRunWithout(b)
		if refusal == "" {
			continue
		}
		severity, when := finding.Warning, "on a new cluster, "
		if p.baseIsKnown() {
			severity, when = finding.Error, ""
		}
		fails := "is refused"
		if p.isTriedFirst(b.blocked, b.need) {
			fails = "fails its dry run"
		}
		message := fmt.Sprintf("%s%s %s (%s), and until it passes its deployer does not apply %s, which it needs",
			when, b.blocked.Result.About(), fails, refusal, b.keeper.Result.About())
		b.blocked.ReportAs(severity, deployment.BlockedStage, objpath.Of("kind"), message)
	}
}

// dryRunWithout returns the server's refusal of a blocked entry while its need is not met, or "".
func (p *pass) dryRunWithout(b blockage) string {
	if b.object.Name == "" {
		return server.NotServed(b.blocked.Target.Kind).Status.Message
	}
	if b.blocked.Result.Verdict != outcome.Allowed {
		return ""
	}
	defer p.cluster.Checkpoint()()
	p.cluster.Drop(b.blocked.Target)
	p.cluster.Drop(b.object)
	if response := p.sender.send(b.blocked, b.blocked.object(), nil, true); !response.Allowed() && unanswered(response) == nil {
		return response.Status.Message
	}
	return ""
}

// baseIsKnown reports whether there is a base, and it shows all that the pass's deployment held before.
func (p *pass) baseIsKnown() bool {
	base := p.session.base.passes
	return len(base) > 0 && !slices.ContainsFunc(base, func(earlier *pass) bool { return earlier.from.Key == p.from.Key && !earlier.from.IsWhole() })
}
