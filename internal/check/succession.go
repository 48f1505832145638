package check

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// deploymentID is what a deployment is known by in one revision.
type deploymentID struct {
	cluster, key string
}

func idOf(d *deployment.Deployment) deploymentID {
	return deploymentID{d.Cluster, d.Key}
}

// asSucceeded gives each earlier deployment the identity of its successor, where that has changed.
// A folder may be renamed, or a build may come to be deployed by Flux, and its objects are still updates.
func asSucceeded(earlier, present []*deployment.Deployment) []*deployment.Deployment {
	newcomers := without(present, earlier)
	orphans := sets.New(without(earlier, present)...)
	contents := map[*deployment.Deployment]sets.Set[finding.Subject]{}
	if len(orphans) > 0 {
		for _, d := range newcomers {
			contents[d] = subjectsOf(d)
		}
	}

	succeeded := slices.Clone(earlier)
	for i, from := range earlier {
		if !orphans.Has(from) {
			continue
		}
		at := 0 // Where each revision has one deployment, they are each other's.
		if len(earlier) > 1 || len(present) > 1 {
			at = likeliestSuccessor(from, newcomers, contents)
		}
		if at >= 0 && at < len(newcomers) {
			moved := *from
			moved.Cluster, moved.Key, moved.Source = newcomers[at].Cluster, newcomers[at].Key, newcomers[at].Source
			succeeded[i], newcomers = &moved, slices.Delete(newcomers, at, at+1)
		}
	}
	return succeeded
}

// without returns the deployments that the other revision does not have.
func without(deployments, others []*deployment.Deployment) []*deployment.Deployment {
	known := sets.New[deploymentID]()
	for _, d := range others {
		known.Insert(idOf(d))
	}
	return slices.DeleteFunc(slices.Clone(deployments), func(d *deployment.Deployment) bool { return known.Has(idOf(d)) })
}

// likeliestSuccessor returns the index of the newcomer that has most of an orphan's objects, and at least half of them, or -1.
// One with the orphan's key, in a cluster that gained or lost its name, comes first.
func likeliestSuccessor(orphan *deployment.Deployment, newcomers []*deployment.Deployment, contents map[*deployment.Deployment]sets.Set[finding.Subject]) int {
	own := subjectsOf(orphan)
	best, most := -1, max(len(own)-1, 0)/2
	for i, d := range newcomers {
		if d.Key == orphan.Key && (d.Cluster == "" || orphan.Cluster == "") {
			return i
		}
		if shared := len(own.Intersection(contents[d])); shared > most {
			best, most = i, shared
		}
	}
	return best
}

func subjectsOf(d *deployment.Deployment) sets.Set[finding.Subject] {
	subjects := sets.New[finding.Subject]()
	for _, manifest := range d.Objects {
		if object := manifest.Object; object != nil && !manifest.Implied {
			subjects.Insert(finding.Subject{Kind: object.GetKind(), Namespace: cmp.Or(object.GetNamespace(), d.Client.Namespace), Name: object.GetName()})
		}
	}
	return subjects
}
