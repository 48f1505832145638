package crd

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/server/codec"
	"github.com/kubeverdict/kubeverdict/internal/server/informer"
	"github.com/kubeverdict/kubeverdict/internal/server/store"
)

type names = apiextensionsv1.CustomResourceDefinitionNames

func definitionOf(n names) *Definition {
	definition := &Definition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{Group: "example.com", Names: n}}
	definition.Name = n.Plural + ".example.com"
	return definition
}

func newRegistry(supplied *Definition) *Registry {
	db := store.New(nil)
	return New(db, informer.NewFactory(db), func(schema.GroupKind) *Definition { return supplied })
}

func (r *Registry) add(n names) *Definition {
	definition := definitionOf(n)
	r.informer.Table().Put(codec.Encode(definition))
	r.Settle("example.com")
	stored, _ := r.lister.Get(definition.Name)
	return stored
}

func TestALaterDefinitionLosesAConflictOfNames(t *testing.T) {
	for name, test := range map[string]struct {
		later names
		why   string
	}{
		"no conflict":  {names{Plural: "bags", Kind: "Bag"}, ""},
		"the kind":     {names{Plural: "bags", Singular: "bag", Kind: "Box", ListKind: "BagList"}, `"Box" is already in use`},
		"a short name": {names{Plural: "bags", Kind: "Bag", ShortNames: []string{"boxes"}}, `"boxes" is already in use`},
	} {
		r := newRegistry(nil)
		r.add(names{Plural: "boxes", Kind: "Box"})
		later := r.add(test.later)
		if why := WhyNotEstablished(later); why != test.why || IsEstablished(later) != (why == "") {
			t.Errorf("%s: got %q, want %q", name, why, test.why)
		}
		if box := r.For(schema.GroupKind{Group: "example.com", Kind: "Box"}); box.Name != "boxes.example.com" {
			t.Errorf("%s: Box is now defined by %s", name, box.Name)
		}
	}
}

func TestAStoredDefinitionReplacesASuppliedOne(t *testing.T) {
	box, kind := names{Plural: "boxes", Kind: "Box"}, schema.GroupKind{Group: "example.com", Kind: "Box"}
	r := newRegistry(definitionOf(box))
	supplied := r.For(kind)
	if served, _ := r.Lister().Get(supplied.Name); !IsEstablished(supplied) || served != supplied || r.For(kind) != supplied || len(r.All()) > 0 {
		t.Fatalf("the supplied definition is not served as it is: %+v", supplied)
	}
	stored := r.add(box)
	if served, _ := r.Lister().Get(supplied.Name); served != stored || r.For(kind) != stored {
		t.Error("the supplied definition is still served")
	}
}
