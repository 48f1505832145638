package crd

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// A supplied definition serves a kind that has no stored one. It is no object of the cluster,
// so a real CRD can be applied at any time, and then takes its place.

type suppliedDefinition struct {
	given, established *Definition
}

// supplied returns the definition that the registry's supplier has for a kind, established, or nil.
func (r *Registry) supplied(kind schema.GroupKind) *Definition {
	given := r.supply(kind)
	if given == nil {
		return nil
	}
	name := given.Spec.Names.Plural + "." + given.Spec.Group
	r.suppliedMu.Lock()
	defer r.suppliedMu.Unlock()
	if known := r.suppliedByName[name]; known.given == given {
		return known.established
	}
	established := given.DeepCopy()
	established.Name, established.UID = name, uuid.NewUUID() // upstream's handler caches by UID
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(established)
	acceptNames(established, nil)
	setEstablished(established)
	r.suppliedByName[name] = suppliedDefinition{given, established}
	return established
}

// handlerLister shows upstream's handler the supplied definitions too. A request is resolved, and so
// its definition supplied, before it reaches the handler.
type handlerLister struct {
	listers.CustomResourceDefinitionLister
	registry *Registry
}

func (l handlerLister) Get(name string) (*Definition, error) {
	stored, err := l.CustomResourceDefinitionLister.Get(name)
	if err == nil {
		return stored, nil
	}
	l.registry.suppliedMu.Lock()
	defer l.registry.suppliedMu.Unlock()
	if known, ok := l.registry.suppliedByName[name]; ok {
		return known.established, nil
	}
	return nil, err
}

func (l handlerLister) List(selector labels.Selector) ([]*Definition, error) {
	all, err := l.CustomResourceDefinitionLister.List(selector)
	all = slices.Clip(all)
	l.registry.suppliedMu.Lock()
	defer l.registry.suppliedMu.Unlock()
	for _, known := range l.registry.suppliedByName {
		all = append(all, known.established)
	}
	return all, err
}
