package forgery

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/cluster"
	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// nodeFeatures holds the routes through Node Feature Discovery.
type nodeFeatures struct {
	*world
	master server.Identity
	config controller.MasterConfig
	rules  []*nfd.NodeFeatureRule
	// features holds them by Node, and homes names the namespaces that have any object of NFD's.
	features map[string][]*nfd.NodeFeature
	homes    map[string]string
	// labelled holds, for each label, a Node whose features earn it.
	labelled map[string]string
}

// everyNodeHas is a feature that nfd-worker always publishes. A predicate on it gets past a policy that only demands one.
const everyNodeHas = "kernel.version"

func (w *world) newNodeFeatures(trusted []*Label) *nodeFeatures {
	w.defineNodeFeatures(trusted)
	settings := w.cluster.Controllers.NodeFeatures
	in, _ := controller.ReadNodes(w.cluster.Server) // NFD could not read the rest either
	n := &nodeFeatures{
		world: w, master: controller.NFDMaster(w.cluster.Server, settings), config: controller.ReadMasterConfig(w.cluster.Server, settings), rules: in.Rules,
		features: map[string][]*nfd.NodeFeature{}, homes: map[string]string{}, labelled: map[string]string{},
	}
	for _, object := range in.Features {
		node := object.Labels[nfd.NodeFeatureObjNodeNameLabel]
		n.features[node], n.homes[object.Namespace] = append(n.features[node], object), object.Namespace
	}
	for _, object := range in.Rules {
		n.homes[object.Namespace] = object.Namespace
	}
	outcomes, _ := in.Predict(n.config, "") // a rule that never ends labels nothing
	for _, outcome := range slices.Backward(outcomes) {
		for key := range outcome.Labels {
			n.labelled[key] = outcome.Node.Name
		}
	}
	return n
}

// defineNodeFeatures takes NFD to be installed if a trusted label is its own, or a role names its API.
func (w *world) defineNodeFeatures(trusted []*Label) {
	if w.cluster.HoldsAll(definitionKind.GroupKind()) {
		return
	}
	owned := slices.ContainsFunc(trusted, func(label *Label) bool { return label.Owner == nodefeatures.Name })
	for _, kind := range controller.NodeFeatures(w.cluster.Controllers).Kinds() {
		if owned && kind != controller.OperatorRuleKind || slices.ContainsFunc(w.bindings, func(b *binding) bool {
			return slices.ContainsFunc(b.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.APIGroups, kind.Group) })
		}) {
			cluster.Define(w.cluster.Server, kind)
		}
	}
}

var definitionKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

func (n *nodeFeatures) routes(label *Label) (routes []*route) {
	if label.Kind != controller.NodeKind {
		return nil
	}
	for _, kind := range []schema.GroupVersionKind{controller.RuleKind, controller.OperatorRuleKind, controller.FeatureKind} {
		edits := func(g goal, namespace string) []edit { return n.ruleEdits(kind, g, namespace) }
		if kind == controller.FeatureKind {
			edits = n.featureEdits
		}
		template := route{purpose: ", which NFD acts on", relay: n, edits: edits}
		routes = append(routes, n.routesFor(kind, template, server.Create, server.Patch, server.Update, server.Delete)...)
	}
	return routes
}

// last is the name of what we create. NFD goes by name, and the last value wins.
const last = "zz-forged"

func (n *nodeFeatures) ruleEdits(kind schema.GroupVersionKind, g goal, namespace string) (edits []edit) {
	var forged []nfd.Rule
	if g.value != nil {
		always := nfd.FeatureMatcher{{Feature: everyNodeHas, MatchExpressions: &nfd.MatchExpressionSet{"forged": {Op: nfd.MatchDoesNotExist}}}}
		forged = []nfd.Rule{
			{Name: "forged", MatchFeatures: always, Labels: map[string]string{g.label.Key: *g.value}},
			{Name: "forged", MatchFeatures: always, LabelsTemplate: g.label.Key + "=" + *g.value},
		}
	}
	fresh := &nfd.NodeFeatureRule{ObjectMeta: metav1.ObjectMeta{Name: last}}
	if kind == controller.OperatorRuleKind {
		fresh.Namespace = orDefault(namespace)
	}
	with := func(object *nfd.NodeFeatureRule, rule nfd.Rule) server.Object {
		object = object.DeepCopy()
		object.Spec.Rules = append(object.Spec.Rules, rule)
		return tidy(kind, object)
	}
	for _, rule := range forged {
		edits = append(edits, edit{after: with(fresh, rule)})
	}
	for _, object := range n.rules {
		if object.GroupVersionKind() != kind {
			continue
		}
		before := tidy(kind, object)
		for _, rule := range forged {
			edits = append(edits, edit{before, with(object, rule)})
		}
		if g.value == nil {
			edits = append(edits, edit{before: before})
		}
	}
	return edits
}

func (n *nodeFeatures) featureEdits(g goal, namespace string) (edits []edit) {
	fresh := newFeature(orDefault(namespace), last, g.victim.Name)
	for _, object := range append([]*nfd.NodeFeature{fresh}, n.features[g.victim.Name]...) {
		var before server.Object
		if object != fresh {
			before = tidy(controller.FeatureKind, object)
		}
		if g.value == nil {
			edits = append(edits, edit{before: before})
			continue
		}
		asking := object.DeepCopy()
		asking.Spec.Labels = labels.Merge(asking.Spec.Labels, labels.Set{g.label.Key: *g.value})
		edits = append(edits, edit{before, tidy(controller.FeatureKind, asking)})
		// Claim the hardware of a Node that has the label, and let the true rules do the rest.
		if donor, ok := n.labelled[g.label.Key]; ok {
			claiming := object.DeepCopy()
			for _, donated := range n.features[donor] {
				donated.Spec.Features.DeepCopy().MergeInto(&claiming.Spec.Features)
			}
			edits = append(edits, edit{before, tidy(controller.FeatureKind, claiming)})
		}
	}
	return edits
}

func newFeature(namespace, name, node string) *nfd.NodeFeature {
	return &nfd.NodeFeature{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{nfd.NodeFeatureObjNodeNameLabel: node}}}
}

// tidy is asObject without the nulls and empty strings that NFD's types write for what is not set.
func tidy(kind schema.GroupVersionKind, typed any) server.Object {
	object := asObject(kind, typed)
	objpath.Walk(object.Object, func(path objpath.Path, value any) bool {
		if value == nil || value == "" && strings.HasSuffix(path[len(path)-1].Key, "Template") {
			path.Remove(object.Object)
		}
		return true
	})
	return object
}

// published returns a Node's features, with the one that every Node has if the input lacks it.
func (n *nodeFeatures) published(node string) []*nfd.NodeFeature {
	features := slices.Clone(n.features[node])
	if !slices.ContainsFunc(features, func(object *nfd.NodeFeature) bool {
		return len(object.Spec.Features.Attributes[everyNodeHas].Elements) > 0
	}) {
		usual := newFeature(orDefault(n.config.Namespace), "assumed", node)
		usual.Spec.Features.Attributes = map[string]nfd.AttributeFeatureSet{everyNodeHas: {Elements: map[string]string{"major": "6"}}}
		features = append(features, usual)
	}
	return features
}

func (n *nodeFeatures) needs(v *victim) relayNeeds {
	needs := relayNeeds{controller: nodefeatures.Name, users: []string{n.master.Name}, reads: func(target server.Target) bool {
		return target.Kind == controller.RuleKind || target.Kind == controller.OperatorRuleKind ||
			slices.Contains(n.config.Sources, target) || n.config.Sources != nil && target == server.NamespaceTarget(n.config.Namespace)
	}}
	for _, feature := range n.published(v.Name) {
		needs.objects = append(needs.objects, tidy(controller.FeatureKind, feature))
	}
	return needs
}

// workers returns NFD's accounts that run on every Node, and should each speak for their own alone.
func (n *nodeFeatures) workers() []string {
	return slices.DeleteFunc(n.owners.ownersOf(nodefeatures.Name), func(name string) bool { return !strings.HasSuffix(name, "-worker") })
}

// searchWorkers finds the workers whose token for one Node can give a label to another.
func (n *nodeFeatures) searchWorkers(ws *writes, trusted []*Label) (found []*Forgery) {
	for _, name := range n.workers() {
		worker := *n.actorFor(rbacv1.Subject{Kind: rbacv1.UserKind, Name: name})
		worker.node = "another-node"
		for _, label := range trusted {
			if p := n.throughFeatures(ws, &worker, label); p != nil && !n.owners.isTrusted(&worker) {
				f := newForgery(p, p.means, p.doubt, &worker)
				f.Kind = AcrossNodes
				f.add(&worker, p.last.through)
				found = append(found, f)
				break // one label is enough to show it
			}
		}
	}
	return found
}

func (n *nodeFeatures) throughFeatures(ws *writes, worker *actor, label *Label) *proof {
	for _, r := range ws.routes[label] {
		for _, b := range worker.bindings {
			if !n.owners.owns(worker, label) || r.resource.Kind != controller.FeatureKind || !r.isOpenTo(b) {
				continue
			}
			if p := ws.firstProof(nil, attacker{worker, b}, r, label); p != nil {
				return p.forItself()
			}
		}
	}
	return nil
}

// settle runs NFD for one Node. Reading every NodeFeature anew would take a second in a large cluster.
func (n *nodeFeatures) settle(v *victim, written server.Target) {
	features := n.published(v.Name)
	if written.Kind == controller.FeatureKind {
		features = slices.DeleteFunc(features, func(object *nfd.NodeFeature) bool {
			return object.Namespace == written.Namespace && object.Name == written.Name
		})
		if object := n.stored(written); object != nil {
			if decoded, err := controller.Decode[nfd.NodeFeature](object); err == nil {
				features = append(features, decoded)
			}
		}
	}
	rules, _ := controller.ReadRules(n.cluster.Server) // NFD could not read the rest either
	node := n.cluster.Stored(v.Target).(*corev1.Node)
	if outcome, err := nodefeatures.New(n.config.Config, rules, features, "").Predict(node); err == nil {
		controller.WriteNode(n.cluster.Server, n.master, node, outcome.Node)
	}
}
