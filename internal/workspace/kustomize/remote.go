package kustomize

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// maxRemoteDepth bounds a chain of remote bases, and so ends a loop of them.
const maxRemoteDepth = 10

var credentials = regexp.MustCompile(`://[^/@]*@`)

// replaceRemotes puts what was pulled in the place of each URL. A resource that was not pulled is left out.
func (p *plan) replaceRemotes(k *kustomization) {
	for _, ref := range k.references {
		switch {
		case !ref.isRemote || ref.field == "helmCharts":
		case ref.isResource():
			p.replaceResource(ref, p.remoteObjects(ref.text, p.place(ref)))
		default:
			p.replaceRemotePart(ref)
		}
	}
}

// replaceRemotePart is for what changes other objects, so that without it nothing can be built.
func (p *plan) replaceRemotePart(ref *reference) {
	place := p.place(ref)
	key, address := path.Base(ref.text), ref.text
	if !remote.MatchString(ref.text) {
		key, address, _ = strings.Cut(ref.text, "=")
	}
	if !ref.isPatch() && ref.field != "configMapGenerator" {
		message := credentials.ReplaceAllString(address, "://") + " is remote, and a remote entry of " + ref.field + " is not pulled"
		p.goWithout(ref, finding.NotBuilt.At(withoutCredentials(place), message))
		return
	}
	data, fault := p.builder.Pulled.File(address)
	if fault != nil {
		p.goWithout(ref, placed(fault, place))
		return
	}
	name := p.addFile(ref.in, data)
	p.edit(ref.in, func(edited *types.Kustomization) {
		replace(edited.PatchesStrategicMerge, types.PatchStrategicMerge(ref.text), types.PatchStrategicMerge(name)) //nolint:staticcheck // People still write the field.
		for _, patches := range [][]types.Patch{edited.Patches, edited.PatchesJson6902} {                           //nolint:staticcheck // As above.
			for i := range patches {
				if patches[i].Path == ref.text {
					patches[i].Path = name
				}
			}
		}
		for _, generator := range edited.ConfigMapGenerator {
			replace(generator.FileSources, ref.text, key+"="+name)
			replace(generator.EnvSources, ref.text, name)
		}
	})
}

// goWithout drops a component or a patch of the root, which acts only once all resources are read. Any other part stops the build.
func (p *plan) goWithout(ref *reference, why *finding.Finding) {
	if ref.in != p.kustomizations[0] || !why.IsUnknown() || !ref.isPatch() && ref.field != "components" {
		p.fault = cmp.Or(p.fault, why)
		return
	}
	p.lacksOnlyComponents = !ref.isPatch() && (p.unpulled == nil || p.lacksOnlyComponents)
	p.unpulled = cmp.Or(p.unpulled, why)
	p.edit(ref.in, func(edited *types.Kustomization) {
		if edited.Components = slices.DeleteFunc(edited.Components, func(entry string) bool { return entry == ref.text }); ref.isPatch() {
			edited.Patches, edited.PatchesStrategicMerge, edited.PatchesJson6902 = nil, nil, nil //nolint:staticcheck // As above.
		}
	})
}

func replace[T comparable](list []T, old, with T) {
	if i := slices.Index(list, old); i >= 0 {
		list[i] = with
	}
}

// remoteObjects returns the objects at a URL, all placed at the line that names it.
// A remote base is built by itself, so that it can read nothing of the repository.
func (p *plan) remoteObjects(address string, place finding.Place) []*input.Item {
	place = withoutCredentials(place)
	failed := func(fault *finding.Finding) []*input.Item {
		return []*input.Item{input.Unreadable(placed(fault, place))}
	}
	var items []*input.Item
	switch base, isGit := parseGit(address); {
	case !isGit, base.mayBeFile && p.builder.Pulled.IsFile(address, base.Git):
		data, fault := p.builder.Pulled.File(address)
		if fault != nil {
			return failed(fault)
		}
		items = input.Parse(input.File{Path: place.File, Named: true}, data).Items
	case p.request.depth == maxRemoteDepth:
		return failed(finding.NotChecked.At(place, fmt.Sprintf("remote bases are nested more than %d deep, which is the limit", maxRemoteDepth)))
	default:
		tree, fault := p.builder.Pulled.Git(base.Git)
		if fault != nil {
			return failed(fault)
		}
		folder := filepath.Join(tree.Top, filepath.FromSlash(path.Join("/", base.folder)))
		built := p.builder.Build(Request{Files: tree.Files, Folder: folder, Within: tree.Top, Charts: p.request.Charts, depth: p.request.depth + 1})
		if items = built.Items; len(built.Charts) > 0 {
			p.result.Charts = append(p.result.Charts, place)
		}
	}
	for _, item := range items {
		item.Origin = func(objpath.Path) finding.Place { return place }
		if item.Fault != nil {
			item.Fault = placed(item.Fault, place)
		}
	}
	return items
}

func placed(fault *finding.Finding, place finding.Place) *finding.Finding {
	moved := *fault
	moved.Place = withoutCredentials(place)
	return &moved
}

func withoutCredentials(place finding.Place) finding.Place {
	place.Excerpt = credentials.ReplaceAllString(place.Excerpt, "://")
	return place
}

// gitBase is a folder of a remote repository.
type gitBase struct {
	lock.Git
	folder string
	// mayBeFile is set if nothing in the address speaks of Git. kustomize first asks for it as a file.
	mayBeFile bool
}

var gitHost = regexp.MustCompile(`(?i)^(?:[a-z]+://[^/]*/|[\w.-]+@[\w.-]+[:/]|github\.com[:/])`)

// parseGit splits an entry by the rules of kustomize's "remote targets", whose parser is internal to it.
// It reports false for a URL that names one file.
func parseGit(entry string) (gitBase, bool) {
	address, rawQuery, _ := strings.Cut(strings.TrimPrefix(entry, "git::"), "?")
	query, _ := url.ParseQuery(rawQuery) // kustomize too goes on without a query that does not parse.
	host := gitHost.FindString(address)
	rest := address[len(host):]
	base := gitBase{Git: lock.Git{Revision: cmp.Or(query.Get("ref"), query.Get("version"))}}

	var repository string
	switch segments := strings.SplitN(rest, "/", 3); {
	case strings.Contains(rest, "_git/"):
		before, after, _ := strings.Cut(rest, "_git/")
		name, folder, _ := strings.Cut(after, "/")
		repository, base.folder = before+"_git/"+name, strings.TrimPrefix(folder, "/")
	case strings.Contains(rest, "//"):
		repository, base.folder, _ = strings.Cut(rest, "//")
	case strings.Contains(rest+"/", ".git/"):
		repository, base.folder, _ = strings.Cut(rest+"/", ".git/")
		repository, base.folder = repository+".git", strings.TrimSuffix(base.folder, "/")
	case strings.HasPrefix(host, "http") && (len(segments) < 2 || isManifest(rest) || strings.Contains(host, "raw.") || strings.Contains(rest, "/releases/")):
		return gitBase{}, false
	default:
		repository, base.mayBeFile = rest, strings.HasPrefix(entry, "http")
		if len(segments) == 3 {
			repository, base.folder = segments[0]+"/"+segments[1], segments[2]
		}
	}
	if strings.HasPrefix(strings.ToLower(host), "github.com") {
		host = "https://github.com/"
	}
	base.URL = host + repository
	return base, true
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name))
}
