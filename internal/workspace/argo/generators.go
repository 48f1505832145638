package argo

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// maxGenerated bounds both the sets of parameters of one generator, and how often one ApplicationSet runs a generator.
const maxGenerated = 5000

// generate runs a generator. outer holds the parameters of the one before it in a matrix.
func (s *applicationSet) generate(fields map[string]any, at objpath.Path, outer params) ([]params, *finding.Finding) {
	kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(key string) bool { return key == "selector" || fields[key] == nil })
	if len(kinds) != 1 {
		message := fmt.Sprintf("the entry names %d generators, and is followed only if it names one", len(kinds))
		return nil, NeedsArgo.About("generator").At(s.item.Locate(at), message)
	}
	kind := kinds[0]
	body, _ := fields[kind].(map[string]any)
	values := body["values"]
	g, fault := s.decodeGenerator(fields, kind, at, outer)
	if fault != nil {
		return nil, fault
	}

	var sets []params
	s.calls++
	switch within := at.Key(kind); {
	case s.calls > maxGenerated:
		return nil, s.tooMany(at)
	case g.List != nil:
		sets, fault = s.list(g.List, within)
	case g.Git != nil:
		sets, fault = s.git(g.Git, within)
	case g.Clusters != nil:
		sets, fault = s.clusters(g.Clusters, within)
	case g.Matrix != nil:
		sets, fault = s.matrix(g.Matrix, within, outer)
	case g.Merge != nil:
		sets, fault = s.merge(g.Merge, within, outer)
	default:
		fault = NeedsArgo.About(kind).At(s.item.Locate(within), "the generator "+kind+" is not run, so its Applications are unknown")
	}
	if fault == nil && len(sets) > maxGenerated {
		fault = s.tooMany(at)
	}
	if fault == nil {
		fault = s.addValues(values, sets, at.Key(kind).Key("values"), outer)
	}
	if fault != nil {
		return nil, fault
	}
	if g.Clusters != nil && g.Clusters.FlatList {
		sets = []params{{"clusters": sets}}
	}
	return s.selected(sets, g.Selector, at.Key("selector"))
}

func (s *applicationSet) tooMany(at objpath.Path) *finding.Finding {
	return finding.NotChecked.At(s.item.Locate(at), fmt.Sprintf("the generator gives more than %d sets of parameters, which is the limit", maxGenerated))
}

// decodeGenerator first fills in the outer parameters, but not in the parts that are filled in later with more.
func (s *applicationSet) decodeGenerator(fields map[string]any, kind string, at objpath.Path, outer params) (generator, *finding.Finding) {
	var g generator
	var value any = fields
	if body, ok := fields[kind].(map[string]any); ok && outer != nil && kind != "matrix" && kind != "merge" {
		now := maps.Clone(body)
		delete(now, "values")
		delete(now, "template")
		filled, fault := s.fill(map[string]any{kind: now, "selector": fields["selector"]}, []params{outer}, at)
		if fault != nil {
			return g, fault
		}
		value = filled[0]
	}
	if err := decode(value, &g); err != nil {
		return g, s.site.Refuse(at, err.Error())
	}
	return g, nil
}

// addValues gives each set the generator's own `values`, which may refer to its other parameters.
func (s *applicationSet) addValues(values any, sets []params, at objpath.Path, outer params) *finding.Finding {
	if _, ok := values.(map[string]any); !ok {
		return nil
	}
	visible := make([]params, len(sets))
	for i, set := range sets {
		visible[i] = loader.MergeMaps(set, outer)
	}
	filled, fault := s.fill(values, visible, at)
	for i, value := range filled {
		maps.Copy(sets[i], s.shaped(params{"values": value}))
	}
	return fault
}

// shaped returns nested parameters in the form that the set's syntax reads.
func (s *applicationSet) shaped(nested params) params {
	if s.GoTemplate {
		return nested
	}
	flat := params{}
	for key, value := range flatten(nested) {
		flat[key] = value
	}
	return flat
}

// flatten names each scalar by its keys and indexes, joined by dots.
func flatten(nested params) map[string]string {
	flat := map[string]string{}
	objpath.Walk(nested, func(at objpath.Path, value any) bool {
		switch value.(type) {
		case map[string]any, []any:
			return true
		}
		names := make([]string, len(at))
		for i, step := range at {
			if names[i] = step.Key; step.IsIndex {
				names[i] = strconv.Itoa(step.Index)
			}
		}
		flat[strings.Join(names, ".")] = fmt.Sprint(value)
		return true
	})
	return flat
}

func (s *applicationSet) selected(sets []params, selector *metav1.LabelSelector, at objpath.Path) ([]params, *finding.Finding) {
	if selector == nil {
		return sets, nil
	}
	for _, requirement := range selector.MatchExpressions {
		if _, known := operators[requirement.Operator]; !known {
			return nil, s.site.Refuse(at, fmt.Sprintf("%q is not a valid label selector operator", requirement.Operator))
		}
	}
	return slices.DeleteFunc(sets, func(set params) bool { return !matches(selector, flatten(set)) }), nil
}

// operators says whether each one holds. Kubernetes' own selector refuses values that are no labels, such as URLs, and Argo CD's does not.
var operators = map[metav1.LabelSelectorOperator]func(present, listed bool) bool{
	metav1.LabelSelectorOpIn:           func(present, listed bool) bool { return present && listed },
	metav1.LabelSelectorOpNotIn:        func(present, listed bool) bool { return !present || !listed },
	metav1.LabelSelectorOpExists:       func(present, _ bool) bool { return present },
	metav1.LabelSelectorOpDoesNotExist: func(present, _ bool) bool { return !present },
}

func matches(selector *metav1.LabelSelector, flat map[string]string) bool {
	for _, requirement := range selector.MatchExpressions {
		value, present := flat[requirement.Key]
		if !operators[requirement.Operator](present, slices.Contains(requirement.Values, value)) {
			return false
		}
	}
	return labels.SelectorFromValidatedSet(selector.MatchLabels).Matches(labels.Set(flat))
}

func (s *applicationSet) list(g *listGenerator, at objpath.Path) ([]params, *finding.Finding) {
	var sets []params
	for i, element := range g.Elements {
		for _, key := range slices.Sorted(maps.Keys(element)) {
			if _, isText := element[key].(string); !isText && !s.GoTemplate && key != "values" {
				return nil, s.site.Refuse(at.Key("elements").Index(i).Key(key), "error parsing value as string: without goTemplate, "+key+" must be a string")
			}
		}
		sets = append(sets, s.shaped(element))
	}
	more, err := fromYAML[[]params](g.ElementsYAML)
	if err != nil {
		return nil, s.site.Refuse(at.Key("elementsYaml"), "elementsYaml is not a YAML list of maps")
	}
	return append(sets, more...), nil
}

var readsClusterMetadata = regexp.MustCompile(`\{\{[^}]*\bmetadata\b`).Match

// clusters gives the registered clusters that the input shows. A live Argo CD may have others.
func (s *applicationSet) clusters(g *clusterGenerator, at objpath.Path) ([]params, *finding.Finding) {
	selector, err := metav1.LabelSelectorAsSelector(&g.Selector)
	if err != nil {
		return nil, s.site.Refuse(at.Key("selector"), "error converting label selector: "+err.Error())
	}
	registered := registrations(s.site, "cluster")
	var sets []params
	for _, r := range registered {
		switch {
		case !selector.Matches(labels.Set(r.labels)):
		case r.isEncrypted:
			return nil, finding.Encrypted.At(s.item.Locate(at), "the generator clusters reads a Secret that is encrypted")
		default:
			sets = append(sets, s.clusterParams(r))
		}
	}

	// Argo CD's own cluster needs no Secret. If a template reads its labels, it must have one that we do not see.
	spec, _ := json.Marshal(s.item.Object.Object["spec"]) // it came from JSON
	isOwn := func(r registration) bool { return r.server == inClusterServer }
	if selector.Empty() && !slices.ContainsFunc(registered, isOwn) && !readsClusterMetadata(spec) {
		sets = append(sets, s.clusterParams(registration{name: inClusterName, server: inClusterServer}))
	}
	if len(sets) == 0 && len(registered) == 0 {
		return nil, NeedsClusters.At(s.item.Locate(at), "the generator clusters reads Argo CD's cluster Secrets, and the input has none")
	}
	return sets, nil
}

func (s *applicationSet) clusterParams(r registration) params {
	metadata := map[string]any{}
	for field, entries := range map[string]map[string]string{"labels": r.labels, "annotations": r.annotations} {
		values := map[string]any{}
		for key, value := range entries {
			values[key] = value
		}
		if len(values) > 0 {
			metadata[field] = values
		}
	}
	return s.shaped(params{"name": r.name, "nameNormalized": normalize(r.name), "server": r.server, "project": r.project, "metadata": metadata})
}

func (s *applicationSet) matrix(g *combination, at objpath.Path, outer params) ([]params, *finding.Finding) {
	if len(g.Generators) != 2 {
		return nil, s.site.Refuse(at, fmt.Sprintf("found %d generators, Matrix support only two", len(g.Generators)))
	}
	firsts, fault := s.generate(g.Generators[0], at.Key("generators").Index(0), outer)
	if fault != nil {
		return nil, fault
	}
	var sets []params
	for _, first := range firsts {
		seconds, fault := s.generate(g.Generators[1], at.Key("generators").Index(1), loader.MergeMaps(first, outer))
		if fault != nil {
			return nil, fault
		}
		for _, second := range seconds {
			if key := clash(first, second); key != "" && !s.GoTemplate {
				return nil, s.site.Refuse(at, "failed to combine the parameters of the matrix generator: found duplicate key "+key+" with different value")
			}
			sets = append(sets, loader.MergeMaps(second, first))
		}
		if len(sets) > maxGenerated {
			return nil, s.tooMany(at)
		}
	}
	return sets, nil
}

// clash returns a key to which two sets give different values, or "".
func clash(a, b params) string {
	for _, key := range slices.Sorted(maps.Keys(a)) {
		if other, ok := b[key]; ok && fmt.Sprint(other) != fmt.Sprint(a[key]) {
			return key
		}
	}
	return ""
}

// merge gives the first generator's sets, each overridden by the later sets that agree with it on the keys.
func (s *applicationSet) merge(g *combination, at objpath.Path, outer params) ([]params, *finding.Finding) {
	if len(g.Generators) < 2 || len(g.MergeKeys) == 0 {
		return nil, s.site.Refuse(at, "Merge requires two or more generators, and at least one of mergeKeys")
	}
	var base []params
	var baseIndexes map[string]int
	for i, inner := range g.Generators {
		sets, fault := s.generate(inner, at.Key("generators").Index(i), outer)
		if fault != nil {
			return nil, fault
		}
		indexes, unique := indexByKeys(sets, g.MergeKeys)
		if !unique {
			return nil, s.site.Refuse(at.Key("generators").Index(i), "the parameters from a generator were not unique by the given mergeKeys")
		}
		if i == 0 {
			base, baseIndexes = sets, indexes
			continue
		}
		for key, index := range indexes {
			if target, ok := baseIndexes[key]; ok {
				base[target] = loader.MergeMaps(base[target], sets[index])
			}
		}
	}
	return base, nil
}

func indexByKeys(sets []params, keys []string) (indexes map[string]int, unique bool) {
	indexes = map[string]int{}
	for i, set := range sets {
		values := make([]any, len(keys))
		for k, key := range keys {
			values[k] = set[key]
		}
		text, _ := json.Marshal(values) // it came from JSON
		indexes[string(text)] = i
	}
	return indexes, len(indexes) == len(sets)
}
