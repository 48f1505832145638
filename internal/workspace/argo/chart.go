package argo

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
	"github.com/kubeverdict/kubeverdict/internal/workspace/substitute"
)

// chartCall gathers the arguments with which Argo CD runs `helm template` for one source.
type chartCall struct {
	*application
	source placedSource
	// folder is nil for a chart from a Helm repository.
	folder  *deployer.Folder
	release helm.Release
	stopped bool
}

func (a *application) renderChart(s placedSource, chart helm.Chart, folder *deployer.Folder) {
	c := &chartCall{application: a, source: s, folder: folder, release: helm.Release{
		Name:        cmp.Or(s.Helm.ReleaseName, a.name),
		Namespace:   cmp.Or(s.Helm.Namespace, a.Destination.Namespace, "default"),
		Chart:       chart,
		NotesTo:     &a.target.Deployment,
		Declared:    a.item.Locate(s.at),
		SkipSchema:  s.Helm.SkipSchemaValidation,
		KubeVersion: s.Helm.KubeVersion,
		APIVersions: s.Helm.APIVersions,

		WithoutClusterAPIs: len(s.Helm.APIVersions) > 0,
	}}
	if s.Helm.SkipCRDs {
		c.release.OnInstall.CRDs = helm.SkipCRDs
	}
	for i, name := range s.Helm.ValueFiles {
		c.addValueFile(name, s.at.Key("helm").Key("valueFiles").Index(i))
	}
	c.addInlineValues()
	c.addParameters()
	if c.stopped {
		return // The chart is then judged by itself.
	}
	c.release.Holes = slices.Concat(c.release.Holes, a.item.Holes.Of(sight.Input), a.unseenOptions(s))
	if folder != nil {
		a.target.Uses = append(a.target.Uses, folder.Path)
		if fault := whyNoDependencies(*folder); fault != nil {
			a.failTool(s, *folder, fault)
		}
	}
	a.add(substitute.AsWritten, a.site.Helm.Template(c.release)...)
}

func (c *chartCall) addValueFile(name string, at objpath.Path) {
	mayBeMissing := c.source.Helm.IgnoreMissingValueFiles
	first, _, _ := strings.Cut(name, "/")
	if c.folder == nil && !isReference(first) && !strings.Contains(name, "://") {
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
		if input.HoldsCiphertext(string(file.text)) {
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
			if c.item.Origin == nil && len(within) > 0 {
				if place, found := deployer.LocateInBlock(c.item, at.Key("values"), within); found {
					return place
				}
			}
			return c.item.Locate(at.Key("values"))
		}})
	}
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

// lack reports values that exist, and that we cannot see. The chart is rendered without them.
func (c *chartCall) lack(at objpath.Path, doubt finding.Doubt, what string) {
	c.target.Fail(doubt.At(c.item.Locate(at), "the chart is rendered without "+what))
	c.release.Holes = append(c.release.Holes, sight.Without(doubt, what))
}
