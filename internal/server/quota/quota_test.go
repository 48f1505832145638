package quota

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

var pods = corev1.Resource("pods")

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func newPod(t *testing.T, name, cpu string) *corev1.Pod {
	t.Helper()
	return parse[corev1.Pod](t, "{metadata: {namespace: shop, name: "+name+"}, spec: {containers: [{name: a, resources: {requests: {cpu: "+cpu+"}}}]}}")
}

// withQuota returns the Quotas of a cluster whose namespace shop has one, as it was loaded.
func withQuota(t *testing.T, fields string) *Quotas {
	t.Helper()
	db := store.New(nil)
	q := New(db, informer.NewFactory(db), func(resource schema.GroupVersionResource) schema.GroupVersionKind {
		return corev1.SchemeGroupVersion.WithKind(map[string]string{"pods": "Pod", "configmaps": "ConfigMap"}[resource.Resource])
	})
	loaded := parse[corev1.ResourceQuota](t, "{metadata: {namespace: shop, name: q}, "+fields+"}")
	db.Table(corev1.Resource("resourcequotas")).Put(codec.Encode(loaded))
	q.Adopt(loaded)
	q.Recount("shop")
	return q
}

// write stores an object under a name, or deletes the name if the object is nil.
func (q *Quotas) write(resource schema.GroupResource, name string, object runtime.Object) {
	table, key := q.db.Table(resource), store.Key{Namespace: "shop", Name: name}
	old := table.Get(key)
	if object == nil {
		table.Delete(key)
	} else {
		table.Put(codec.Encode(object))
	}
	q.Account(resource, "shop", old, table.Get(key))
}

// wantUsed also holds the usage that was kept step by step to a new count.
func (q *Quotas) wantUsed(t *testing.T, step string, name corev1.ResourceName, want string) {
	t.Helper()
	for _, how := range []string{"kept", "counted anew"} {
		if used := q.In("shop")[0].Status.Used[name]; !used.Equal(resource.MustParse(want)) {
			t.Errorf("%s: %s is %s when %s, want %s", step, name, &used, how, want)
		}
		q.Recount("shop")
	}
}

func TestUsageFollowsEachWrite(t *testing.T) {
	q := withQuota(t, "spec: {hard: {cpu: 9, configmaps: 9}}")
	q.write(pods, "a", newPod(t, "a", "100m"))
	q.write(pods, "b", newPod(t, "b", "1"))
	q.wantUsed(t, "two creates", "cpu", "1100m")
	q.write(pods, "a", newPod(t, "a", "2"))
	q.wantUsed(t, "a resize", "cpu", "3")
	finished := newPod(t, "b", "1")
	finished.Status.Phase = corev1.PodSucceeded
	q.write(pods, "b", finished)
	q.wantUsed(t, "a Pod that ends", "cpu", "2")
	q.write(pods, "a", nil)
	q.wantUsed(t, "a delete", "cpu", "0")

	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "c"}}
	q.write(corev1.Resource("configmaps"), "c", settings)
	q.write(corev1.Resource("configmaps"), "c", settings)
	q.wantUsed(t, "a create and an update", "configmaps", "1")
}

func TestReservations(t *testing.T) {
	q := withQuota(t, "spec: {hard: {cpu: 10}, scopes: [NotTerminating]}")
	standing, terminating := Batch{Pod: newPod(t, "a", "250m")}, Batch{Pod: newPod(t, "b", "1")}
	terminating.Pod.Spec.ActiveDeadlineSeconds = new(int64(60))
	q.Reserve("shop", "web", Reservation{}.With(standing, 30).With(terminating, 5))
	q.wantUsed(t, "a reservation, partly out of scope", "cpu", "7500m")

	for beside, want := range map[int]string{9: "0", 10: "10250m"} {
		needs := q.Lacks("shop", standing, Reservation{}.With(standing, beside))["q"]
		if got := needs.Cpu().String(); got != want {
			t.Errorf("beside %d more, it needs %s, want %s", beside, got, want)
		}
	}

	rollback := q.db.Checkpoint()
	q.Reserve("shop", "web", q.Reserved("shop", "web").First(4))
	q.wantUsed(t, "a smaller one", "cpu", "1")
	rollback()
	q.wantUsed(t, "a rollback", "cpu", "7500m")
}

func TestUnseenUsage(t *testing.T) {
	for _, test := range []struct {
		alreadyCounted int
		want           string
		unseen         bool
	}{{0, "4", true}, {2, "4", true}, {3, "4", false}, {5, "6", false}} {
		q := withQuota(t, "spec: {hard: {pods: 9}}, status: {used: {pods: 3}}")
		done := q.AlreadyCounted("shop")
		q.Reserve("shop", "web", Reservation{{Pod: newPod(t, "a", "1"), Count: test.alreadyCounted}})
		done()
		q.write(pods, "new", newPod(t, "new", "1"))
		q.wantUsed(t, "a new Pod", "pods", test.want)
		if q.CountsUnseen("shop") != test.unseen {
			t.Errorf("%+v: CountsUnseen is wrong", test)
		}
	}
}

func TestExceededKnowsUpstreamsWords(t *testing.T) {
	for hard, want := range map[string]bool{"cpu: 1": true, "memory: 1Gi": false} {
		create := admission.NewAttributesRecord(newPod(t, "a", "2"), nil, corev1.SchemeGroupVersion.WithKind("Pod"), "shop", "a",
			pods.WithVersion("v1"), "", admission.Create, nil, false, nil)
		err := withQuota(t, "spec: {hard: {"+hard+"}}").Validate(t.Context(), create, nil)
		if err == nil || Exceeded(&metav1.Status{Message: err.Error()}) != want {
			t.Errorf("%s: Exceeded is not %v for %v", hard, want, err)
		}
	}
}
