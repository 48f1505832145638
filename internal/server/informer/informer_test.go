package informer

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

func put(db *store.DB, namespace, name string) {
	db.Table(corev1.Resource("configmaps")).Put(codec.Encode(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}))
}

func TestAListerIsSortedAndCurrent(t *testing.T) {
	db := store.New(nil)
	lister := Typed(NewFactory(db)).Core().V1().ConfigMaps().Lister()
	put(db, "b", "x")
	put(db, "a", "z")
	put(db, "a", "y")
	for namespace, want := range map[string][]string{"": {"y", "z", "x"}, "a": {"y", "z"}, "c": nil} {
		listed, _ := lister.ConfigMaps(namespace).List(labels.Everything())
		var got []string
		for _, object := range listed {
			got = append(got, object.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("in %q: got %q, want %q", namespace, got, want)
		}
	}
}

func TestAHandlerHearsOfWritesAndOfTheirRollback(t *testing.T) {
	db := store.New(nil)
	put(db, "a", "old")
	var heard []string
	hear := func(event string, object any) { heard = append(heard, event+" "+object.(*corev1.ConfigMap).Name) }
	_, _ = NewFactory(db).For(&corev1.ConfigMap{}).AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { hear("add", object) },
		UpdateFunc: func(_, object any) { hear("update", object) },
		DeleteFunc: func(object any) { hear("delete", object) },
	})
	rollback := db.Checkpoint()
	put(db, "a", "old")
	put(db, "a", "new")
	rollback()
	if want := []string{"add old", "update old", "add new", "delete new", "update old"}; !slices.Equal(heard, want) {
		t.Errorf("got %q, want %q", heard, want)
	}
}
