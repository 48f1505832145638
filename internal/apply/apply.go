// Package apply sends deployments to a cluster as their clients would: in
// dependency order, by the client's kind of request, and with stand-ins for what
// the objects need and nobody has given us.
package apply

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/outcome"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/builtin"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// Options describes the command line's client, and what to record.
type Options struct {
	// Kubectl is the client of the deployments that name none.
	Kubectl     deployment.Client
	User        server.Identity
	Subresource string

	Controllers []controller.Controller
	// Trace is trace.Explanation to give each result its Explanation.
	Trace trace.Level
	// KeepStored keeps the server's answer with each allowed object.
	KeepStored bool
	// NoShortcuts sends every request the whole way. Tests hold the shortcuts to it.
	NoShortcuts bool

	// Observe, if set, sees each answer. It is called from several goroutines, for one object from one.
	Observe func(Exchange)
	// Judged, if set, is told of each object of the change that is done. It is called from several goroutines.
	Judged func()
}

// Exchange is one answer of the server.
type Exchange struct {
	Cluster  *server.Server
	Sight    *sight.Sight
	Client   deployment.Client
	Object   *outcome.Object
	Response *server.Response
	// Derived is set if the request was not for the object, but for one that a controller made of it.
	Derived bool
}

// Batch is a deployment, with those of its objects that could be read.
type Batch struct {
	*deployment.Deployment
	Objects []*outcome.Object
}

// ObjectsOf returns those of some batches.
func ObjectsOf(batches []Batch) []*outcome.Object {
	var objects []*outcome.Object
	for _, batch := range batches {
		objects = append(objects, batch.Objects...)
	}
	return objects
}

// Session applies a base revision and then a change to one cluster.
type Session struct {
	options  Options
	cluster  *cluster.Cluster
	loan     *cluster.Loan
	sight    *sight.Sight
	standIns *standIns
	base     history
	// defined holds the kinds whose CRDs the batches so far have brought.
	defined sets.Set[schema.GroupKind]
}

// NewSession starts one. The loan supplies the CRDs that no batch brings, and seen is what is unseen of the cluster so far.
func NewSession(target *cluster.Cluster, loan *cluster.Loan, seen sight.Sight, options Options) *Session {
	seen = *seen.Clone()
	seen.HoldsAll = target.HoldsAll
	if !target.KnowsServiceRanges() {
		seen.Assume(serviceRanges, assumedRange, fmt.Sprintf("the cluster's service range, which we take to be %s", builtin.ServiceRange))
	}
	return &Session{options: options, cluster: target, loan: loan, sight: &seen, standIns: newStandIns(target.Server, &seen), defined: sets.New[schema.GroupKind]()}
}

// ApplyBase puts the earlier manifests in place. They are sent by their own clients, but as an administrator.
func (s *Session) ApplyBase(batches []Batch) {
	passes := s.newPasses(batches)
	for _, p := range passes {
		p.quieten()
		p.sender.client.ForceConflicts = true
	}
	s.run(passes)
	s.base = newHistory(passes)
}

// ApplyChange gives each object of the batches its result. It returns what the base had and they lack.
func (s *Session) ApplyChange(batches []Batch) []Removal {
	passes := s.newPasses(batches)
	defer s.lendRights(passes)()
	s.refuseShared(passes)
	s.planBlockages(passes)
	removals := s.planPruning(passes)
	s.planShortcuts(passes)
	s.run(passes)
	return removals
}

func (s *Session) newPasses(batches []Batch) []*pass {
	passes := make([]*pass, len(batches))
	for i, batch := range batches {
		passes[i] = &pass{session: s, cluster: s.cluster.Server, from: batch.Deployment, sender: s.senderFor(batch.Client)}
		for _, o := range batch.Objects {
			passes[i].entries = append(passes[i].entries, &entry{Object: o})
		}
	}
	return passes
}

func (s *Session) run(passes []*pass) {
	s.standIns.expect(passes)
	entries := entriesOf(passes)
	inCluster := definitionsOf(entries)
	s.addComposed(entries, inCluster)
	s.lendGuards(passes, inCluster)
	for _, p := range passes {
		s.supplyDefinitions(p, inCluster)
		p.run()
		p.reportBlockages()
		p.weighRivals(inCluster)
	}
}
