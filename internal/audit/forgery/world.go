package forgery

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// world is a cluster, with the indexes that every part of the search reads.
type world struct {
	cluster Cluster
	rbac
	actors    map[holder]*actor
	resources map[schema.GroupVersionKind]server.Resource
	workloads map[string][]controller.Workload
	classes   *classes
	// given holds the objects of each kind, in any version, also if it is not served.
	given  map[schema.GroupKind][]server.Object
	owners *owners
	nfd    *nodeFeatures
	sync   *labelSync
	// assumed holds the objects that we added to the cluster.
	assumed []server.Object
	// standIns holds a CRD for each kind that counts as served, though the input has none.
	standIns map[schema.GroupVersionKind][]server.Object
	// someNode stands for the Node of a route that has no reason to choose one.
	someNode string
}

func newWorld(cluster Cluster, alike *classes) *world {
	w := &world{
		cluster: cluster, rbac: newRBAC(cluster.Server), workloads: controller.Workloads(cluster.Server), classes: alike,
		actors: map[holder]*actor{}, resources: map[schema.GroupVersionKind]server.Resource{}, standIns: map[schema.GroupVersionKind][]server.Object{},
		given: map[schema.GroupKind][]server.Object{}, someNode: "any-node",
	}
	for _, object := range cluster.Given {
		kind := object.GroupVersionKind().GroupKind()
		w.given[kind] = append(w.given[kind], object)
	}
	return w
}
