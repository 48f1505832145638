package helm

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/sight"
)

// This file records what we made up for a chart that nothing says how to install.

var assumesName = finding.Doubt{Label: "rest on the name that we gave their release", Remedy: "give the real one with --release-name, or under `releases` in the configuration"}

// standIns returns the holes of one of a release's objects.
func (r *run) standIns(item *input.Item, source []byte) (holes sight.Holes) {
	if r.release.NameIsAssumed {
		holes = append(holes, sight.Hole{
			Sort: sight.StandIn, Doubt: assumesName, What: "the release's name, which we take to be " + assumedName,
			Hides: func(basis sight.Basis) bool { return restsOnName(item.Object.Object, basis) },
		})
	}
	if !r.release.isDeclared() {
		holes = append(holes, sight.Hole{
			Sort: sight.StandIn, Doubt: needsValues, What: "a value that the chart leaves empty for its installer",
			Hides: func(basis sight.Basis) bool {
				return slices.ContainsFunc(basis.Fields, func(at objpath.Path) bool { return r.isLeftEmpty(item, at, source) })
			},
		})
	}
	return holes
}

// restsOnName reports whether a policy read the name, or a text is too long only for the name's length.
func restsOnName(object map[string]any, basis sight.Basis) (rests bool) {
	objpath.Walk(object, func(path objpath.Path, value any) bool {
		text, _ := value.(string)
		if shortest := strings.ReplaceAll(text, assumedName, "a"); shortest != text {
			isRefused := basis.Read(path) && len(text) > basis.MaxLength || basis.Fields == nil && slices.Equal(path, objpath.Of("metadata", "name")) // A controller names things after it.
			rests = rests || basis.MaxLength > 0 && isRefused && len(shortest) <= basis.MaxLength || basis.Fields == nil && basis.Reads != nil && basis.Reads(path)
		}
		return !rests
	})
	return rests
}

var valueReference = regexp.MustCompile(`\.Values((?:\.\w+)+)`)

// isLeftEmpty reports whether the template fills a field with a value that is empty by default, and that nobody has set.
func (r *run) isLeftEmpty(item *input.Item, at objpath.Path, source []byte) bool {
	line := templateLine(item, at, source)
	if value, _ := at.Get(item.Object.Object); len(at) == 0 || !isScalar(value) || strings.Contains(line, "default") {
		return false
	}
	layers := r.layers()
	return slices.ContainsFunc(valueReference.FindAllStringSubmatch(line, -1), func(match []string) bool {
		path := objpath.Of(strings.Split(match[1][1:], ".")...)
		setBy := slices.IndexFunc(layers, func(l layer) bool { return path.IsIn(l.decoded) })
		if setBy < len(r.release.Values) { // The user has set it, or the chart does not have it.
			return false
		}
		value, _ := path.Get(layers[setBy].decoded)
		return isEmpty(value)
	})
}
