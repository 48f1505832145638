package argo

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

// This file finds what valueFiles and fileParameters name: in the chart's repository, in another source's, or at a URL.

type valueFile struct {
	path     string
	text     []byte
	isPulled bool
}

// read returns the files that an entry names. If there are none, it has noted why.
func (c *chartCall) read(name string, at objpath.Path, mayBeMissing bool) []valueFile {
	if scheme, _, isURL := strings.Cut(name, "://"); isURL {
		return c.readURL(scheme, name, at)
	}
	from, within, ok := c.locateFile(name, at)
	if !ok {
		return nil
	}
	names, _ := fs.Glob(from.Files.FS(from.Top), within) // a bad pattern matches nothing
	switch {
	case strings.Contains(within, "**"), sight.HasPlaceholder(within):
		c.lack(at, NeedsArgo, "the files that "+name+" stands for")
		return nil
	case len(names) == 0 && !mayBeMissing:
		c.missing(name, at, input.NotCheckedOut(from.Files, filepath.Join(from.Top, within)))
	}
	var files []valueFile
	for _, found := range names {
		onDisk := filepath.Join(from.Top, found)
		text, err := from.Files.ReadFile(onDisk)
		if err != nil {
			c.lack(at, finding.Unreadable, fmt.Sprintf("%s: %v", name, confine.Cause(err)))
			continue
		}
		c.target.Uses = append(c.target.Uses, onDisk)
		files = append(files, valueFile{path: onDisk, text: text, isPulled: from.Files != c.site.Files})
	}
	return files
}

func (c *chartCall) readURL(scheme, url string, at objpath.Path) []valueFile {
	if scheme != "http" && scheme != "https" {
		c.lack(at, finding.Encrypted, "values that the plugin for "+scheme+":// reads")
		return nil
	}
	text, notPulled := c.site.Pulled.File(url)
	if notPulled != nil {
		c.lack(at, notPulled.Doubt, "a file of values that is not pulled")
		return nil
	}
	return []valueFile{{text: text, isPulled: true}}
}

func (c *chartCall) missing(name string, at objpath.Path, holes sight.Holes) {
	fault := sight.Weigh(c.site.Refuse(at, "the file of values "+name+" does not exist"), sight.Basis{}, holes)
	if slices.ContainsFunc(c.sources, func(s placedSource) bool { return s.Chart == "" && gitSource("", s.TargetRevision, "").Pinned }) {
		fault = sight.Weigh(fault, sight.Basis{}, sight.Holes{sight.Without(deployer.Elsewhere, "the pinned revision, which may have it")})
	}
	c.stop(fault)
}

// locateFile returns the repository that holds a file, and the file's name from its top. If there is none, it has noted why.
func (c *chartCall) locateFile(name string, at objpath.Path) (from deployer.Folder, within string, ok bool) {
	first, rest, _ := strings.Cut(name, "/")
	ref := slices.IndexFunc(c.sources, func(s placedSource) bool { return s.Ref != "" && "$"+s.Ref == first })
	switch within = c.expand(c.source, name); {
	case ref >= 0:
		within = path.Clean(c.expand(c.source, rest))
		from, ok = c.referenced(c.sources[ref], within, at)
	case isReference(first):
		c.stop(c.site.Refuse(at, fmt.Sprintf("source referenced %q, but no source has a 'ref' field of that name", first)))
	case c.folder == nil:
		c.lack(at, NeedsArgo, name+", which is within the chart")
	case path.IsAbs(within):
		from, within, ok = *c.folder, path.Clean("."+within), true
	default:
		from, within, ok = *c.folder, path.Join(c.source.Path, within), true
	}
	if ok && !fs.ValidPath(within) {
		c.stop(c.site.Refuse(at, "error resolving value file path: "+name+" is outside the repository"))
		ok = false
	}
	return from, within, ok
}

// isReference tells the first segment of a path that names another source from one that holds a variable.
func isReference(segment string) bool {
	name, ok := strings.CutPrefix(segment, "$")
	return ok && refName.MatchString(name) && !strings.HasPrefix(name, "ARGOCD_")
}

// stop reports a fault for which Argo CD would not run Helm at all. If it is not certain, the chart is rendered without those values.
func (c *chartCall) stop(fault *finding.Finding) {
	c.target.Fail(fault)
	c.stopped = c.stopped || !fault.IsUnknown()
	c.release.Holes = append(c.release.Holes, sight.Without(fault.Doubt, "a file of values that was not found"))
}

// referenced returns the repository of a source with a `ref`. Such a source may name no
// path, so the file, its folder and the other sources' paths tell whether it is this repository.
func (c *chartCall) referenced(ref placedSource, file string, at objpath.Path) (deployer.Folder, bool) {
	clues := []string{fixedPart(file), path.Dir(fixedPart(file))}
	for _, other := range c.sources {
		if other.RepoURL == ref.RepoURL && other.Path != "" {
			clues = append(clues, other.Path)
		}
		for _, name := range other.Helm.ValueFiles {
			if rest, ok := strings.CutPrefix(name, "$"+ref.Ref+"/"); ok {
				clues = append(clues, fixedPart(rest))
			}
		}
	}
	folder, fault := findTop(c.site, ref.RepoURL, ref.TargetRevision, clues, c.item.Locate(ref.at))
	if fault != nil {
		c.lack(at, fault.Doubt, fmt.Sprintf("$%s/%s, whose repository is not here", ref.Ref, file))
	}
	return folder, fault == nil
}

// findTop returns the top of a repository. It is this one if it has one of the paths.
func findTop(site *deployer.Site, url, revision string, paths []string, place finding.Place) (deployer.Folder, *finding.Finding) {
	for _, clue := range paths {
		if folder, fault, isHere := site.Here(gitSource(url, revision, clue), place); isHere && fault == nil {
			folder.Path = folder.Top
			return folder, nil
		}
	}
	return site.Resolve(gitSource(url, revision, ""), place)
}
