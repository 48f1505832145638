package argo

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/workspace/deployer"
)

// git gives one set of parameters for each folder that matches, or for each map in each file that does.
func (s *applicationSet) git(g *gitGenerator, at objpath.Path) ([]params, *finding.Finding) {
	patterns, wantsFolders := g.Directories, len(g.Directories) > 0
	if !wantsFolders {
		patterns = g.Files
	}
	var starts []string
	for _, p := range patterns {
		if start := path.Clean(fixedPart(p.Path)); !p.Exclude && fs.ValidPath(start) {
			starts = append(starts, start)
		}
	}
	top, fault := findTop(s.site, g.RepoURL, g.Revision, starts, s.item.Locate(at.Key("repoURL")))
	if fault != nil {
		return nil, fault
	}
	names, err := matching(top, starts, patterns, wantsFolders)
	if err != nil {
		return nil, walkFault(s.item.Locate(at), err)
	}

	var sets []params
	for _, name := range names {
		if wantsFolders {
			sets = append(sets, s.pathParams(g.PathParamPrefix, name, ""))
			continue
		}
		found, fault := s.readParams(top, name, at)
		if fault != nil {
			return nil, fault
		}
		for _, fields := range found {
			set := params{}
			maps.Copy(set, s.shaped(fields))
			maps.Copy(set, s.pathParams(g.PathParamPrefix, path.Dir(name), path.Base(name)))
			sets = append(sets, set)
		}
	}
	return sets, nil
}

// matching returns the sorted names that a pattern includes and none excludes.
func matching(top deployer.Folder, starts []string, patterns []pattern, wantsFolders bool) ([]string, error) {
	var included, excluded []func(string) bool
	depth := 0
	for _, p := range patterns {
		match := pathspec(path.Clean(p.Path))
		if wantsFolders {
			match = func(name string) bool { return matchesName(p.Path, name) }
		}
		if p.Exclude {
			excluded = append(excluded, match)
		} else {
			included, depth = append(included, match), max(depth, strings.Count(p.Path, "/"))
		}
	}
	found := map[string]bool{}
	for _, start := range starts {
		err := walk(top, start, func(name string, entry fs.DirEntry) error {
			matches := func(match func(string) bool) bool { return match(name) }
			if wantsFolders && entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || strings.Count(name, "/") > depth) {
				return fs.SkipDir
			}
			if entry.IsDir() == wantsFolders && slices.ContainsFunc(included, matches) && !slices.ContainsFunc(excluded, matches) {
				found[name] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(found)), nil
}

// pathspec matches files as `git ls-files` does: a star also matches a slash, and a folder's name all that lies in it.
func pathspec(pattern string) func(string) bool {
	matches := matcher(pattern)
	return func(name string) bool { return pattern == "." || strings.HasPrefix(name, pattern+"/") || matches(name) }
}

// readParams reads a file that holds one map, or a list of them.
func (s *applicationSet) readParams(top deployer.Folder, name string, at objpath.Path) ([]params, *finding.Finding) {
	onDisk := filepath.Join(top.Top, name)
	text, err := top.Files.ReadFile(onDisk)
	if err != nil {
		return nil, finding.Unreadable.At(finding.Place{File: onDisk}, confine.Cause(err).Error())
	}
	if one, err := fromYAML[params](string(text)); err == nil {
		return []params{one}, nil
	}
	several, err := fromYAML[[]params](string(text))
	if err != nil {
		return nil, s.site.Refuse(at, fmt.Sprintf("unable to process file '%s': it is neither a map nor a list of maps, in YAML or JSON", name))
	}
	return several, nil
}

// pathParams names a folder and, if there is one, a file in it.
func (s *applicationSet) pathParams(prefix, folder, file string) params {
	names := map[string]any{"basename": path.Base(folder), "basenameNormalized": normalize(path.Base(folder))}
	if file != "" {
		names["filename"], names["filenameNormalized"] = file, normalize(file)
	}
	segments := strings.Split(folder, "/")
	if s.GoTemplate {
		names["path"], names["segments"] = folder, toAny(segments)
		if prefix != "" {
			return params{prefix: params{"path": names}}
		}
		return params{"path": names}
	}

	root := strings.TrimPrefix(prefix+".path", ".")
	set := params{root: folder}
	for key, value := range names {
		set[root+"."+key] = value
	}
	for i, segment := range segments {
		set[fmt.Sprintf("%s[%d]", root, i)] = segment
	}
	return set
}

func toAny(texts []string) []any {
	values := make([]any, len(texts))
	for i, text := range texts {
		values[i] = text
	}
	return values
}
