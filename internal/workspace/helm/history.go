package helm

import (
	"cmp"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// History holds what the base revision installed, so that the change is rendered as an upgrade of it.
// The zero value is ready, and it is safe for concurrent use.
type History struct {
	releases sync.Map // from historyKey to installed
}

// historyKey holds the name too, because a release that is renamed is installed anew.
type historyKey struct {
	key, name, namespace string
}

// installed is a release as it is in the cluster.
type installed struct {
	// revision is 0 for a release that is not there.
	revision int
	// objects is nil unless the base shows them.
	objects []*unstructured.Unstructured
}

// served returns what the release's CRDs add to the cluster's API.
func (i installed) served() []string {
	var served []string
	for _, object := range i.objects {
		served = append(served, ServedBy(object.Object)...)
	}
	return served
}

func keyOf(release *Release) historyKey {
	return historyKey{key: release.Key, name: release.Name, namespace: release.Namespace}
}

// earlier returns the release that an action would follow: the base's, or else the one that the state shows.
func (r *Renderer) earlier(release *Release, state []*unstructured.Unstructured) installed {
	if r.History != nil && !r.IsBase {
		if found, ok := r.History.releases.Load(keyOf(release)); ok {
			return found.(installed)
		}
	}
	var found installed
	for _, object := range state {
		found.revision = max(found.revision, revisionIn(object, release.Name, release.storageNamespace()))
		if found.revision == 0 && owns(release, object) { // a snapshot holds no Secrets, and so no record
			found.revision = 1
		}
	}
	if r.IsBase { // the base is what is installed, and not an upgrade of it
		found.revision = max(found.revision-1, 0)
	}
	return found
}

func (r *Renderer) remember(release *Release, now installed) {
	if r.History != nil && r.IsBase {
		r.History.releases.Store(keyOf(release), now)
	}
}

func (r *Release) storageNamespace() string {
	return cmp.Or(r.StorageNamespace, r.Namespace)
}
