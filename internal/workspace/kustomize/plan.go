package kustomize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/sight"
	"github.com/kubeverdict/kubeverdict/internal/workspace/render"
)

// plan turns a tree into a job that needs no network and no other program.
// What kustomize would download or have Helm render goes in as files of our own.
type plan struct {
	*tree
	result *Result

	edited map[*kustomization]*types.Kustomization
	// added holds our own files, by real path.
	added map[string][]byte
	// keepOrigins is set if the kustomization itself asks for the annotation that tells each object's file.
	keepOrigins bool
	// missing holds a fault for each part that the build goes without.
	missing []*input.Item
	// fault is set when the build cannot go on.
	fault *finding.Finding
	// notes gets the findings on the charts' values.
	notes deployment.Deployment
	// unpulled is set if the root goes without a remote part that may change any object. Only a fault that comes before that part is then certain.
	unpulled *finding.Finding
	// lacksOnlyComponents is set if the root keeps its patches, so that its objects are worth judging and following.
	lacksOnlyComponents bool
}

func newPlan(t *tree, result *Result) *plan {
	return &plan{tree: t, result: result, edited: map[*kustomization]*types.Kustomization{}, added: map[string][]byte{}}
}

// edit changes what kustomize will read of a kustomization.
func (p *plan) edit(k *kustomization, change func(*types.Kustomization)) {
	if p.edited[k] == nil {
		typed, fault := k.typed(false)
		if fault != nil {
			p.fault = cmp.Or(p.fault, fault)
			return
		}
		p.edited[k] = typed
	}
	change(p.edited[k])
}

// addFile puts a file beside a kustomization, and returns its name.
func (p *plan) addFile(k *kustomization, data []byte) string {
	name := fmt.Sprintf(".kubeverdict-%d.yaml", len(p.added))
	p.added[filepath.Join(k.realFolder, name)] = data
	return name
}

// insert puts objects in a file beside a kustomization, and returns its name. That is to replace an entry or, for "", to come last.
func (p *plan) insert(k *kustomization, entry string, items []*input.Item) string {
	var objects []*input.Item
	var text bytes.Buffer
	for _, item := range items {
		if item.Object == nil {
			p.missing = append(p.missing, item)
			continue
		}
		data, _ := json.Marshal(item.Object.Object) // It came from JSON.
		data, _ = yaml.JSONToYAML(data)
		text.WriteString("---\n")
		text.Write(data)
		objects = append(objects, item)
	}
	name := p.addFile(k, text.Bytes())
	path, at := filepath.Join(k.realFolder, name), listing{k, entry}
	p.inserted[path], p.insertedFor[at] = objects, append(p.insertedFor[at], path)
	return name
}

func (p *plan) run() {
	root, result := p.kustomizations[0], p.result
	for _, k := range p.kustomizations {
		p.replaceRemotes(k)
		p.leaveOutAbsent(k)
		p.replaceCharts(k)
	}
	p.edit(root, func(k *types.Kustomization) {
		p.keepOrigins = slices.Contains(k.BuildMetadata, types.OriginAnnotations)
	})
	result.Findings = p.notes.Findings
	if p.fault != nil {
		result.Items = []*input.Item{input.Unreadable(p.fault)}
		return
	}

	out, stopped := p.builder.execute(p.job())
	if out.Error != "" && len(p.missing) > 0 {
		p.tolerateMissingTargets()
		out, stopped = p.builder.execute(p.job())
	}
	objects := p.parse(out.Objects)
	if !p.keepOrigins && !p.findFiles(objects) {
		// Origins can double the time of a build, since kustomize then rewrites an annotation on every object after every patch.
		p.edit(root, func(k *types.Kustomization) { k.BuildMetadata = append(k.BuildMetadata, types.OriginAnnotations) })
		if again, _ := p.builder.execute(p.job()); len(again.Objects) == len(objects) {
			for i := range objects {
				objects[i].file = again.Objects[i].File
			}
		}
	}
	if result.Uses = append(result.Uses, out.Read...); out.ReadsSecret {
		p.builder.Veil.NoteRead()
	}
	switch {
	case stopped != nil:
		result.Items = []*input.Item{input.Unreadable(placed(stopped, p.start()))}
	case registeredTwice.MatchString(out.Error): // No missing part takes an object away.
		result.Items = []*input.Item{input.Unreadable(p.explain(out))}
	case p.unpulled != nil && out.Error == "" && p.lacksOnlyComponents:
		p.collect(objects, result)
		for _, item := range result.Items {
			item.Lack(sight.Without(finding.NotBuilt, "a remote component").AsInput())
		}
		result.Items = append(result.Items, input.Unreadable(p.unpulled))
	case p.unpulled != nil:
		result.Items = []*input.Item{input.Unreadable(p.unpulled)}
		return
	case out.Error != "" && len(p.missing) > 0: // What is missing may be the reason.
	case out.Error != "":
		result.Items = []*input.Item{input.Unreadable(p.explain(out))}
	default:
		if p.collect(objects, result); len(p.missing) == 0 {
			result.Findings = append(result.Findings, p.idlePatches(objects)...)
		}
	}
	result.Items = append(result.Items, p.missing...)
}

// leaveOutAbsent goes without each resource that some step may yet make.
func (p *plan) leaveOutAbsent(k *kustomization) {
	for _, ref := range k.references {
		if fault := p.absent[ref.path]; fault != nil && ref.isResource() {
			p.replaceResource(ref, []*input.Item{input.Unreadable(fault)})
		}
	}
}

// replaceResource puts objects in the place of an entry.
func (p *plan) replaceResource(ref *reference, items []*input.Item) {
	name := p.insert(ref.in, ref.text, items)
	p.edit(ref.in, func(edited *types.Kustomization) {
		replace(edited.Resources, ref.text, name)
		replace(edited.Bases, ref.text, name) //nolint:staticcheck // People still write the field.
	})
}

func (p *plan) job() job {
	root := p.kustomizations[0]
	j := job{Source: render.Source{Folder: root.realFolder, Files: root.files}, Overlay: map[string][]byte{}, KeepOrigins: p.keepOrigins, IsTrial: len(p.missing) > 0}
	for path, data := range p.added {
		j.Overlay[j.relative(path)] = data
	}
	for _, items := range p.inserted {
		j.NearSecret = j.NearSecret || slices.ContainsFunc(items, func(item *input.Item) bool { return item.NearSecret })
	}
	for _, k := range p.kustomizations {
		if wider, err := j.Files.ReachBase(k.realFolder); err == nil && k != root {
			j.Files = wider
		}
		j.OwnSchema = j.OwnSchema || k.has("openapi")
		if edited := p.edited[k]; edited != nil {
			j.Overlay[j.relative(filepath.Join(k.realFolder, filepath.Base(k.path)))] = encode(edited)
		}
	}
	return j
}

// tolerateMissingTargets lets patches and generators pass over the objects that a missing part would have held.
func (p *plan) tolerateMissingTargets() {
	for _, k := range p.kustomizations {
		p.edit(k, func(edited *types.Kustomization) {
			var patches []types.Patch
			for _, patch := range edited.PatchesStrategicMerge { //nolint:staticcheck // Users still write it.
				patches = append(patches, p.targeted(k, string(patch))...)
			}
			for _, patch := range edited.Patches {
				if patch.Target != nil {
					patches = append(patches, patch)
				} else {
					patches = append(patches, p.targeted(k, cmp.Or(patch.Patch, patch.Path))...)
				}
			}
			edited.PatchesStrategicMerge, edited.Patches = nil, patches //nolint:staticcheck // Users still write it.
			edited.ConfigMapGenerator = slices.DeleteFunc(edited.ConfigMapGenerator, func(g types.ConfigMapArgs) bool { return amends(g.GeneratorArgs) })
			edited.SecretGenerator = slices.DeleteFunc(edited.SecretGenerator, func(g types.SecretArgs) bool { return amends(g.GeneratorArgs) })
		})
	}
}

func amends(generator types.GeneratorArgs) bool {
	behavior := types.NewGenerationBehavior(generator.Behavior)
	return behavior == types.BehaviorMerge || behavior == types.BehaviorReplace
}

// targeted gives each document of a patch, inline or in a file, a target. Such a patch may match nothing.
func (p *plan) targeted(k *kustomization, patch string) []types.Patch {
	text, err := k.files.ReadFile(filepath.Join(k.realFolder, patch))
	if err != nil {
		text = []byte(patch)
	}
	var patches []types.Patch
	for _, item := range input.Parse(input.File{Path: k.path, Named: true}, text).Items {
		if item.Object == nil {
			return []types.Patch{{Patch: string(text)}}
		}
		target := &types.Selector{}
		target.Kind, target.Namespace = item.Object.GetKind(), regexp.QuoteMeta(item.Object.GetNamespace())
		target.Name = regexp.QuoteMeta(item.Object.GetName())
		patches = append(patches, types.Patch{Patch: string(item.Document.Text), Target: target})
	}
	return patches
}
