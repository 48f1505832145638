package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// identity is what makes two manifests the same object.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func (e *entry) identity() identity {
	id := identity{e.groupKind(), e.Target.Namespace, e.Target.Name}
	if id.name == "" {
		id.name = e.object().GetGenerateName()
	}
	return id
}

// markRepeats makes a dry run of each object that a later file holds again, so that both are judged as they stand.
func markRepeats(phase []*entry) {
	copiesOf := map[identity][]*entry{}
	for _, e := range phase {
		if e.namesakes != 1 {
			copiesOf[e.identity()] = append(copiesOf[e.identity()], e)
		}
	}
	for _, copies := range copiesOf {
		for _, e := range copies {
			e.DryRun = e.Manifest.Document.File != copies[len(copies)-1].Manifest.Document.File
		}
		untrackRepeats(copies)
	}
}

// lanes splits a phase into lists that can be applied in parallel: no object's verdict depends on one in another list.
// The lists come in two rounds. The first holds the dry runs of new CRDs, which are slow and depend on no other CRD.
func (p *pass) lanes(phase []*entry, reads server.Reads) [2][][]*entry {
	// Anyone but an administrator may gain or lose rights with each object, and a policy may read any that it covers.
	serial := !p.sender.isAdministrator() ||
		slices.ContainsFunc(phase, func(e *entry) bool { return reads.Covers(e.groupKind()) || p.engineRole(e).Configures() })
	var (
		trials []*entry
		lanes  [][]*entry
	)
	laneOf := map[identity]int{}
	for _, e := range phase {
		kind, shared := e.groupKind(), e.identity()
		switch {
		case serial || p.drawsOnRanges(e):
			shared = identity{}
		case kind == cluster.DefinitionKind && e.DryRun && e.untracked && !p.cluster.Has(e.Target):
			trials = append(trials, e)
			continue
		case kind == cluster.DefinitionKind: // Names must be unique within a group.
			shared = identity{kind: kind, name: input.DefinedKind(e.object()).Group}
		case kind.Kind == "ClusterRole" || kind.Kind == "PriorityClass": // Roles aggregate, and there is one default class.
			shared = identity{kind: kind}
		case kind.Kind == "ResourceQuota" || kind.Kind == "LimitRange" || p.cluster.HasQuota(e.Target.Namespace):
			shared = identity{namespace: e.Target.Namespace}
		case e.namesakes == 1:
			lanes = append(lanes, []*entry{e})
			continue
		}
		if _, ok := laneOf[shared]; !ok {
			laneOf[shared] = len(lanes)
			lanes = append(lanes, nil)
		}
		lanes[laneOf[shared]] = append(lanes[laneOf[shared]], e)
	}
	return [2][][]*entry{p.shareAnswers(trials), lanes}
}

// drawsOnRanges reports whether an entry is a Service that takes a node port or a fixed address, or may give one up.
func (p *pass) drawsOnRanges(e *entry) bool {
	if e.groupKind() != serviceKind {
		return false
	}
	service := e.object()
	_, listsAddresses, _ := unstructured.NestedFieldNoCopy(service.Object, "spec", "clusterIPs")
	address, kind := text(service, "spec", "clusterIP"), text(service, "spec", "type")
	return kind == "NodePort" || kind == "LoadBalancer" || listsAddresses || address != "" && address != "None" || p.cluster.Has(p.targetOf(e))
}
