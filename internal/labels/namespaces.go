package labels

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

func (p *predictor) namespaces() ([]Object, error) {
	names, accounts := sets.New[string](), sets.New[types.NamespacedName]()
	for _, item := range p.items {
		switch item.Object.GroupVersionKind().GroupKind() {
		case controller.NamespaceKind.GroupKind():
			names.Insert(item.Object.GetName())
		case schema.GroupKind{Kind: "ServiceAccount"}:
			accounts.Insert(types.NamespacedName{Namespace: cmp.Or(item.Object.GetNamespace(), corev1.NamespaceDefault), Name: item.Object.GetName()})
		}
	}
	var workloads map[string][]controller.Workload
	if p.Suggest {
		workloads = controller.Workloads(p.cluster)
		names.Insert(slices.Collect(maps.Keys(workloads))...)
	}

	state, err := controller.ReadSyncState(p.cluster, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	// The input is the whole state, so a default account counts only if it is there.
	state.Accounts = slices.DeleteFunc(state.Accounts, func(account *corev1.ServiceAccount) bool {
		return !accounts.Has(types.NamespacedName{Namespace: account.Namespace, Name: account.Name})
	})
	mode := p.Controllers.PodSecuritySync.In(state.Namespaces)
	syncer := labelsync.New(mode, state)

	var objects []Object
	for _, name := range sets.List(names) {
		namespace, exists := p.cluster.Stored(server.NamespaceTarget(name)).(*corev1.Namespace)
		if !exists {
			namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		}
		outcome := &labelsync.Outcome{Labels: namespace.Labels, Stopped: "the input has no SecurityContextConstraints"}
		if len(state.Constraints) > 0 {
			outcome = syncer.Predict(namespace)
		}
		o := p.describe(namespace, outcome, mode)
		if outcome.Stopped != "" && len(state.Constraints) > 0 {
			o.Notes = append(o.Notes, "label sync writes nothing: "+outcome.Stopped)
		}
		if !exists {
			o.Assumptions = append(o.Assumptions, "the Namespace exists; only its workloads name it")
		}
		if p.Suggest {
			o.Suggestion = suggest(workloads[name])
		}
		objects = append(objects, o)
	}
	return objects, nil
}

func (p *predictor) describe(namespace *corev1.Namespace, outcome *labelsync.Outcome, mode labelsync.Mode) Object {
	o := newObject("Namespace", namespace.Name, namespace.Labels, outcome.Labels)
	for _, key := range slices.Sorted(maps.Keys(outcome.Managed)) {
		because := outcome.Chain.String()
		if outcome.Managed[key] != string(outcome.Level) {
			because = "label sync always asks for the latest version"
		}
		o.Derived = append(o.Derived, Derived{key, outcome.Managed[key], labelsync.Name, because})
	}
	if outcome.Managed != nil {
		o.Annotations[labelsync.LevelAnnotation] = string(outcome.Level)
	}
	if outcome.OwnersAssumed {
		o.Assumptions = append(o.Assumptions, "users own its Pod Security labels, since it has no managedFields")
	}
	if outcome.Unseen != "" {
		o.Assumptions = append(o.Assumptions, "its accounts gain nothing looser from "+outcome.Unseen+", which is not in the input")
	}
	// Under any other manager, the syncer would never touch the labels again. It takes over this one's.
	o.Mend = mend(&o, labelsync.HistoricalManager)

	switch manager := outcome.Kept[p.Why]; {
	case p.Why == "":
	case !labelsync.Enforcing.Writes(p.Why):
		o.explain(p.Why)
	case !mode.Writes(p.Why) && outcome.Stopped == "":
		o.explain(p.Why, "label sync only advises; if yours enforces, set podSecuritySync: enforcing in the configuration")
	case manager != "":
		o.explain(p.Why, "label sync leaves it to its owner, "+manager)
	default:
		o.explain(p.Why, "label sync writes nothing: "+outcome.Stopped)
	}
	return o
}
