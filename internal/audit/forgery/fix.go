package forgery

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission/plugin/manifest"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/features"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	psa "k8s.io/pod-security-admission/api"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/authz"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// Fix is a set of policies and bindings, and what trying them showed.
type Fix struct {
	Objects []server.Object
	// Static is set if they are for the API server's own folder of manifests.
	Static bool
	// Closed counts the direct forgeries that they refuse.
	Closed int
	// Passed counts the ordinary writes that they let through.
	Passed int
	// Remaining holds the forgeries that still work with them in force.
	Remaining []*Forgery
	// Editors holds the users and groups who could change or delete them.
	Editors []string
	// Lockouts holds the writes of the cluster's own that they refuse.
	Lockouts []*Lockout
	// Registered holds the labels that they still let a kubelet give its Node as it joins, since the state shows kubelets doing so.
	Registered []string
}

// Holds reports whether no direct route is left, and nobody is certain to be locked out.
// An indirect route needs a narrower role, which no policy can give.
func (f *Fix) Holds() bool {
	return !slices.ContainsFunc(f.Remaining, func(forgery *Forgery) bool { return forgery.Kind != Indirect }) &&
		!slices.ContainsFunc(f.Lockouts, func(lockout *Lockout) bool { return lockout.Certain })
}

// Fix reserves the trusted labels for their owners. It fails if the server refuses the policies, or they refuse an ordinary write.
// With static, they have the names that manifest-based admission demands, and no request can take them away.
func (s *Search) Fix(static bool) (*Fix, error) {
	if static && !utilfeature.DefaultFeatureGate.Enabled(features.ManifestBasedAdmissionControlConfig) {
		return nil, fmt.Errorf("static policies need the feature gate %s, which is on from Kubernetes 1.37", features.ManifestBasedAdmissionControlConfig)
	}
	fix := &Fix{Objects: s.guardPolicies(), Static: static, Registered: s.registeredKeys()}
	defer s.cluster.Checkpoint()()
	if err := s.install(fix); err != nil {
		return nil, err
	}
	for _, f := range s.Forgeries {
		if again := *f.proof; f.Label.Stake > Information && f.Kind != Indirect && !s.chains.attempt(nil, &again) {
			fix.Closed++
		}
	}
	// Search anew, since whoever was stopped on one route may have another.
	guarded := s.cluster
	guarded.Given = slices.Concat(guarded.Given, fix.Objects)
	again := Find(guarded, s.settings)
	fix.Remaining = slices.DeleteFunc(again.Forgeries, func(f *Forgery) bool { return f.Label.Stake == Information })
	if !static {
		fix.Editors = again.editorsOf(fix.Objects)
	}
	var err error
	if fix.Passed, err = s.tryOrdinaryWrites(); err != nil {
		return nil, err
	}
	fix.Lockouts = s.findLockouts()
	return fix, nil
}

func (s *Search) install(fix *Fix) error {
	for _, object := range fix.Objects {
		request := creation(server.Identity{}, object)
		s.cluster.Drop(request.Target)
		// The API refuses a static name, so the policies are validated under their plain ones.
		if response := s.send(request, fix.Static); !response.Allowed() {
			return fmt.Errorf("the server refuses the fix: %s", response.Status.Message)
		}
	}
	if !fix.Static {
		return nil
	}
	for _, object := range fix.Objects {
		object.SetName(object.GetName() + manifest.StaticConfigSuffix)
		if object.GroupVersionKind() == policyBindingKind {
			objpath.Of("spec", "policyName").Set(object.Object, object.GetName())
		}
	}
	return s.cluster.Load(fix.Objects...)
}

func (s *Search) editorsOf(objects []server.Object) []string {
	names := sets.New[string]()
	for _, b := range s.bindings {
		opens := func(object server.Object) bool {
			return slices.ContainsFunc(s.rightsOn(object.GroupVersionKind(), "", guardVerbs...), func(r right) bool { return b.reach(r).includes(object.GetName()) })
		}
		for _, subject := range b.Subjects {
			if a := s.actorFor(subject); b.Namespace == "" && !s.owners.isTrusted(a) && slices.ContainsFunc(objects, opens) {
				names.Insert(a.name())
			}
		}
	}
	return sets.List(names)
}

// stranger is a user whom no policy knows.
const stranger = "ordinary-user"

// refusalByFix returns nil if no policy of a fix has refused a request.
func refusalByFix(response *server.Response) *trace.PolicyDenial {
	for _, denial := range response.Trace.PolicyDenials {
		if strings.HasPrefix(denial.Policy, guardPrefix) {
			return &denial
		}
	}
	return nil
}

// tryOrdinaryWrites returns how many it tried. Each writer is given every right, so that only admission can object.
func (s *Search) tryOrdinaryWrites() (int, error) {
	const node, namespace = "ordinary-node", "ordinary-namespace"
	targets := map[schema.GroupVersionKind]server.Target{
		controller.NodeKind: {Kind: controller.NodeKind, Name: node}, controller.NamespaceKind: {Kind: controller.NamespaceKind, Name: namespace},
	}
	everyone := asObject(clusterBindingKind, authz.Bind(stranger, "cluster-admin", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: user.AllAuthenticated}))
	if err := s.cluster.Load(newObject(targets[controller.NodeKind]), newObject(targets[controller.NamespaceKind]), everyone); err != nil {
		return 0, err
	}
	relabel := func(who server.Identity, kind schema.GroupVersionKind, key, value string) server.Request {
		body := mustMarshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value}}})
		return server.Request{User: who, Verb: server.Patch, Target: targets[kind], Body: body}
	}
	var requests []server.Request
	for _, label := range s.reserved {
		for _, name := range slices.Concat(s.centralAccounts(label.Owner), s.owners.trust) {
			requests = append(requests, relabel(server.Identity{Name: name}, label.Kind, label.Key, label.values[0]))
		}
		requests = append(requests, relabel(server.Identity{}, label.Kind, label.Key, label.values[0]))
	}
	// The rest now meet objects that have every reserved label.
	kubelet := server.Identity{Name: kubeletPrefix + node, Groups: []string{user.NodesGroup}}
	requests = append(requests,
		relabel(kubelet, controller.NodeKind, corev1.LabelOSStable, "linux"),
		server.Request{
			User: kubelet, Verb: server.Patch, Target: targets[controller.NodeKind], Subresource: "status",
			Body: []byte(`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`),
		},
		server.Request{
			User: server.Identity{Name: kubeletPrefix + "joining", Groups: kubelet.Groups}, Verb: server.Create, Target: server.Target{Kind: controller.NodeKind},
			Body: []byte(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "joining", "labels": {"kubernetes.io/hostname": "joining"}}}`),
		},
		relabel(server.Identity{Name: stranger}, controller.NodeKind, "ordinary-label", "true"),
		relabel(server.Identity{Name: stranger}, controller.NamespaceKind, "ordinary-label", "true"),
	)
	requests = append(requests, s.ordinaryCreations(node)...)
	for _, request := range requests {
		if denial := refusalByFix(s.cluster.Do(request)); denial != nil {
			return 0, fmt.Errorf("the fix would refuse an ordinary write by %s: %s", request.User.Info().GetName(), denial)
		}
	}
	return len(requests), nil
}

// ordinaryCreations returns a stranger's restricted Namespace, and each worker's report of its own Node.
func (s *Search) ordinaryCreations(node string) []server.Request {
	namespace := newObject(server.NamespaceTarget("ordinary-new-namespace"))
	namespace.SetLabels(map[string]string{psa.EnforceLevelLabel: string(psa.LevelRestricted)})
	requests := []server.Request{creation(server.Identity{Name: stranger}, namespace)}
	for _, name := range s.nfd.workers() {
		worker := server.Identity{Name: name, Extra: map[string][]string{serviceaccount.NodeNameKey: {node}}}
		requests = append(requests, creation(worker, tidy(controller.FeatureKind, s.nfd.published(node)[0])))
	}
	for i := range requests {
		requests[i].DryRun = true
	}
	return requests
}
