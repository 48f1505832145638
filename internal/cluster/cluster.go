// Package cluster builds a cluster from the objects of files.
package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Cluster is a server, and the SelectorGrants that it authorizes by.
type Cluster struct {
	*server.Server
	Grants grant.Grants
}

// New returns a cluster in which the items exist already.
func New(options server.Options, items []*input.Item) (*Cluster, error) {
	cluster, refusals, err := Load(options, items)
	if err == nil && len(refusals) > 0 {
		position := refusals[0].Item.Locate(nil)
		return nil, fmt.Errorf("%s:%d: cannot be loaded as cluster state: %w", position.File, position.Line, refusals[0].Err)
	}
	return cluster, err
}

// Refusal is an item that no cluster could hold.
type Refusal struct {
	Item *input.Item
	Err  error
}

// Load is New for a caller that goes on without the items that cannot be stored.
func Load(options server.Options, items []*input.Item) (*Cluster, []Refusal, error) {
	snapshot, err := FindSnapshot(items)
	if err != nil {
		return nil, nil, err
	}
	if snapshot != nil {
		options.CompleteKinds, options.CompleteParams = snapshot.completeKinds(), snapshot.Params
	}
	var refusals []Refusal
	options.ServiceRanges, refusals = serviceRanges(items)
	var grants grant.Grants
	for _, item := range items {
		if item.IsGrant() {
			parsed, err := grant.Parse(item)
			if err != nil {
				return nil, nil, err
			}
			grants = append(grants, parsed)
		}
	}
	if len(grants) > 0 {
		options.LastAuthorizer = grants
	}
	cluster, err := server.New(options)
	if err != nil {
		return nil, nil, err
	}
	items = slices.DeleteFunc(slices.Clone(items), (*input.Item).DescribesCluster)
	objects := make([]server.Object, len(items))
	for i, item := range items {
		objects[i] = item.Object
	}
	for _, item := range items {
		// It would wait for ever for a CRD, and the label controllers would never see it.
		if meant := controller.Meant(item.Object.GroupVersionKind()); meant != "" {
			refusals = append(refusals, Refusal{item, fmt.Errorf("there is no kind %s; did you mean %s?", item.Object.GetKind(), meant)})
		}
	}
	if joined, ok := cluster.Load(objects...).(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			failed, _ := errors.AsType[*server.LoadError](err)
			refusals = append(refusals, Refusal{items[failed.Index], err})
		}
	}
	return &Cluster{cluster, grants}, refusals, nil
}

// Policies finds where admission policies are written.
type Policies map[[2]string]*input.Item

// FindPolicies indexes the policies among items. Of two with one name, the later wins, as in the cluster.
func FindPolicies(items ...*input.Item) Policies {
	policies := Policies{}
	for _, item := range items {
		if item != nil && item.Object != nil && strings.HasSuffix(item.Object.GetKind(), "AdmissionPolicy") {
			policies[[2]string{item.Object.GetKind(), item.Object.GetName()}] = item
		}
	}
	return policies
}

// Locate returns the position of a policy's field; the zero Position for a policy that was not read from a file.
func (p Policies) Locate(policy *trace.Policy, field objpath.Path) finding.Place {
	if item := p[[2]string{policy.Kind, policy.Name}]; item != nil {
		return item.Locate(field)
	}
	return finding.Place{}
}

// Place fills in the file and line of each step that is about a policy.
func (p Policies) Place(steps []trace.Step) {
	for i, step := range steps {
		if step.Policy != nil {
			position := p.Locate(step.Policy, step.Field)
			steps[i].File, steps[i].Line = position.File, position.Line
		}
	}
}
