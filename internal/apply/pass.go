package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// entry is an object, with what only its sending needs.
type entry struct {
	*outcome.Object
	// force is set when the stored object was exported without its managedFields.
	force bool
	// namesakes counts the entries of the change that name the object, itself among them. It is 0 where no shortcut may be taken.
	namesakes int
	// untracked is set when nothing can observe who owns the object's fields, not even another apply.
	untracked bool
	// answer, if set, stands for the request, which equal entries share.
	answer func() *server.Response
}

func (e *entry) object() server.Object {
	return e.Manifest.Object
}

func (e *entry) groupKind() schema.GroupKind {
	return e.Target.Kind.GroupKind()
}

// pass is the sending of one deployment.
type pass struct {
	session *Session
	cluster *server.Server
	from    *deployment.Deployment
	entries []*entry
	sender  sender
	// isBase is set for the earlier manifests, whose results only show which problems are new.
	isBase bool
	// shortcuts is set if the server may skip field tracking for what is not applied again.
	shortcuts bool
	// prunable holds what the client deletes in this pass.
	prunable []*Removal
	// blockages holds the entries whose dry run may keep back what they need.
	blockages []blockage
	// removals holds those of all the passes, and last is the last entry of them all.
	removals []Removal
	last     *entry

	watchers []controller.Watcher
	// unserved remembers why kinds are not served. It holds for one phase, within which that cannot change.
	unserved map[schema.GroupVersionKind]server.Unserved
}

func entriesOf(passes []*pass) (entries []*entry) {
	for _, p := range passes {
		entries = append(entries, p.entries...)
	}
	return entries
}

// quieten makes it a pass that only puts objects in place, as an administrator.
func (p *pass) quieten() {
	p.isBase, p.sender.user, p.sender.subresource, p.sender.trace = true, server.Identity{}, "", trace.Verdict
}

func (p *pass) run() {
	p.session.standIns.begin(p)
	for _, wave := range waves(p.entries) {
		if slices.ContainsFunc(wave, func(e *entry) bool { return e.Manifest.IsOrdinary() }) {
			p.prune()
		}
		p.runWave(wave)
		p.deleteHooksAfter(wave[0].Manifest.Wave)
	}
	p.prune()
}

func (p *pass) runWave(wave []*entry) {
	p.watch(wave)
	reads := p.engineReads(wave)
	for at, entries := range p.phases(wave, reads) {
		if phase(at) == phaseWorkloads {
			p.notify(func(w controller.Watcher) func() { return w.BeforeWorkloads })
		}
		p.runPhase(phase(at), entries, reads)
	}
	p.notify(func(w controller.Watcher) func() { return w.Done })
}

func (p *pass) runPhase(at phase, entries []*entry, reads server.Reads) {
	p.unserved = map[schema.GroupVersionKind]server.Unserved{}
	for _, e := range entries {
		p.address(e)
	}
	markRepeats(entries)
	p.session.standIns.provide(entries)
	if at == phaseAccountsAndRoles && p.mayHoldAggregation(entries) {
		defer p.cluster.HoldAggregation()()
	}
	for _, lanes := range p.lanes(p.judgeAgainstOwnBase(entries), reads) {
		parallel.Each(len(lanes), func(i int) {
			for _, e := range lanes[i] {
				p.judge(e)
			}
		})
	}
}

// watch shows the controllers how things stand before a wave.
func (p *pass) watch(wave []*entry) {
	change := &controller.Change{
		Cluster: p.cluster, Options: p.session.cluster.Options, Namespace: p.sender.client.Namespace,
		IsBase: p.isBase, Trace: p.sender.trace, Shortcuts: p.shortcuts,
		IsAssumed: p.session.standIns.isAssumed, Doubt: p.doubtAbout,
		Observe: func(o *outcome.Object, response *server.Response) { p.observe(o, response, true) },
	}
	for _, e := range wave {
		if change.Objects = append(change.Objects, e.Object); e == p.last {
			change.Last = e.Object
		}
	}
	for _, removal := range p.removals {
		if removal.Pruned && removal.Refusal == "" && removal.Object.IsStored() {
			change.Pruned = append(change.Pruned, removal.Object)
		}
	}
	p.watchers = nil
	for _, c := range p.session.options.Controllers {
		p.watchers = append(p.watchers, c.Watch(change))
	}
}

func (p *pass) notify(event func(controller.Watcher) func()) {
	for _, watcher := range p.watchers {
		if call := event(watcher); call != nil {
			call()
		}
	}
}

func (p *pass) observe(o *outcome.Object, response *server.Response, derived bool) {
	o.Result.NoteTrace(&response.Trace)
	p.noteAudited(o, response, derived)
	if observe := p.session.options.Observe; observe != nil {
		observe(Exchange{Cluster: p.cluster, Sight: p.session.sight, Client: p.sender.client, Object: o, Response: response, Derived: derived})
	}
}

func (p *pass) deleteHooksAfter(wave int) {
	for _, e := range p.entries {
		if after := e.Manifest.DeletedAfter; after != 0 && after <= wave && e.IsStored() && e.Target.Name != "" && !p.isSentAgain(e, wave) {
			p.cluster.Drop(e.Target)
		}
	}
}

// isSentAgain reports whether a lasting object has taken a hook's name by the end of a wave.
func (p *pass) isSentAgain(hook *entry, wave int) bool {
	return slices.ContainsFunc(p.entries, func(e *entry) bool {
		return e != hook && e.Target == hook.Target && e.Manifest.Wave <= wave && e.Manifest.Wave > hook.Manifest.Wave
	})
}
