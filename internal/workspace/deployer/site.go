package deployer

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/secret"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
	"github.com/kubeverdict/kubeverdict/internal/workspace/kustomize"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// Tools is what builds the deployments of one revision.
type Tools struct {
	Files     *confine.Files
	Pool      *render.Pool
	Kustomize *kustomize.Builder
	Helm      *helm.Renderer
	Pulled    *lock.Store
	Veil      *secret.Veil
	// Variables holds those of --var and of the configuration.
	Variables map[string]string
}

// Site is what a deployer sees from one object. It serves one call of Follow.
type Site struct {
	*Tools
	// Namespace is that of the followed object, also if the object names none.
	Namespace string
	// Parent holds whatever we have not seen that may patch the followed object, or add to its cluster.
	Parent sight.Holes

	walk *walk
	step *step
	// answers holds, for each question that was asked, a test of whether its answer still stands.
	answers []func() bool
	// local holds the top of each source that was found to be this repository.
	local map[string]string
}

// Weigh returns the verdict on a deployer's refusal of the followed object, or of what that says to do.
func (s *Site) Weigh(refusal *finding.Finding, basis sight.Basis) *finding.Finding {
	return sight.Weigh(refusal, basis, s.step.item.Holes, s.Parent)
}

// Refuse returns a deployer's objection to a field. It is only a doubt if the object may be changed before the deployer reads it.
func (s *Site) Refuse(at objpath.Path, message string) *finding.Finding {
	return s.Weigh(finding.Refusal(s.step.item.Locate(at), message), sight.Field(at))
}

// Key is the same for the followed object in two revisions, and differs between objects and between clusters.
func (s *Site) Key() string {
	return s.walk.nameOf(s.step.cluster) + ": " + s.step.String()
}

// Find returns an object of the same cluster, or else of the state; nil if there is none.
// The caller must not change it.
func (s *Site) Find(ref Ref) *input.Item {
	find := func() *input.Item { return s.walk.find(s.step.cluster, ref) }
	found := find()
	s.answers = append(s.answers, func() bool { return sameObject(found, find()) })
	return found
}

// FindAnywhere is Find, and then takes the object from any file of the repository, if they all agree on it.
// It suits what says where things come from, which people often apply by hand.
func (s *Site) FindAnywhere(ref Ref) *input.Item {
	if found := s.Find(ref); found != nil {
		return found
	}
	candidates := s.walk.Repository().candidates(ref)
	differs := func(other *input.Item) bool {
		return !reflect.DeepEqual(other.Object.Object["spec"], candidates[0].Object.Object["spec"])
	}
	if len(candidates) == 0 || slices.ContainsFunc(candidates, differs) {
		return nil
	}
	return candidates[0]
}

// List returns the objects of a kind in the same cluster and in the state, in order of namespace and name.
func (s *Site) List(kind schema.GroupKind) []*input.Item {
	list := func() []*input.Item { return s.walk.list(s.step.cluster, kind) }
	found := list()
	s.answers = append(s.answers, func() bool { return slices.EqualFunc(found, list(), sameObject) })
	return found
}

// Read returns the objects of plain files, as they will be once they are decrypted.
// A file that holds no object is skipped.
func (s *Site) Read(folder Folder, paths []string) (items []*input.Item, skipped []input.Skipped) {
	files := make([]input.File, len(paths))
	for i, path := range paths {
		files[i] = input.File{Path: path, From: folder.Files}
	}
	for _, manifest := range input.ReadManifests(files, nil) {
		if manifest.Skip != "" {
			skipped = append(skipped, input.Skipped{File: manifest.Path, Reason: manifest.Skip})
		}
		for _, item := range manifest.Items {
			item.SetAsideCiphertext()
		}
		items = append(items, manifest.Items...)
	}
	return items, skipped
}

// LocateWithin returns the line of a value within the YAML text that an object holds at a path.
// If the text is not a block in a file, it returns the line of the text as a whole.
func (s *Site) LocateWithin(item *input.Item, text, value objpath.Path) finding.Place {
	place := item.Locate(text)
	data, _ := s.Files.ReadFile(place.File) // Without the file, the place is as near as we get.
	for _, written := range input.Parse(input.File{Path: place.File, Named: true}, data).Items {
		if written.Object == nil || written.Locate(text).Line != place.Line {
			continue
		}
		if within, found := LocateInBlock(written, text, value); found {
			return within
		}
	}
	return place
}

// LocateInBlock is LocateWithin for an item that is as its file has it.
func LocateInBlock(item *input.Item, text, value objpath.Path) (_ finding.Place, found bool) {
	for _, document := range item.Document.Embedded(slices.Concat(item.Root, text)) {
		if place, exact := document.Locate(value); exact {
			return place, true
		}
	}
	return finding.Place{}, false
}

func (s *Site) answersStand() bool {
	return !slices.ContainsFunc(s.answers, func(stands func() bool) bool { return !stands() })
}

func sameObject(a, b *input.Item) bool {
	return a == b || a != nil && b != nil && reflect.DeepEqual(a.Object.Object, b.Object.Object)
}
