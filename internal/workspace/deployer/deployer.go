// Package deployer follows the objects that tell a GitOps controller what to deploy,
// from their roots into clusters. It defines the one interface that each such controller has.
package deployer

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// Deployer is a controller that deploys what some objects describe.
type Deployer interface {
	// Describe is asked about each object, so it must cost nothing.
	Describe() Info
	// Paths returns the folders that an object names within its sources, as they are written.
	// They only help to tell a root from what a root leads to, so the list may be incomplete.
	Paths(object *unstructured.Unstructured) []string
	// Follow builds what an object deploys. It may be called for several objects at once, and
	// again for one object if the site later gains something that it looked for. It must not change the item.
	Follow(site *Site, item *input.Item) Target
	// Treat honours the deployer's annotations on an object that no deployer names, since they show how it is meant to be sent.
	Treat(object *deployment.Object)
}

// Info is what the rest of the program must know of a Deployer.
type Info struct {
	// Kinds holds those whose objects tell it what to deploy.
	Kinds []schema.GroupKind
	// Tasks holds what it has a child process do.
	Tasks []render.Handler
	// Rules holds those of its own findings.
	Rules []*finding.Rule
	// Linked holds the kinds that Definition knows.
	Linked []schema.GroupKind
	// Definition, if set, makes the CRD of one of its own kinds, and says where that came from. The CRD is nil for any other kind.
	Definition func(kind schema.GroupKind, versions []string) (*apiextensionsv1.CustomResourceDefinition, string)
}

// Target is the deployment that an object leads to. Its own objects are followed in turn.
type Target struct {
	// If the Deployment has no Key or no Source, it gets the name of the object that led to it. What it Uses is not judged again alone.
	deployment.Deployment
	// Destination names another cluster than the one that holds the object; it is empty for that one.
	Destination string
	// After holds the followed objects whose deployments go first.
	After []Dependency
	// Skipped holds what the deployer passes over.
	Skipped []input.Skipped
}

// Dependency is a followed object that another waits for.
type Dependency struct {
	Ref
	// Place is where the wait is written.
	Place func() finding.Place
}

// Ref names an object.
type Ref struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// String names the object as people do: "Kustomization flux-system/apps".
func (r Ref) String() string {
	return r.subject().String()
}

func (r Ref) subject() finding.Subject {
	return finding.Subject{Kind: r.Kind.Kind, Namespace: r.Namespace, Name: r.Name}
}

// Failed returns the target of an object that cannot be followed.
func Failed(fault *finding.Finding) (target Target) {
	target.Fail(fault)
	return target
}

// Fail adds the reason for which a part is not deployed.
func (t *Target) Fail(fault *finding.Finding) {
	t.Objects = append(t.Objects, deployment.Object{Item: input.Unreadable(fault)})
}

func kindOf(item *input.Item) schema.GroupKind {
	return item.Object.GroupVersionKind().GroupKind()
}
