package flux

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

// bootstrapName is what `flux bootstrap` and the Flux Operator call the source of the repository that they are given.
const bootstrapName = "flux-system"

// artifact is a path within what a source holds.
type artifact struct {
	deployer.Folder
	// ignore holds the source's own patterns of files to leave out.
	ignore string
	// sparse holds the only folders that are checked out, if there are any.
	sparse []string
	// unseen is set if the source's object is not in the input, and so may have patterns that we do not know.
	unseen sight.Holes
	// isCommitted is set for a Git source. An image or a bucket may hold what a pipeline has added.
	isCommitted bool
	// holes holds the files that the source adds from elsewhere.
	holes sight.Holes
}

func (f followed) sourceRef(kind, namespace, name string) deployer.Ref {
	return f.ref(sourcev1.GroupVersion.WithKind(kind).GroupKind(), namespace, name)
}

// source decodes a source object, and reports whether there is one.
func (f followed) source(ref deployer.Ref, into any) bool {
	item := f.site.FindAnywhere(ref)
	return item != nil && decode(item, into)
}

func absent(ref deployer.Ref, place finding.Place) *finding.Finding {
	return deployer.Elsewhere.At(place, ref.String()+" is not in the input")
}

func unresolved(ref deployer.Ref, place finding.Place) *finding.Finding {
	return finding.Placeholder.At(place, "what is to be fetched from "+ref.String()+" holds a placeholder that has no value")
}

// resolve finds a path of a source.
func (f followed) resolve(ref deployer.Ref, within string, place finding.Place) (artifact, *finding.Finding) {
	switch ref.Kind.Kind {
	case sourcev1.GitRepositoryKind:
		found, fault := f.resolveGit(ref, within, place)
		if fault == nil {
			fault = contentsOf(found).whyLacks(segmentsOf(found.Top, found.Path), func() finding.Place { return place })
		}
		return found, fault
	case sourcev1.ExternalArtifactKind:
		return f.resolveGenerated(ref, within, place)
	}
	// A pipeline may publish this repository as an image or in a bucket, whole or in part.
	folder, fault, isHere := f.site.Here(deployer.GitSource{Name: ref.String(), Path: within, Pinned: true}, place)
	if isHere {
		return artifact{Folder: folder}, fault
	}
	if ref.Kind.Kind != sourcev1.OCIRepositoryKind {
		return artifact{}, deployer.Elsewhere.At(place, ref.String()+" is of a kind that is not pulled")
	}
	wanted, ignore, fault := f.image(ref, place)
	if fault != nil {
		return artifact{}, fault
	}
	tree, fault := f.site.Pulled.Artifact(wanted)
	folder, fault = deployer.Within(tree, fault, within, place)
	return artifact{Folder: folder, ignore: ignore}, fault
}

// image returns what an OCIRepository pulls, and its patterns of files to leave out.
func (f followed) image(ref deployer.Ref, place finding.Place) (wanted lock.Artifact, ignore string, _ *finding.Finding) {
	var image sourcev1.OCIRepository
	if !f.source(ref, &image) {
		return wanted, "", absent(ref, place)
	}
	at := ptr.Deref(image.Spec.Reference, sourcev1.OCIRepositoryRef{})
	wanted = lock.Artifact{URL: image.Spec.URL, Version: cmp.Or(at.Digest, lock.Range(at.SemVer), at.Tag, "latest"), Layer: image.GetLayerMediaType()}
	if at.Digest == "" && at.SemVer != "" {
		wanted.Filter = at.SemverFilter
	}
	if sight.HasPlaceholder(wanted.URL, wanted.Version) {
		return wanted, "", unresolved(ref, place)
	}
	return wanted, ptr.Deref(image.Spec.Ignore, ""), nil
}

func (f followed) resolveGit(ref deployer.Ref, within string, place finding.Place) (artifact, *finding.Finding) {
	source := deployer.GitSource{Name: ref.String(), Path: within, Likely: ref.Name == bootstrapName}
	var repository sourcev1.GitRepository
	if f.source(ref, &repository) {
		at := ptr.Deref(repository.Spec.Reference, sourcev1.GitRepositoryRef{})
		source.URL, source.Revision = repository.Spec.URL, cmp.Or(at.Commit, at.Name)
		if source.Revision == "" {
			source.Semver = at.SemVer
		}
		if source.Semver == "" {
			source.Revision = cmp.Or(source.Revision, at.Tag, at.Branch, "master")
		}
		source.IsBranch = at.Commit+at.Name+at.SemVer+at.Tag == ""
		source.Pinned = at.Commit+at.SemVer+at.Tag != "" || strings.HasPrefix(at.Name, "refs/tags/") || len(repository.Spec.Include) > 0
	}
	found := artifact{ignore: ptr.Deref(repository.Spec.Ignore, ""), sparse: repository.Spec.SparseCheckout, isCommitted: true}
	if source.URL == "" {
		found.unseen = sight.Holes{sight.Without(deployer.Elsewhere, "the patterns of "+ref.String()+", which is not in the input")}
	}
	if len(repository.Spec.Include) > 0 {
		found.holes = sight.Holes{sight.Without(deployer.Elsewhere, "the other repositories that the source includes, which are not read")}
	}
	var fault *finding.Finding
	if !sight.HasPlaceholder(source.URL, source.Revision, source.Semver) {
		if found.Folder, fault = f.site.Resolve(source, place); fault == nil && !source.Pinned {
			fault = found.whyNotCheckedOut(place)
		}
		return found, fault
	}
	folder, fault, isHere := f.site.Here(source, place)
	if !isHere {
		return artifact{}, unresolved(ref, place)
	}
	found.Folder = folder
	return found, fault
}

// whyNotCheckedOut returns the refusal of a source whose sparseCheckout names a folder that its repository lacks.
func (a artifact) whyNotCheckedOut(place finding.Place) *finding.Finding {
	for _, folder := range a.sparse {
		if onDisk := filepath.Join(a.Top, path.Join("/", folder)); !a.Files.Exists(onDisk) && !sight.HasPlaceholder(folder) {
			fault := finding.Refusal(place, fmt.Sprintf("its source fails: sparse checkout dir '%s' does not exist in repository", folder))
			return sight.Weigh(fault, sight.Basis{}, input.NotCheckedOut(a.Files, onDisk))
		}
	}
	return nil
}

// artifactGenerator is the part that we read of source-watcher's kind, which makes ExternalArtifacts of other sources.
type artifactGenerator struct {
	Spec struct {
		Sources   []generatorSource `json:"sources"`
		Artifacts []struct {
			Name string          `json:"name"`
			Copy []copyOperation `json:"copy"`
		} `json:"artifacts"`
	} `json:"spec"`
}

type generatorSource struct {
	Alias     string `json:"alias"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type copyOperation struct {
	From    string   `json:"from"`
	To      string   `json:"to"`
	Exclude []string `json:"exclude"`
}

var artifactGeneratorKind = schema.GroupKind{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator"}

// resolveGenerated follows an ExternalArtifact that is a plain cut from one source, so that it can be built in place.
func (f followed) resolveGenerated(ref deployer.Ref, within string, place finding.Place) (artifact, *finding.Finding) {
	for _, item := range f.site.List(artifactGeneratorKind) {
		var generator artifactGenerator
		if !decode(item, &generator) || cmp.Or(item.Object.GetNamespace(), ref.Namespace) != ref.Namespace {
			continue
		}
		for _, made := range generator.Spec.Artifacts {
			if made.Name != ref.Name {
				continue
			}
			alias, top := commonTop(made.Copy)
			for _, from := range generator.Spec.Sources {
				if alias == "@"+from.Alias && from.Kind != sourcev1.ExternalArtifactKind {
					return f.resolve(f.sourceRef(from.Kind, cmp.Or(from.Namespace, ref.Namespace), from.Name), path.Join(top, within), place)
				}
			}
			return artifact{}, deployer.Elsewhere.At(place, fmt.Sprintf("%s rearranges or merges files, which is not modelled", ref))
		}
	}
	return artifact{}, absent(ref, place)
}

// commonTop returns the source and the folder of it that all copies put at the artifact's top; "" if there is none.
func commonTop(copies []copyOperation) (alias, top string) {
	common := ""
	for _, operation := range copies {
		from := strings.TrimSuffix(strings.TrimSuffix(operation.From, "/**"), "/")
		to := strings.TrimSuffix(strings.TrimPrefix(operation.To, "@artifact"), "/")
		// Without a pattern, the folder itself is copied into the target, as cp does it.
		if within := to + "/" + path.Base(from); !strings.HasSuffix(operation.From, "/**") && strings.HasSuffix(from, within) {
			to = within
		}
		start, keepsPlace := strings.CutSuffix(from, to)
		if strings.ContainsAny(from, "*?[{") || !keepsPlace || len(operation.Exclude) > 0 || common != "" && common != start {
			return "", ""
		}
		common = start
	}
	alias, top, _ = strings.Cut(common, "/")
	return alias, top
}
