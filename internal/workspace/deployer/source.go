package deployer

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// GitSource is a path within a repository.
type GitSource struct {
	// Git has no URL if the object that holds it is not in the input.
	lock.Git
	// Name tells apart the sources whose URL is unknown.
	Name string
	// Pinned is set if the revision is a tag or a commit, whose files may differ from those that we see.
	Pinned bool
	// Likely is set if a convention says that the source is this repository.
	Likely bool
	Path   string
}

// Folder is a path of a source, ready to be read.
type Folder struct {
	Files *confine.Files
	// Top is the top of the source, and Path lies within it. Path may be a file.
	Top, Path string
}

// Elsewhere is the doubt about a source that is neither this repository nor one that can be pulled.
var Elsewhere = finding.Doubt{Label: "come from a source that is not here", Remedy: "add the source's object to the input"}

// Resolve finds a path in this repository, or in what was pulled. The finding is
// a denial if the path is certainly missing, and otherwise says why it is unknown.
func (s *Site) Resolve(source GitSource, place finding.Place) (Folder, *finding.Finding) {
	if folder, fault, isHere := s.Here(source, place); isHere {
		return folder, fault
	}
	if source.URL == "" {
		return Folder{}, Elsewhere.At(place, source.Name+" is not in the input, and nothing shows that it is this repository")
	}
	tree, fault := s.Pulled.Git(source.Git)
	return Within(tree, fault, source.Path, place)
}

// Within returns a path of what the store of pulled sources gave.
func Within(tree lock.Tree, notPulled *finding.Finding, within string, place finding.Place) (Folder, *finding.Finding) {
	if notPulled != nil {
		placed := *notPulled
		placed.Place = place
		return Folder{}, &placed
	}
	folder := Folder{Files: tree.Files, Top: tree.Top, Path: join(tree.Top, within)}
	if !folder.Files.Exists(folder.Path) {
		missing := finding.Refusal(place, fmt.Sprintf("path not found: the source has no %s at %s", within, tree.Revision))
		return Folder{}, sight.Weigh(missing, sight.Basis{}, input.InAbsentSubmodule(folder.Files, folder.Path))
	}
	return folder, nil
}

// UsualBranches are taken to be the one that a change is for. So is the branch that the root was read from.
var UsualBranches = []string{"", "HEAD", "main", "master"}

// Here is Resolve for this repository alone. A source is this repository if its URL is one
// of the checkout's remotes, if its path exists here, or if the path of the root's source does.
func (s *Site) Here(source GitSource, place finding.Place) (folder Folder, fault *finding.Finding, isHere bool) {
	id := cmp.Or(repositoryOf(source.URL), source.Name)
	branch := id + "@" + source.Revision
	top, branchTop := s.walk.local[id], s.walk.local[branch]
	known := top
	s.answers = append(s.answers, func() bool {
		return isHere && fault == nil || s.walk.local[id] == known && s.walk.local[branch] == branchTop
	})

	tops := s.walk.tops
	if s.step.parent != nil {
		tops = tops[:1]
	}
	// Every repository has a top, so that path says nothing about which one is meant.
	isTop := join("", source.Path) == ""
	switch at := slices.IndexFunc(tops, func(top string) bool { return s.Files.Exists(join(top, source.Path)) }); {
	case source.URL != "" && slices.Contains(s.walk.remotes(), id):
		top = tops[0]
	case top != "":
	case sight.HasPlaceholder(source.Path):
	case at >= 0 && (!isTop || source.Likely):
		top = tops[at]
	default:
		return Folder{}, nil, false
	}

	folder = Folder{Files: s.Files, Top: top, Path: join(top, source.Path)}
	refusal := s.Files.Check(folder.Path)
	switch missing := "path not found: this repository has no " + source.Path; {
	case sight.HasPlaceholder(source.Path):
		return Folder{}, finding.Placeholder.At(place, "the path "+source.Path+" holds a placeholder that has no value"), true
	case refusal != nil:
		return Folder{}, finding.Refusal(place, fmt.Sprintf("%s is not read: %v", source.Path, confine.Cause(refusal))), true
	case input.InAbsentSubmodule(s.Files, folder.Path) != nil:
		return Folder{}, finding.NotBuilt.At(place, source.Path+" is in a submodule that is not checked out"), true
	case s.Files.Exists(folder.Path):
		s.local[id], s.local[branch] = top, top
		return folder, nil, true
	case source.Pinned, !slices.Contains(UsualBranches, source.Revision) && s.walk.local[branch] == "":
		return Folder{}, nil, false // That revision may have what ours lacks.
	case folder.EmptyAbove(folder.Path) != "":
		return Folder{}, finding.NotBuilt.At(place, missing+"; its folder is empty, as a submodule is before it is checked out"), true
	default:
		return Folder{}, sight.Weigh(finding.Refusal(place, missing), sight.Basis{}, input.NotCheckedOut(s.Files, folder.Path)), true
	}
}

// EmptyAbove returns the empty folder below the top in which a missing path would lie, or "".
func (f Folder) EmptyAbove(missing string) string {
	for parent := filepath.Dir(missing); len(parent) > len(f.Top); parent = filepath.Dir(parent) {
		if entries, err := f.Files.ReadDir(parent); err == nil && len(entries) == 0 {
			return parent
		}
	}
	return ""
}

// join keeps a path within a top, as the deployers do.
func join(top, within string) string {
	return filepath.Join(top, filepath.FromSlash(strings.TrimPrefix(path.Join("/", within), "/")))
}

var gitAddress = regexp.MustCompile(`^(?:[a-z+]+://)?(?:[^@/]*@)?([^:/]*)(?::\d+/|[:/])/*(.*?)(?:\.git)?/*$`)

// repositoryOf gives one name to the HTTPS, SSH and scp forms of a URL.
func repositoryOf(url string) string {
	return gitAddress.ReplaceAllString(strings.ToLower(url), "$1/$2")
}

// Tops returns the folders that may be the top of the repository that holds a folder, outermost first.
// The checkout is the first. The others are given only if the repository may lie within another, as examples do.
func Tops(files *confine.Files, folder string, mayBeNested bool) []string {
	tops := []string{folder}
	for checkout := files.Checkout(folder); files.Real(folder) != checkout; {
		parent := filepath.Join(folder, "..")
		if files.Real(parent) == files.Real(folder) || files.Check(parent) != nil {
			break
		}
		folder = parent
		tops = append(tops, folder)
	}
	slices.Reverse(tops)
	if !mayBeNested {
		return tops[:1]
	}
	return tops
}

// Lead is a folder of this repository that a followed object names. Both paths are real.
type Lead struct{ Top, Path string }

// Leads finds a followed object's paths here. It does not ask which source they are in.
func Leads(files *confine.Files, tops, paths []string) []Lead {
	var leads []Lead
	for _, within := range paths {
		if at := slices.IndexFunc(tops, func(top string) bool { return files.Exists(join(top, within)) }); at >= 0 {
			leads = append(leads, Lead{Top: files.Real(tops[at]), Path: files.Real(join(tops[at], within))})
		}
	}
	return leads
}
