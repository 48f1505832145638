// Package deployment says who sends which objects to which cluster. It is all that
// the rest of the program knows of kubectl, Helm, Flux and Argo CD.
package deployment

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// Deployment is a set of objects that one client sends together.
type Deployment struct {
	// Source names what built the objects: "kustomization overlays/prod". It is empty for plain files.
	Source string
	// Key is the same for one deployment in two revisions of a repository, and is unique within a cluster.
	Key    string
	Client Client
	// Objects is in the order of the report. An item with a Fault stands for what could not be read or built.
	Objects []Object
	// Declared is the object that asks for it, and Declarer names that. They are zero where no deployer does.
	Declared *input.Item
	Declarer finding.Subject
	// WaitsFor holds the Key of each deployment that must be applied before its deployer starts on this one.
	WaitsFor []string
	// Uses holds the files and the folders that it is built from.
	Uses []string
	// Values holds those of each chart that it renders, merged, if the reading was asked to keep them.
	Values []json.RawMessage
	// Holes holds what hides every fault of it, such as the lack of any sign that it is sent.
	Holes sight.Holes
	// Strays holds those of its files and folders that lie beside a cluster's, though nothing leads to them.
	Strays []string
	// IsLoose is set for plain files that go together only because nothing says otherwise.
	IsLoose bool
	// Prunes is set if the client deletes an object that it sent before and no longer has.
	Prunes bool
	// DeletesWith, if set, reports whether the client deletes an object once the Declared one is deleted. Otherwise Prunes says.
	DeletesWith func(*unstructured.Unstructured) bool
	// Findings holds what is wrong with the deployment as a whole.
	Findings []finding.Finding
}

// IsWhole reports whether every object could be read or built.
func (d *Deployment) IsWhole() bool {
	return !slices.ContainsFunc(d.Objects, func(object Object) bool { return object.Fault != nil })
}

// Faults returns what kept some of its objects from being read or built.
func (d *Deployment) Faults() (faults []finding.Finding) {
	for _, object := range d.Objects {
		if object.Fault != nil {
			faults = append(faults, *object.Fault)
		}
	}
	return faults
}

// Client is the program that sends the objects. The zero value is kubectl, as the command line describes it.
type Client struct {
	// User is the name that it acts under. If it is empty, the command line's identity is used.
	User string
	// Namespace is that of objects which name none. If it is empty, the command line's is used.
	Namespace string
	// Administrator names it where it has no User, and its account is taken to have every right.
	Administrator string
	// DryRunsLocally is set if its dry run of a stage asks only whether each kind is served.
	DryRunsLocally bool
	// NoNamespace, if set, is the client's refusal of a namespaced object that names no namespace.
	NoNamespace string
	// Method is zero where nothing says how the client is run. The command line's flags then override the fields below.
	Method       Method
	FieldManager string
	// ForceConflicts takes over the fields that other managers own.
	ForceConflicts bool
	// FieldValidation is Strict, Warn or Ignore; empty means Strict.
	FieldValidation string
	// KeepsToNamespace refuses an object that names another namespace than the one that is given, as kubectl does.
	KeepsToNamespace bool
	// AdoptsOwnFields takes over, in a server-side apply, the fields that the client wrote by other methods.
	AdoptsOwnFields bool
	// AdoptsAppliedFields takes over, after a server-side apply, the fields that any client-side apply wrote.
	AdoptsAppliedFields bool
	// RefusesShared is set if it sends nothing while another deployment holds one of its objects.
	RefusesShared bool
	// QuoteHint, if set, replaces the advice to put a number or a boolean in quotes.
	QuoteHint string
}

// Method is the kind of request by which a client writes an object.
type Method int

// The methods. The zero value leaves the choice to the client, and then to the command line.
const (
	// ServerSide is a server-side apply.
	ServerSide Method = iota + 1
	// ClientSide is a create, or a patch from three versions, as plain `kubectl apply` makes.
	ClientSide
	// ThreeWay is ClientSide for a client that keeps what it last sent elsewhere than in an annotation, as Helm 3 does.
	ThreeWay
	// Replace is a create, or an update of the whole object.
	Replace
)

// Object is one object of a deployment, and how the client treats it.
type Object struct {
	*input.Item
	// File is the plain file that holds it. It is zero for the output of a build.
	File input.File
	// Wave orders the objects: all of a lower wave are stored before any of a higher one.
	Wave int
	// Stage, if set, numbers the objects that the client tries together in a dry run, before it sends any of them or of a later stage.
	Stage int
	// SkipsDryRun is set if the dry run of its stage cannot fail for its kind.
	SkipsDryRun bool
	// Method overrides the client's.
	Method Method
	// IfPresent says what the client does when the cluster has the object already.
	IfPresent IfPresent
	// Kept is set for an object that the client never prunes.
	Kept bool
	// Implied is set for an object that the client makes by itself. It has a result only if it is not allowed.
	Implied bool
	// DeletedAfter is a wave after which the client deletes the object, as it does a hook. Zero means never.
	DeletedAfter int
	// Skipped, if set, is why the client never sends the object. It is not pruned either.
	Skipped string
	// Refusal, if set, returns the client's own reason not to send the object, or "".
	// It is given the namespace that the object goes to, which is empty for a cluster-scoped kind.
	Refusal func(namespace string) string
	// Objection, if set, returns the client's reason not to write over a stored object, or "".
	// It is not asked about an object that the same deployment stored in the base revision, or one that we only assumed.
	Objection func(stored *unstructured.Unstructured) string
	// Adapt, if set, returns what the client sends once it has read the cluster, and a choice that overrides IfPresent unless it is Update.
	Adapt func(Versions) (*unstructured.Unstructured, IfPresent)
}

// IsOrdinary is false for hooks and whatever else a client sends around the objects that it manages.
func (o *Object) IsOrdinary() bool {
	return !o.Implied && (o.IfPresent == Update || o.IfPresent == RecreateIfRefused)
}

// Versions is what a client knows of an object as it sends it. None of them may be changed.
type Versions struct {
	Manifest *unstructured.Unstructured
	// Stored and LastSent return nil if the cluster, or the deployment's base revision, lacks the object.
	Stored, LastSent func() *unstructured.Unstructured
}

// IfPresent is what a client does with an object that exists.
type IfPresent int

// The choices.
const (
	// Update changes the stored object.
	Update IfPresent = iota
	// Recreate deletes it first, as for a hook. Such an object may have a generateName in place of a name.
	Recreate
	// RecreateIfRefused deletes it first if the server finds the change invalid or in conflict.
	RecreateIfRefused
	// Leave sends nothing.
	Leave
)

// Stamp sets labels and annotations as deployers do, over any of the same keys. Metadata of the wrong type stays, to be refused.
func Stamp(object *unstructured.Unstructured, labels, annotations map[string]string) {
	metadata, _ := object.Object["metadata"].(map[string]any)
	for field, marks := range map[string]map[string]string{"labels": labels, "annotations": annotations} {
		if metadata != nil && metadata[field] == nil && len(marks) > 0 {
			metadata[field] = map[string]any{}
		}
		if entries, ok := metadata[field].(map[string]any); ok {
			for key, value := range marks {
				entries[key] = value
			}
		}
	}
}
