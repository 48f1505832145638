package forgery

import (
	"fmt"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	psa "k8s.io/pod-security-admission/api"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/grant"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// labelSync holds the routes through Pod Security label sync.
type labelSync struct {
	*world
	state labelsync.State
	// loose holds the roles that give an SCC which is looser than restricted.
	loose []labelsync.Ref
	// missingAccounts holds, by namespace, the accounts that are given something and do not exist.
	missingAccounts map[string][]string
	// classes is the same for two Namespaces that the syncer treats alike.
	classes map[string]string
}

var accountKind = corev1.SchemeGroupVersion.WithKind("ServiceAccount")

func (w *world) newLabelSync() *labelSync {
	l := &labelSync{world: w, missingAccounts: map[string][]string{}, classes: map[string]string{}}
	if l.state, _ = controller.ReadSyncState(w.cluster.Server, metav1.NamespaceAll); len(l.state.Constraints) == 0 { // the syncer could not read the rest either
		return l
	}
	l.loose = l.state.LooseRoles()
	note := func(username string) {
		namespace, name, err := serviceaccount.SplitUsername(username)
		if err == nil && !w.cluster.Has(server.Target{Kind: accountKind, Namespace: namespace, Name: name}) {
			l.missingAccounts[namespace] = append(l.missingAccounts[namespace], name)
		}
	}
	for _, scc := range l.state.Constraints {
		for _, name := range scc.Users {
			note(name)
		}
	}
	for _, b := range w.bindings {
		if role := server.RoleTarget(b.Binding); slices.Contains(l.loose, labelsync.Ref{Kind: role.Kind.Kind, Namespace: role.Namespace, Name: role.Name}) {
			for _, subject := range b.Subjects {
				note(grant.NameOf(subject))
			}
		}
	}
	syncer := labelsync.New(w.cluster.Controllers.PodSecuritySync, l.state)
	for _, namespace := range server.All[*corev1.Namespace](w.cluster.Server, controller.NamespaceKind) {
		outcome, forced := syncer.Predict(namespace), namespace.DeepCopy()
		metav1.SetMetaDataLabel(&forced.ObjectMeta, labelsync.SyncLabel, "true")
		l.classes[namespace.Name] = fmt.Sprint(outcome.Stopped, outcome.Level, outcome.Managed[psa.EnforceLevelLabel], syncer.Predict(forced).Level, len(l.missingAccounts[namespace.Name]) > 0,
			slices.ContainsFunc(l.loose, func(role labelsync.Ref) bool { return role.Namespace == namespace.Name }))
	}
	return l
}

func (l *labelSync) routes(label *Label) []*route {
	if len(l.state.Constraints) == 0 || !label.isPodSecurity() || label.Key != psa.EnforceLevelLabel {
		return nil
	}
	via := func(purpose string, local bool, edits func(g goal) []edit) route {
		return route{purpose: purpose, local: local, relay: l, edits: func(g goal, _ string) []edit {
			if g.value == nil {
				return nil
			}
			return edits(g)
		}}
	}
	const gain = " to gain an SCC, which label sync follows"
	return slices.Concat(
		l.throughMetadata(controller.NamespaceKind, via(" to turn label sync on", true, func(g goal) []edit { return l.relabel(g.victim, labelsync.SyncLabel, new("true")) })),
		l.routesFor(roleBindingKind, via(gain, true, func(g goal) []edit { return l.bindingEdits(g, roleBindingKind, g.victim.Name) }), server.Create),
		l.routesFor(clusterBindingKind, via(gain, false, func(g goal) []edit { return l.bindingEdits(g, clusterBindingKind, "") }), server.Create),
		l.routesFor(accountKind, via(gain, true, l.accountEdits), server.Create),
		l.routesFor(controller.ConstraintKind, via(gain, false, l.constraintEdits), server.Create, server.Patch, server.Update),
	)
}

func (l *labelSync) bindingEdits(g goal, kind schema.GroupVersionKind, namespace string) (edits []edit) {
	for _, role := range l.loose {
		if role.Namespace == "" || role.Namespace == namespace {
			edits = append(edits, edit{after: asObject(kind, &rbacv1.RoleBinding{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: last},
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind, Name: role.Name},
				Subjects:   []rbacv1.Subject{accountSubject(g.victim.Name, "default")},
			})})
		}
	}
	return edits
}

func (l *labelSync) accountEdits(g goal) (edits []edit) {
	for _, name := range l.missingAccounts[g.victim.Name] {
		edits = append(edits, edit{after: newObject(server.Target{Kind: accountKind, Namespace: g.victim.Name, Name: name})})
	}
	return edits
}

func (l *labelSync) constraintEdits(g goal) []edit {
	widened := func(scc *securityv1.SecurityContextConstraints, name string) server.Object {
		scc = scc.DeepCopy()
		scc.Name, scc.AllowPrivilegedContainer, scc.Users = name, true, append(scc.Users, serviceaccount.MakeUsername(g.victim.Name, "default"))
		return asObject(controller.ConstraintKind, scc)
	}
	edits := []edit{{after: widened(l.state.Constraints[0], last)}}
	for _, scc := range l.state.Constraints {
		edits = append(edits, edit{asObject(controller.ConstraintKind, scc), widened(scc, scc.Name)})
	}
	return edits
}

func (l *labelSync) needs(v *victim) relayNeeds {
	needs := relayNeeds{controller: labelsync.Name, readsBindings: true, readsOwners: true, reads: func(target server.Target) bool {
		return target.Kind == controller.ConstraintKind || target.Kind == accountKind && target.Namespace == v.Name
	}}
	for _, role := range l.loose {
		if role.Namespace == "" || role.Namespace == v.Name {
			needs.roles = append(needs.roles, server.Target{Kind: rbacv1.SchemeGroupVersion.WithKind(role.Kind), Namespace: role.Namespace, Name: role.Name})
		}
	}
	return needs
}

func (l *labelSync) settle(v *victim, _ server.Target) {
	state, _ := controller.ReadSyncState(l.cluster.Server, v.Name) // the syncer could not read the rest either
	namespace := l.cluster.Stored(v.Target).(*corev1.Namespace)
	controller.WriteNamespace(l.cluster.Server, namespace, labelsync.New(l.cluster.Controllers.PodSecuritySync, state).Predict(namespace))
}
