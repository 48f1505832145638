package argo

import (
	"io/fs"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/gitref"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

var unseenParameters = finding.Doubt{Label: "rest on how Argo CD is run", Remedy: "give its ConfigMap argocd-cmd-params-cm with --cluster-state"}

// whyNotRead returns the refusal of a repository with a link that leads out of it, however far from the source's folder.
func (a *application) whyNotRead(s placedSource, folder deployer.Folder) *finding.Finding {
	link := outboundLink(folder)
	if link == "" {
		return nil
	}
	const name = "argocd-cmd-params-cm"
	refusal := a.site.Refuse(s.at.Key("repoURL"), "repository contains out-of-bounds symlinks. file: "+link)
	parameters := a.site.Find(deployer.Ref{Kind: configMapKind, Name: name})
	if parameters == nil {
		return sight.Weigh(refusal, sight.Basis{}, sight.Holes{sight.Without(unseenParameters, name+", which may allow them")})
	}
	if allowed, _ := strconv.ParseBool(objpath.Of("data", "reposerver.allow.oob.symlinks").Text(parameters.Object.Object)); allowed {
		return nil
	}
	return refusal
}

// linkSearches holds a search for each repository, by its Folder with no Path. All of its Applications share that.
var linkSearches sync.Map

// outboundLink returns the name of the first link that leaves a repository, or "". What Git does not track is not in Argo CD's copy.
func outboundLink(folder deployer.Folder) string {
	files, top := folder.Files, folder.Top
	search, _ := linkSearches.LoadOrStore(deployer.Folder{Files: files, Top: top}, sync.OnceValue(func() (link string) {
		_ = walk(deployer.Folder{Files: files, Path: top}, ".", func(name string, entry fs.DirEntry) error { // What cannot be listed shows no link.
			onDisk := filepath.Join(top, name)
			if entry.Type()&fs.ModeSymlink == 0 || confine.Holds(files.Real(top), files.Real(onDisk)) || !isCommitted(files, top, name) {
				return nil
			}
			link = name
			return fs.SkipAll
		})
		return link
	}))
	return search.(func() string)()
}

// isCommitted holds for every file of a folder that is no checkout.
func isCommitted(files *confine.Files, top, name string) bool {
	checkout := files.Checkout(top)
	within, err := filepath.Rel(checkout, filepath.Join(files.Real(top), name))
	isTracked := gitref.Tracked(files, checkout)
	return err != nil || !isTracked(".") || isTracked(filepath.ToSlash(within))
}
