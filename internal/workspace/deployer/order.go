package deployer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// BrokenDependency is the rule of a wait that never ends.
var BrokenDependency = &finding.Rule{
	Name:     "broken-dependency",
	Severity: finding.Error,
	Summary:  "A deployment waits for one that does not exist, or for itself, and so is never applied.",
	Help: "It fires for a dependsOn that names nothing in the cluster, and for several that form a circle. " +
		"It is a warning where the missing one may be deployed from another repository.",
	Example: "spec:\n  dependsOn:\n    - name: databse\n",
	Remedy:  "Correct the name, or take one dependency out of the circle.",
}

// ReferenceLoop is the rule of objects that deploy each other.
var ReferenceLoop = &finding.Rule{
	Name:     "reference-loop",
	Severity: finding.Warning,
	Summary:  "An object deploys one that leads to it, so that two deployments own the same object.",
	Help:     "An object that deploys itself, as a bootstrapped root does, is no loop. Each object of a loop is followed once.",
	Remedy:   "Point the inner object's path at a folder that does not hold the outer one.",
}

// noteLoop is called when a step deploys an object that is followed already.
func (s *step) noteLoop(earlier *step, item *input.Item) {
	if s == nil || s == earlier {
		return
	}
	names := []string{earlier.String()}
	for link := s; link != nil; link = link.parent {
		names = append(names, link.String())
		if link == earlier {
			slices.Reverse(names)
			s.report(ReferenceLoop.At(item.Locate(nil), "a loop of references: "+strings.Join(names, " deploys ")))
			return
		}
	}
}

func (s *step) report(found finding.Finding) {
	found.Subject = s.subject()
	s.findings = append(s.findings, found)
}

// order puts each step after its parent and its dependencies. The controllers
// try again until they succeed, so among the rest, what others may need goes first.
func (w *walk) order() []*step {
	steps := slices.Clone(w.current.steps)
	ranks := map[*step]int{}
	for _, s := range steps {
		ranks[s] = s.rank()
	}
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Compare(ranks[a], ranks[b]) })

	o := ordering{walk: w, done: map[*step]bool{}}
	for _, s := range steps {
		o.visit(s)
	}
	return o.ordered
}

// foundations are the kinds that other deployments' objects need, the most basic first. Policies count for all, wherever they come.
var foundations = [][]string{
	{"CustomResourceDefinition", "Namespace"},
	{"ResourceQuota", "LimitRange", "PriorityClass", "RuntimeClass", "StorageClass", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "ServiceAccount"},
}

func (s *step) rank() int {
	rank := len(foundations)
	for _, object := range s.target.Objects {
		if object.Object == nil {
			continue
		}
		if at := slices.IndexFunc(foundations[:rank], func(kinds []string) bool { return slices.Contains(kinds, object.Object.GetKind()) }); at >= 0 {
			rank = at
		}
	}
	if s.target.Client.User != "" {
		rank += len(foundations) + 1 // Another deployment gives that user its rights.
	}
	return rank
}

type ordering struct {
	*walk
	ordered []*step
	done    map[*step]bool
	// open holds the steps that are being visited, outermost first.
	open []*step
}

func (o *ordering) visit(s *step) {
	if o.done[s] {
		return
	}
	o.open = append(o.open, s)
	if s.parent != nil && !slices.Contains(o.open, s.parent) {
		o.visit(s.parent)
	}
	for _, dependency := range s.target.After {
		first := o.current.at[address{s.cluster, dependency.Ref}]
		switch at := slices.Index(o.open, first); {
		case first == nil:
			o.reportMissing(s, dependency)
		case at < 0:
			o.visit(first)
		case isCircle(o.open[at:]):
			var names []string
			for _, link := range o.open[at:] {
				names = append(names, link.Namespace+"/"+link.Name)
			}
			circle := strings.Join(append(names, names[0]), " waits for ")
			s.report(BrokenDependency.At(dependency.Place(), "the dependencies form a circle: "+circle))
		}
	}
	o.open = o.open[:len(o.open)-1]
	o.done[s], o.ordered = true, append(o.ordered, s)
}

// isCircle reports whether each step waits for the next. One that merely was deployed by the next may exist already.
func isCircle(steps []*step) bool {
	for i, s := range steps[:len(steps)-1] {
		if !slices.ContainsFunc(s.target.After, func(d Dependency) bool { return d.Ref == steps[i+1].Ref }) {
			return false
		}
	}
	return true
}

func (w *walk) reportMissing(s *step, dependency Dependency) {
	if w.root.Parent != nil || w.find(s.cluster, dependency.Ref) != nil || sight.HasPlaceholder(dependency.String()) {
		return
	}
	closed := slices.ContainsFunc(w.current.steps, func(s *step) bool { return s.parent == nil && w.current.deployed[""].find(s.Ref) != nil })
	if len(w.Repository().candidates(dependency.Ref)) > 0 && (!closed || slices.ContainsFunc(w.current.steps, (*step).failed)) {
		return // It is in a file that we could not connect to this cluster.
	}
	found := BrokenDependency.At(dependency.Place(), fmt.Sprintf("dependency '%s/%s' not found", dependency.Namespace, dependency.Name))
	found.Reason = dependency.String()
	found.Hint = "nothing in this cluster deploys a " + dependency.Kind.Kind + " of that name"
	neighbours := map[string]bool{}
	for _, other := range w.current.steps {
		if other.Kind == dependency.Kind && other.Namespace == dependency.Namespace {
			neighbours[other.Name] = true
		}
	}
	switch meant := suggest.Closest(dependency.Name, slices.Sorted(maps.Keys(neighbours))); {
	case meant != "" && meant != s.Name:
		found.Hint = suggest.Hint(meant)
	case len(neighbours) == 0 && !closed:
		found.Severity, found.Hint = finding.Warning, found.Hint+"; if another repository does, give it with --cluster-state"
	}
	s.report(found)
}

// failed reports whether a step has files here that gave no objects.
func (s *step) failed() bool {
	return len(s.target.Uses) > 0 && !s.target.IsWhole()
}
