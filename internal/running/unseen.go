package running

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// unseen says where the parts of a cluster that could not be built may make objects.
type unseen struct {
	// namespaces holds NamespaceAll for a part that may make anything.
	namespaces sets.Set[string]
	// places holds the file and the line that ask for each part. What is installed is mostly named after its namespace.
	places []string
	// declared holds the deployers' objects that ask for such a part.
	declared sets.Set[*input.Item]
}

// add notes what a deployment lacks, beside the things that were built of it.
func (u *unseen) add(d *deployment.Deployment, built []*thing) {
	if u.namespaces == nil {
		u.namespaces, u.declared = sets.New[string](), sets.New[*input.Item]()
	}
	isWhole := d.IsWhole()
	for _, t := range built {
		if t.Kind == "Namespace" && !isWhole {
			u.namespaces.Insert(t.Name)
		} else if t.Namespace != "" && (!isWhole || t.Holes.Of(sight.Input) != nil) {
			u.namespaces.Insert(t.Namespace)
		}
	}
	if isWhole {
		return
	}
	u.declared.Insert(d.Declared)
	u.namespaces.Insert(reachOf(d, len(built) > 0))
	if d.Declarer.Kind != "HelmRelease" {
		for _, fault := range d.Faults() {
			u.places = append(u.places, fault.File+" "+fault.Excerpt)
		}
	}
}

// reachOf returns the namespace to which a deployment sends by default, or NamespaceAll.
func reachOf(d *deployment.Deployment, isPartlyBuilt bool) string {
	if d.Declared == nil {
		return cmp.Or(d.Client.Namespace, metav1.NamespaceDefault)
	}
	declared := d.Declared.Object.Object
	target := cmp.Or(objpath.Of("spec", "targetNamespace").Text(declared), objpath.Of("spec", "destination", "namespace").Text(declared))
	switch kind := d.Declarer.Kind; {
	case sight.HasPlaceholder(target) || kind == "ApplicationSet" || kind == "ResourceSet":
	case kind == "HelmRelease" || isPartlyBuilt:
		return cmp.Or(target, d.Declarer.Namespace)
	case kind == "Application":
		return target
	}
	return metav1.NamespaceAll
}

// isPartlyUnseen reports whether something that we could not build may add to a namespace or, for "", to what has none.
func (w *world) isPartlyUnseen(namespace string) bool {
	if namespace == "" {
		return len(w.unseen.namespaces) > 0
	}
	return w.unseen.namespaces.HasAny(namespace, metav1.NamespaceAll) || w.unseen.places != nil && w.once("unseen", namespace, func() bool {
		return slices.ContainsFunc(w.unseen.places, func(place string) bool { return strings.Contains(place, strings.TrimSuffix(namespace, "-system")) })
	})
}
