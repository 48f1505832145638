package forgery

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	psa "k8s.io/pod-security-admission/api"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// This file makes again, under a fix, the writes that brought the cluster's own objects about.

// Writer is the sort of client that a fix may lock out.
type Writer int

const (
	// Kubelet registers a Node.
	Kubelet Writer = iota
	// Deployer is a GitOps controller, known by its user name.
	Deployer
	// Manager is any other, known only by its name in managedFields.
	Manager
)

// Lockout is what a fix refuses to one writer on whom the cluster relies.
type Lockout struct {
	Writer Writer
	Name   string
	// Certain is set if the state shows that this very identity makes the write.
	Certain bool
	// Labels holds the keys that it could no longer set, sorted. It is empty if whole objects are refused.
	Labels []string
	// Object is the first that it could not write again; zero if the state has none.
	Object server.Target
}

const kubeletManager = "kubelet"

// expectedManagers are people at kubectl, whom the fix is meant to stop, and the labels' owners, whom it lets through.
var expectedManagers = []string{"kubectl", "kube-apiserver", "nfd-master", "nfd-worker", labelsync.Manager, labelsync.HistoricalManager}

// managersOf returns who owns a label, or for "" any field.
func managersOf(object server.Object, key string) (managers []string) {
	for _, entry := range object.GetManagedFields() {
		if key == "" || labelsync.OwnsLabel(entry, key) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// registeredKeys returns the labels that only place workloads, and that the state shows a kubelet setting.
// To refuse those would stop a pool from growing, which is worse than a workload on the wrong Node.
func (s *Search) registeredKeys() (keys []string) {
	for _, label := range s.reserved {
		if label.Kind == controller.NodeKind && label.Stake == Placement && slices.ContainsFunc(s.cluster.Given, func(object server.Object) bool {
			return object.GroupVersionKind() == controller.NodeKind && slices.Contains(managersOf(object, label.Key), kubeletManager)
		}) {
			keys = append(keys, label.Key)
		}
	}
	return keys
}

// replay collects the lockouts of one fix, which is in force.
type replay struct {
	*Search
	// senders holds, by a deployer's kind, the accounts as which it may write.
	senders map[schema.GroupVersionKind][]*actor
	// inSight holds the deployers of which the state has an account or an object.
	inSight  []deployer
	lockouts []*Lockout
}

// findLockouts returns the certain ones first. Every identity has every right by now, so that only admission can object.
func (s *Search) findLockouts() []*Lockout {
	r := &replay{Search: s, senders: map[schema.GroupVersionKind][]*actor{}}
	for _, d := range deployers {
		r.senders[d.kind] = slices.Concat(s.ownAccounts(d), s.borrowedAccounts(d))
		if len(r.senders[d.kind]) > 0 || len(s.given[d.kind.GroupKind()]) > 0 {
			r.inSight = append(r.inSight, d)
		}
	}
	for _, label := range s.reserved {
		r.label(label)
	}
	r.wholeObjects()
	slices.SortStableFunc(r.lockouts, func(a, b *Lockout) int { return cmp.Compare(a.Writer, b.Writer) })
	return preferring(r.lockouts, func(l *Lockout) bool { return l.Certain })
}

// label tries it alone, with each value that the state has, so that a refusal names it.
func (r *replay) label(label *Label) {
	hasManager := false
	for _, object := range r.cluster.Given {
		if object.GroupVersionKind() != label.Kind {
			continue
		}
		fresh, managers := newObject(server.TargetOf(object)), managersOf(object, label.Key)
		switch value, has := object.GetLabels()[label.Key]; {
		case has:
			fresh, hasManager = labelled(server.TargetOf(object), label.Key, value), hasManager || len(managers) > 0
		case label.Key == psa.EnforceLevelLabel: // the fix may demand it
			managers = managersOf(object, "")
		default:
			continue
		}
		for _, writer := range r.writersOf(object, managers) {
			r.try(writer, fresh, label.Key)
		}
	}
	if label.Kind == controller.NodeKind && label.Owner == "" && !hasManager {
		r.try(Lockout{Writer: Kubelet}, labelled(server.Target{Kind: label.Kind, Name: "joining"}, label.Key, label.values[0]), label.Key)
	}
}

// labelled returns a new object with one label, and with what the fix demands of every Namespace.
func labelled(target server.Target, key, value string) server.Object {
	labels := map[string]string{}
	if target.Kind == controller.NamespaceKind {
		labels[psa.EnforceLevelLabel] = string(psa.LevelRestricted)
	}
	labels[key] = value
	object := newObject(target)
	object.SetLabels(labels)
	return object
}

// wholeObjects tries what deployers send of the kinds from which controllers derive labels.
func (r *replay) wholeObjects() {
	kinds := []schema.GroupVersionKind{controller.RuleKind, controller.OperatorRuleKind, controller.FeatureKind}
	if len(r.constraintGuards()) > 0 {
		kinds = append(kinds, controller.ConstraintKind, roleKind, clusterRoleKind, roleBindingKind, clusterBindingKind)
	}
	for _, object := range r.cluster.Given {
		if !slices.Contains(kinds, object.GroupVersionKind()) {
			continue
		}
		for _, writer := range r.writersOf(object, managersOf(object, "")) {
			r.try(writer, withoutHistory(object, "managedFields"), "")
		}
	}
}

// writersOf returns who is behind some field managers. An object that has none at all may come from any deployer in sight.
func (r *replay) writersOf(object server.Object, managers []string) (writers []Lockout) {
	target := r.cluster.Canonical(server.TargetOf(object))
	if len(object.GetManagedFields()) == 0 && target.Kind != controller.NodeKind {
		for _, d := range r.inSight {
			writers = append(writers, r.accountsOf(d, target, false)...)
		}
	}
	for _, manager := range managers {
		i := slices.IndexFunc(deployers, func(d deployer) bool { return slices.Contains(d.managers, manager) })
		switch {
		case i >= 0:
			writers = append(writers, r.accountsOf(deployers[i], target, true)...)
		case manager == kubeletManager && target.Kind == controller.NodeKind:
			writers = append(writers, Lockout{Writer: Kubelet, Certain: true, Object: target})
		case !slices.ContainsFunc(expectedManagers, func(name string) bool { return strings.HasPrefix(manager, name) }):
			writers = append(writers, Lockout{Writer: Manager, Name: manager, Object: target})
		}
	}
	return writers
}

// accountsOf returns those of a deployer that RBAC lets write an object. With none in sight, it takes the usual one.
func (r *replay) accountsOf(d deployer, target server.Target, shown bool) (writers []Lockout) {
	for _, a := range r.senders[d.kind] {
		if r.permit(a, target, "", server.Create, server.Patch) != nil {
			writers = append(writers, Lockout{Writer: Deployer, Name: a.name(), Object: target})
		}
	}
	switch len(writers) {
	case 0:
		return []Lockout{{Writer: Deployer, Name: holderOf(d.usual).name, Object: target}}
	case 1:
		writers[0].Certain = shown
	}
	return writers
}

// try creates an object as a writer, and notes a refusal by the fix.
func (r *replay) try(writer Lockout, object server.Object, key string) {
	i := slices.IndexFunc(r.lockouts, func(l *Lockout) bool {
		return l.Writer == writer.Writer && l.Name == writer.Name && l.Certain == writer.Certain && (len(l.Labels) == 0) == (key == "")
	})
	if i >= 0 && (key == "" || slices.Contains(r.lockouts[i].Labels, key)) {
		return
	}
	who := map[Writer]server.Identity{
		Kubelet: {Name: kubeletPrefix + object.GetName(), Groups: []string{user.NodesGroup}}, Deployer: {Name: writer.Name}, Manager: {Name: stranger},
	}[writer.Writer]
	if refusalByFix(r.send(creation(who, object), true)) == nil {
		return
	}
	if i < 0 {
		i, r.lockouts = len(r.lockouts), append(r.lockouts, &writer)
	}
	if key != "" {
		r.lockouts[i].Labels = append(r.lockouts[i].Labels, key)
	}
}
