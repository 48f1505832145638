package helm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/suggest"
)

// UnusedValue is the rule unused-value.
var UnusedValue = &finding.Rule{
	Name:     "unused-value",
	Severity: finding.Warning,
	Summary:  "A value that is set cannot affect what the chart renders.",
	Help:     "No template reads the key at that place, on any branch, and none takes a map around it as a whole.",
	Remedy:   "Correct the key or its indentation, or delete it.",
}

// unusedValue is one that the child found.
type unusedValue struct {
	At objpath.Path
	// Meant is a near key, or the path at which the chart reads this one.
	Meant string
	// IsDefault is set if only the chart's own values.yaml has it.
	IsDefault bool
}

// mostUnused bounds the findings on one release.
const mostUnused = 100

// findUnused looks for the given values that no template can reach. In doubt, a value is used.
func (r *rendering) findUnused() []failure {
	given := loader.MergeMaps(r.setForSubcharts(), r.given)
	if len(given) == 0 || len(r.Missing) > 0 {
		return nil
	}
	top, words := usageOf(r.chart, r.values())
	delete(given, "tags") // They turn subcharts on and off.
	noteDependencies(r.chart, top)
	search := unusedSearch{top: top, words: words}
	objpath.Walk(r.values(), func(at objpath.Path, value any) bool {
		if len(at) > 1 {
			words.Insert(at[len(at)-1].Key)
		}
		if text, ok := value.(string); ok {
			words.Insert(text)
		}
		return true
	})
	words.Insert(slices.Collect(maps.Keys(r.chart.Values))...).Insert(r.Release.Name, r.Release.Namespace)
	search.visit(nil, places{top}, given, r.values())
	r.Unused = slices.DeleteFunc(search.found, func(value unusedValue) bool { return len(value.At) == 1 && isAnchor(value.At[0].Key, given) })
	r.Unused = r.Unused[:min(len(r.Unused), mostUnused)]
	for i, value := range r.Unused {
		r.Unused[i].IsDefault = !value.At.IsIn(r.given)
	}
	return nil
}

// setForSubcharts returns what a chart of the user's own gives to the charts that it wraps.
func (r *rendering) setForSubcharts() map[string]any {
	text, found := r.chartFile("values.yaml")
	if !found || r.Archive != nil || len(r.chart.Dependencies()) == 0 {
		return nil
	}
	own, _ := readValues(text) // Helm has read it.
	maps.DeleteFunc(own, func(key string, _ any) bool { return !hasSubchart(r.chart, key) })
	return own
}

// noteDependencies adds the values that Helm itself reads. It goes by the file, since Helm has dropped the subcharts that are turned off.
func noteDependencies(chart *helmchart.Chart, root *usage) {
	for _, file := range chart.Raw {
		var listed listing
		if file.Name != chartFile && file.Name != "requirements.yaml" || yaml.Unmarshal(file.Data, &listed) != nil {
			continue
		}
		for _, dependency := range listed.Dependencies {
			for condition := range strings.SplitSeq(dependency.Condition, ",") {
				root.at(strings.Split(strings.TrimSpace(condition), ".")...).isWhole = true
			}
			name := cmp.Or(dependency.Alias, dependency.Name)
			root.at(name).isWhole = root.at(name).isWhole || !hasSubchart(chart, name) || dependency.ImportValues != nil
		}
	}
	for _, subchart := range chart.Dependencies() {
		noteDependencies(subchart, root.at(subchart.Name()))
	}
}

// isAnchor reports whether a key of the top level seems to be there only to hold what is repeated below others.
func isAnchor(key string, given map[string]any) (isRepeated bool) {
	if strings.HasPrefix(key, "x-") || strings.HasPrefix(key, "_") || strings.HasPrefix(key, ".") {
		return true
	}
	held := []any{given[key]}
	if entries, isMap := given[key].(map[string]any); isMap && strings.Contains(strings.ToLower(key), "anchor") {
		held = slices.AppendSeq(held, maps.Values(entries))
	}
	held = slices.DeleteFunc(held, func(value any) bool { return len(objpath.Show(value)) <= len("false") })
	objpath.Walk(given, func(at objpath.Path, value any) bool {
		isRepeated = isRepeated || at[0].Key != key && slices.ContainsFunc(held, func(other any) bool { return holds(value, other) })
		return !isRepeated
	})
	return isRepeated
}

// holds reports whether a value is another or, as after a merge key, has all its entries.
func holds(value, other any) bool {
	entries, isMap := value.(map[string]any)
	wanted, isOtherMap := other.(map[string]any)
	if !isMap || !isOtherMap {
		return objpath.Equal(value, other)
	}
	for key := range wanted {
		if !objpath.Equal(entries[key], wanted[key]) {
			return false
		}
	}
	return len(wanted) > 1 || len(entries) == 1
}

type unusedSearch struct {
	top   *usage
	words sets.Set[string]
	found []unusedValue
}

// visit takes the places that stand for a given value, and that value once the defaults are merged in.
func (s *unusedSearch) visit(at objpath.Path, here places, given, merged any) {
	if len(s.found) > 2*mostUnused || slices.ContainsFunc(here, func(u *usage) bool { return u.isWhole }) {
		return
	}
	if items, isList := given.([]any); isList {
		if each := here.into(""); each != nil {
			for i, item := range items {
				s.visit(at.Index(i), each, item, item)
			}
		}
		return
	}
	entries, _ := given.(map[string]any)
	all, _ := merged.(map[string]any)
	isRead := func(key string) bool { return here.into(key) != nil }
	// If the chart reads none of a map's keys, they may still be what makes it other than empty.
	if slices.ContainsFunc(here, func(u *usage) bool { return u.isTested }) && !slices.ContainsFunc(slices.Collect(maps.Keys(all)), isRead) {
		return
	}
	isLookedUp := slices.ContainsFunc(here, func(u *usage) bool { return u.isLookedUp })
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		switch {
		case entries[key] == nil || isLookedUp && s.words.Has(key):
		case isRead(key):
			s.visit(at.Key(key), here.into(key), entries[key], all[key])
		default:
			s.found = append(s.found, unusedValue{At: at.Key(key), Meant: s.meant(here, at, key)})
		}
	}
}

// into returns the places that stand for one entry.
func (p places) into(key string) (below places) {
	for _, u := range p {
		if u.below[key] != nil {
			below = append(below, u.below[key])
		}
		if u.each != nil {
			below = append(below, u.each)
		}
	}
	return below
}

// meant returns a near key or else, if there is only one as near, the place above or below at which the chart reads this key.
func (s *unusedSearch) meant(here places, at objpath.Path, key string) string {
	var known []string
	for _, u := range here {
		known = slices.AppendSeq(known, maps.Keys(u.below))
	}
	if near := suggest.Closest(key, known); near != "" {
		return near
	}
	var elsewhere []string
	for _, u := range here {
		for name, below := range u.below {
			if below.below[key] != nil {
				elsewhere = append(elsewhere, at.Key(name).Key(key).String())
			}
		}
	}
	if len(at) > 0 && elsewhere == nil {
		above := places{s.top}
		for _, step := range at[:len(at)-1] {
			above = above.into(step.Key)
		}
		if slices.ContainsFunc(above, func(u *usage) bool { return u.below[key] != nil }) {
			return at[:len(at)-1].Key(key).String()
		}
	}
	if len(elsewhere) != 1 {
		return ""
	}
	return elsewhere[0]
}

// unused places what the child found. The line is not shown, since the value may be a password.
func (r *run) unused() (findings []finding.Finding) {
	for _, value := range r.output.Unused {
		if value.IsDefault && !r.isUsers() {
			continue
		}
		place, isWritten := r.setAt(value.At)
		if !isWritten {
			place = r.release.place()
		}
		place.Excerpt = ""
		found := UnusedValue.At(place, fmt.Sprintf("no template of the chart of release %s can read the value %s", r.release.Name, value.At))
		if found.Reason = r.release.Name + " " + value.At.String(); value.Meant != "" {
			found.Hint = suggest.Hint(value.Meant)
		}
		findings = append(findings, found)
	}
	return findings
}
