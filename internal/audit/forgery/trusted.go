package forgery

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeletapis "k8s.io/kubelet/pkg/apis"
	psa "k8s.io/pod-security-admission/api"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures"
	"github.com/kubeverdict/kubeverdict/internal/engine"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

type labelName struct {
	kind schema.GroupVersionKind
	key  string
}

type trust struct {
	*world
	labels map[labelName]*Label
}

func (w *world) trustedLabels(named []string) []*Label {
	t := &trust{w, map[labelName]*Label{}}
	t.addPlacement()
	t.addNamespaceGuards()
	t.addPodSecurity()
	t.addSwitchesOfSCCs()
	rules, _ := controller.ReadRules(t.cluster.Server) // NFD could not read the rest either
	ruled := (&controller.NodeInput{Rules: rules}).RuleLabels(t.cluster.Controllers.NodeFeatures)
	t.addTEE(rules)
	for _, key := range named {
		t.addNamed(key)
	}
	for _, label := range t.labels {
		label.chooseValues(w.classes.labelValues[label.Key])
		switch {
		case label.Kind != controller.NodeKind:
		case nodefeatures.InOwnDomain(label.Key) || ruled[label.Key]:
			label.Owner = nodefeatures.Name
		case isKubeletsOwn(label):
			label.Stake = Information
		}
	}
	return slices.SortedFunc(maps.Values(t.labels), func(a, b *Label) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Kind.Kind, b.Kind.Kind)) })
}

// isKubeletsOwn holds for the well-known labels, and for others under the kubelet's prefixes that only place workloads.
func isKubeletsOwn(label *Label) bool {
	return slices.Contains(kubeletapis.KubeletLabels(), label.Key) || label.Key == corev1.LabelWindowsBuild || label.Stake == Placement && kubeletapis.IsKubeletLabel(label.Key)
}

func (t *trust) add(kind schema.GroupVersionKind, key string, values []string, stake Stake, by Truster) {
	// The server keeps a Namespace's name in the first. The second is a placeholder, or malformed.
	if key == corev1.LabelMetadataName || len(content.IsLabelKey(key)) > 0 {
		return
	}
	label := remember(t.labels, labelName{kind, key}, func() *Label { return &Label{Kind: kind, Key: key} })
	label.values, label.anyValue = append(label.values, values...), label.anyValue || len(values) == 0
	prefix, _, _ := strings.Cut(key, "/")
	if nodefeatures.ClaimsTEE(key) || strings.HasSuffix("."+prefix, "."+corev1.LabelNamespaceNodeRestriction) {
		stake = Security
	}
	label.Stake = max(label.Stake, stake)
	if len(label.Trusters) == 0 || label.Trusters[len(label.Trusters)-1].What != by.What {
		label.Trusters = append(label.Trusters, by)
	}
}

// addAll adds the labels of a map, which is at the truster's path.
func (t *trust) addAll(kind schema.GroupVersionKind, labels map[string]string, stake Stake, by Truster) {
	for key, value := range labels {
		t.add(kind, key, []string{value}, stake, Truster{by.What, by.Object, by.Path.Key(key), by.editable})
	}
}

var runtimeClassKind = nodev1.SchemeGroupVersion.WithKind("RuntimeClass")

func (t *trust) addPlacement() {
	for _, class := range server.All[*nodev1.RuntimeClass](t.cluster.Server, runtimeClassKind) {
		if class.Scheduling != nil {
			target := server.Target{Kind: runtimeClassKind, Name: class.Name}
			t.addAll(controller.NodeKind, class.Scheduling.NodeSelector, Security, Truster{target.String(), target, objpath.Of("scheduling", "nodeSelector"), true})
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(t.workloads)) {
		for _, w := range t.workloads[namespace] {
			spec := objpath.Of(workload.PodSpecPath(w.Kind.GroupKind())...)
			t.addAll(controller.NodeKind, w.Spec.NodeSelector, Placement, Truster{What: w.String(), Object: w.Target, Path: spec.Key("nodeSelector")})
			for _, term := range w.RequiredNodeTerms() {
				for _, e := range term.MatchExpressions {
					t.add(controller.NodeKind, e.Key, e.Values, Placement, Truster{What: w.String(), Object: w.Target, Path: spec.Key("affinity").Key("nodeAffinity")})
				}
			}
		}
	}
}

func (t *trust) addPodSecurity() {
	level, version := labelName{controller.NamespaceKind, psa.EnforceLevelLabel}, labelName{controller.NamespaceKind, psa.EnforceVersionLabel}
	synced, _ := controller.ReadSyncState(t.cluster.Server, metav1.NamespaceAll) // the syncer could not read the rest either
	syncer := labelsync.New(t.cluster.Controllers.PodSecuritySync, synced)
	for _, namespace := range server.All[*corev1.Namespace](t.cluster.Server, controller.NamespaceKind) {
		enforces := func(labels map[string]string) bool {
			return controller.Enforced(t.cluster.Options, namespace.Name, labels).Level != psa.LevelPrivileged
		}
		if enforces(namespace.Labels) || enforces(syncer.Predict(namespace).Labels) {
			by := Truster{What: "Pod Security admission", Object: server.NamespaceTarget(namespace.Name), Path: objpath.Of("metadata", "labels", level.key)}
			t.add(level.kind, level.key, nil, Security, by)
			t.add(version.kind, version.key, nil, Security, by)
			t.labels[level].Owner, t.labels[version].Owner, t.labels[version].Refines = labelsync.Name, labelsync.Name, t.labels[level]
			return
		}
	}
}

// addSwitchesOfSCCs adds the labels by which a Namespace of OpenShift takes any Pod.
func (t *trust) addSwitchesOfSCCs() {
	if engine.PlatformOf(t.cluster.Engines()) != engine.OpenShift {
		return
	}
	for key, values := range map[string][]string{"openshift.io/run-level": {"0", "1"}, "security.openshift.io/disable-securitycontextconstraints": {"true"}} {
		_, selected := t.labels[labelName{controller.NamespaceKind, key}]
		t.add(controller.NamespaceKind, key, values, Security, Truster{What: "SCC admission"})
		t.labels[labelName{controller.NamespaceKind, key}].onlyLoosens = !selected
	}
}

func (t *trust) addTEE(rules []*nfd.NodeFeatureRule) {
	claim := func(key string, object server.Target, at objpath.Path) {
		if nodefeatures.ClaimsTEE(key) && t.labels[labelName{controller.NodeKind, key}] == nil {
			t.add(controller.NodeKind, key, nil, Security, Truster{What: "whatever needs confidential hardware", Object: object, Path: at})
		}
	}
	for _, object := range rules {
		for _, rule := range nodefeatures.RulesOf(object) {
			for written := range rule.Labels {
				claim(t.cluster.Controllers.NodeFeatures.Key(written), server.Target{Kind: object.GroupVersionKind(), Namespace: object.Namespace, Name: object.Name}, rule.Path.Key("labels").Key(written))
			}
		}
	}
	for _, node := range server.All[*corev1.Node](t.cluster.Server, controller.NodeKind) {
		for key := range node.Labels {
			claim(key, server.Target{Kind: controller.NodeKind, Name: node.Name}, objpath.Of("metadata", "labels", key))
		}
	}
}

// addNamed trusts a key on the kinds that have it or are selected by it, or else on both.
func (t *trust) addNamed(key string) {
	both := []schema.GroupVersionKind{controller.NodeKind, controller.NamespaceKind}
	kinds := slices.DeleteFunc(slices.Clone(both), func(kind schema.GroupVersionKind) bool {
		return t.labels[labelName{kind, key}] == nil && !slices.ContainsFunc(t.cluster.Given, func(object server.Object) bool {
			return object.GetKind() == kind.Kind && objpath.Of("metadata", "labels", key).IsIn(object.Object)
		})
	})
	if len(kinds) == 0 {
		kinds = both
	}
	for _, kind := range kinds {
		t.add(kind, key, nil, Security, Truster{What: "you, with --label"})
	}
}
