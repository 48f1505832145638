package argo

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

// chartCall gathers the arguments with which Argo CD runs `helm template` for one source.
type chartCall struct {
	*application
	source placedSource
	// folder is nil for a chart from a Helm repository.
	folder  *deployer.Folder
	release helm.Release
	// refused is set once a file of values is certainly missing.
	refused bool
}

func (a *application) renderChart(s placedSource, chart helm.Chart, folder *deployer.Folder) {
	c := &chartCall{application: a, source: s, folder: folder, release: helm.Release{
		Name:        cmp.Or(s.Helm.ReleaseName, a.name),
		Namespace:   cmp.Or(s.Helm.Namespace, a.Destination.Namespace, "default"),
		Chart:       chart,
		Declared:    a.item.Locate(s.at),
		SkipSchema:  s.Helm.SkipSchemaValidation,
		KubeVersion: s.Helm.KubeVersion,
		APIVersions: s.Helm.APIVersions,
	}}
	if s.Helm.SkipCRDs {
		c.release.OnInstall.CRDs = helm.SkipCRDs
	}
	for i, name := range s.Helm.ValueFiles {
		c.addValueFile(name, s.at.Key("helm").Key("valueFiles").Index(i))
	}
	c.addInlineValues()
	c.addParameters()
	c.noteGaps()
	if !c.refused {
		a.add(a.site.Helm.Template(c.release))
	}
}

func (c *chartCall) addValueFile(name string, at objpath.Path) {
	mayBeMissing := c.source.Helm.IgnoreMissingValueFiles
	if c.folder == nil && !strings.HasPrefix(name, "$") && !strings.Contains(name, "://") {
		layer := helm.ChartFile(c.expand(c.source, name), mayBeMissing)
		layer.Locate = func(objpath.Path) finding.Place { return c.item.Locate(at) }
		c.release.Values = append(c.release.Values, layer)
		return
	}
	for _, file := range c.read(name, at, mayBeMissing) {
		layer := helm.ValuesFile(file.path, file.text)
		if file.isPulled {
			layer.Locate = func(objpath.Path) finding.Place { return c.item.Locate(at) }
		}
		if bytes.Contains(file.text, []byte("ENC[AES256_GCM,")) {
			c.lack(at, finding.Encrypted, file.path+", which is encrypted")
			continue
		}
		c.release.Values = append(c.release.Values, layer)
	}
}

func (c *chartCall) addInlineValues() {
	options, at := c.source.Helm, c.source.at.Key("helm")
	switch {
	case options.ValuesObject != nil:
		c.release.Values = append(c.release.Values, helm.InlineValues(options.ValuesObject, func(within objpath.Path) finding.Place {
			return c.item.LocateCause(slices.Concat(at.Key("valuesObject"), within), false)
		}))
	case options.Values != "":
		c.release.Values = append(c.release.Values, helm.Values{Text: []byte(options.Values), Locate: func(within objpath.Path) finding.Place {
			return c.locateInBlock(at.Key("values"), within)
		}})
	}
}

// locateInBlock returns the place of a value within a string that holds YAML, or else that of the string.
func (c *chartCall) locateInBlock(block, within objpath.Path) finding.Place {
	if c.item.Origin == nil && len(within) > 0 {
		for _, document := range c.item.Document.Embedded(slices.Concat(c.item.Root, block)) {
			if place, exact := document.Locate(within); exact {
				return place
			}
		}
	}
	return c.item.Locate(block)
}

var unescapedComma = regexp.MustCompile(`\\?,`)

// addParameters keeps Helm's own order, whatever that of the list: --set, --set-string, --set-file.
func (c *chartCall) addParameters() {
	assign := func(syntax helm.Syntax, name, value string, at objpath.Path) {
		locate := func(objpath.Path) finding.Place { return c.item.LocateCause(at, false) }
		c.release.Values = append(c.release.Values, helm.Values{Syntax: syntax, Text: []byte(name + "=" + value), Locate: locate})
	}
	at := c.source.at.Key("helm")
	for _, syntax := range []helm.Syntax{helm.Assignment, helm.StringAssignment} {
		for i, parameter := range c.source.Helm.Parameters {
			if parameter.ForceString != (syntax == helm.StringAssignment) {
				continue
			}
			value := c.expand(c.source, parameter.Value)
			if isList := strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}"); !isList {
				value = unescapedComma.ReplaceAllLiteralString(value, `\,`)
			}
			assign(syntax, parameter.Name, value, at.Key("parameters").Index(i).Key("value"))
		}
	}
	for i, parameter := range c.source.Helm.FileParameters {
		place := at.Key("fileParameters").Index(i).Key("path")
		for _, file := range c.read(parameter.Path, place, false) {
			assign(helm.LiteralAssignment, parameter.Name, string(file.text), place)
		}
	}
}

// noteGaps keeps a chart from being denied for a value of the Application that is still to be filled in.
func (c *chartCall) noteGaps() {
	if c.release.Unseen != nil {
		return
	}
	if doubt := c.item.Doubt; doubt != nil {
		c.release.Unseen = &helm.Unseen{Doubt: *doubt, What: cmp.Or(doubt.Example, "what the Application was made from")}
	}
	for _, gap := range c.item.Gaps {
		if gap.Path.HasPrefix(c.source.at) && !strings.HasPrefix(gap.What, "${ARGOCD_APP_") {
			c.release.Unseen = cmp.Or(c.release.Unseen, &helm.Unseen{Doubt: gap.Doubt, What: gap.What, InPlace: true})
		}
	}
}

// lack reports values that exist, and that we cannot see. The chart is rendered without them.
func (c *chartCall) lack(at objpath.Path, doubt finding.Doubt, what string) {
	c.fail(doubt.At(c.item.Locate(at), "the chart is rendered without "+what))
	c.release.Unseen = cmp.Or(c.release.Unseen, &helm.Unseen{Doubt: doubt, What: what})
}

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
	case strings.Contains(within, "**"), strings.Contains(within, "${"):
		c.lack(at, NeedsArgo, "the files that "+name+" stands for")
		return nil
	case len(names) == 0 && !mayBeMissing:
		c.missing(name, at)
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

func (c *chartCall) missing(name string, at objpath.Path) {
	fault := c.refuse(at, "the file of values "+name+" does not exist")
	if slices.ContainsFunc(c.sources, func(s placedSource) bool { return s.Chart == "" && gitSource("", s.TargetRevision, "").Pinned }) {
		fault = deployer.Elsewhere.At(fault.Place, fault.Message+" here, though the pinned revision may have it")
	}
	c.refused = true
	c.fail(fault)
}

// locateFile returns the repository that holds a file, and the file's name from its top.
func (c *chartCall) locateFile(name string, at objpath.Path) (from deployer.Folder, within string, ok bool) {
	first, rest, _ := strings.Cut(name, "/")
	if i := slices.IndexFunc(c.sources, func(s placedSource) bool { return s.Ref != "" && "$"+s.Ref == first }); i >= 0 {
		within = path.Clean(c.expand(c.source, rest))
		from, ok = c.referenced(c.sources[i], within, at)
	} else if c.folder == nil {
		if strings.HasPrefix(first, "$") && !strings.Contains(first, "ARGOCD_") && !strings.HasPrefix(first, "${") {
			c.refused = true
			c.fail(c.refuse(at, fmt.Sprintf("source referenced %q, but no source has a 'ref' field of that name", first)))
		} else {
			c.lack(at, NeedsArgo, name+", within the chart")
		}
		return from, "", false
	} else {
		from, ok = *c.folder, true
		within = c.expand(c.source, name)
		if !path.IsAbs(within) {
			within = path.Join(c.source.Path, within)
		}
		within = strings.TrimPrefix(path.Clean(within), "/")
	}
	if ok && !fs.ValidPath(within) {
		c.refused = true
		c.fail(c.refuse(at, "error resolving value file path: "+name+" is outside the repository"))
		return from, "", false
	}
	return from, within, ok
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
	folder, fault := c.findTop(ref.RepoURL, ref.TargetRevision, clues, c.item.Locate(ref.at))
	if fault != nil {
		c.lack(at, fault.Doubt, fmt.Sprintf("$%s/%s, whose repository is not here", ref.Ref, file))
	}
	return folder, fault == nil
}

// findTop returns the top of a repository. It is this one if it has one of the paths.
func (s subject) findTop(url, revision string, paths []string, place finding.Place) (deployer.Folder, *finding.Finding) {
	for _, clue := range paths {
		if folder, fault, isHere := s.site.Here(gitSource(url, revision, clue), place); isHere && fault == nil {
			folder.Path = folder.Top
			return folder, nil
		}
	}
	return s.site.Resolve(gitSource(url, revision, ""), place)
}
