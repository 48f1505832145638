// Package labels answers which labels each Node and Namespace will end up with, and why.
package labels

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Report is the answer. Its JSON form is part of the interface.
type Report struct {
	input.Header `json:",inline"`
	// Objects has the Nodes and then the Namespaces, each by name.
	Objects []Object `json:"objects"`
}

// Object is a Node or a Namespace once the controllers have settled.
type Object struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Labels has them all; the next three have only what the controllers set.
	Labels            map[string]string `json:"labels"`
	Annotations       map[string]string `json:"annotations"`
	Taints            []corev1.Taint    `json:"taints"`
	ExtendedResources map[string]string `json:"extendedResources"`
	Derived           []Derived         `json:"derived"`

	// Set and Removed are the difference from the stored labels, and Mend is the command that makes it.
	Set     map[string]string `json:"set"`
	Removed []string          `json:"removed"`
	Mend    string            `json:"mend,omitempty"`

	// Notes say what a controller drops, or why it leaves the object alone.
	Notes       []string    `json:"notes,omitempty"`
	Assumptions []string    `json:"assumptions,omitempty"`
	Why         *Why        `json:"why,omitempty"`
	Suggestion  *Suggestion `json:"suggestion,omitempty"`
}

// Derived is a label that a controller keeps.
type Derived struct {
	Key        string `json:"key"`
	Value      string `json:"value"`
	Controller string `json:"controller"`
	Because    string `json:"because"`
}

// Why explains one label, present or not.
type Why struct {
	Key     string   `json:"key"`
	Present bool     `json:"present"`
	Reasons []string `json:"reasons"`
}

// Options describes the cluster and the question.
type Options struct {
	Cluster     server.Options
	Controllers controller.Settings
	// Why, if set, is the key of a label to explain on every object.
	Why string
	// Suggest asks for each Namespace's tightest Pod Security level.
	Suggest bool
}

// Predict takes the items as state that exists.
func Predict(items []*input.Item, options Options) (*Report, error) {
	loaded, err := cluster.New(options.Cluster, items)
	if err != nil {
		return nil, err
	}
	p := &predictor{Options: options, cluster: loaded.Server, items: items}
	nodes, err := p.nodes()
	if err != nil {
		return nil, p.locate(err)
	}
	namespaces, err := p.namespaces()
	if err != nil {
		return nil, p.locate(err)
	}
	return &Report{input.Header{APIVersion: input.OwnVersion, Kind: "LabelReport"}, slices.Concat(nodes, namespaces)}, nil
}

type predictor struct {
	Options
	cluster *server.Server
	items   []*input.Item
}

func (p *predictor) locate(err error) error {
	if bad, ok := errors.AsType[*controller.DecodeError](err); ok {
		for _, item := range p.items {
			if server.TargetOf(item.Object) == server.TargetOf(bad.Object) {
				position := item.Locate(nil)
				return fmt.Errorf("%s:%d: %w", position.File, position.Line, bad)
			}
		}
	}
	return err
}

func newObject(kind, name string, stored, predicted map[string]string) Object {
	o := Object{
		Kind: kind, Name: name, Labels: map[string]string{},
		Annotations: map[string]string{}, Taints: []corev1.Taint{}, ExtendedResources: map[string]string{}, Derived: []Derived{},
	}
	maps.Copy(o.Labels, predicted)
	o.Set, o.Removed = controller.Changes(stored, predicted)
	return o
}

// explain answers for a key, given why a controller does not set it.
func (o *Object) explain(key string, whyNot ...string) {
	_, present := o.Labels[key]
	o.Why = &Why{Key: key, Present: present, Reasons: whyNot}
	switch i := slices.IndexFunc(o.Derived, func(d Derived) bool { return d.Key == key }); {
	case i >= 0:
		o.Why.Reasons = []string{o.Derived[i].Because}
	case present:
		o.Why.Reasons = append([]string{"it is stored on the object, and no controller sets it"}, whyNot...)
	case slices.Contains(o.Removed, key):
		o.Why.Reasons = append([]string{"a controller set it once, and removes it now"}, whyNot...)
	case len(whyNot) == 0:
		o.Why.Reasons = []string{"nothing sets it"}
	}
}
