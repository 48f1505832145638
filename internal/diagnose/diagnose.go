// Package diagnose finds where in an object the server's refusal lies, and the
// faults behind it that the server never got to.
package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Mended is a copy of an object with its decoding faults taken out, so that
// submitting it shows the faults of the later stages.
type Mended struct {
	Object server.Object
	// SchemaFaults are those of the apply schema; ValueFaults those of values that do not parse.
	SchemaFaults, ValueFaults []finding.Finding

	removed []objpath.Path
	renamed []rename
}

type rename struct {
	to   objpath.Path
	from string
}

// MaxFaults bounds the faults that are listed for one object.
const MaxFaults = 100

// maxFaults bounds the search for those of one kind. The one more shows that a list is cut.
const maxFaults = MaxFaults + 1

// maxRounds bounds the search: the schema check reports one bad item of a list at a time.
const maxRounds = 20

// Mend finds every fault for which server-side apply could not decode an object.
func Mend(object server.Object, types managedfields.TypeConverter) *Mended {
	m := &Mended{Object: object.DeepCopy()}
	m.mendNewerFields()
	m.mendUnknownFields(types)
	for range maxRounds {
		if !m.mendTypes(types) {
			break
		}
	}
	m.mendValues()
	return m
}

// Faults returns the decoding faults.
func (m *Mended) Faults() []finding.Finding {
	return slices.Concat(m.SchemaFaults, m.ValueFaults)
}

// FaultsOfOriginal takes the faults of the mended object, and returns those that are not of our making, as faults of the original.
func (m *Mended) FaultsOfOriginal(faults []finding.Finding) []finding.Finding {
	var later []finding.Finding
	for _, fault := range faults {
		ours := slices.ContainsFunc(m.removed, func(removed objpath.Path) bool {
			if fault.Path.HasPrefix(removed) || strings.HasPrefix(fault.Field, removed.String()) {
				return true
			}
			// What lost a part may fail for that alone: labels against a selector, a backend with no port.
			// A field that is missing there is a fault of its own, unless it is the part or stood beside it.
			missesPart := len(fault.Path) == len(removed)-1 || strings.Contains(fault.Field, removed[len(removed)-1].Key)
			return len(fault.Path) > 0 && removed.HasPrefix(fault.Path) && (fault.Flaw != finding.AbsentField || missesPart)
		})
		if !ours {
			fault.Path = m.original(fault.Path)
			later = append(later, fault)
		}
	}
	return later
}

func (m *Mended) original(path objpath.Path) objpath.Path {
	path = slices.Clone(path)
	for _, renamed := range slices.Backward(m.renamed) {
		if path.HasPrefix(renamed.to) {
			path[len(renamed.to)-1].Key = renamed.from
		}
	}
	return path
}

func (m *Mended) remove(path objpath.Path) {
	if removed := path.Remove(m.Object.Object); len(removed) > 0 {
		m.removed = append(m.removed, removed)
	}
}

// mendTypes reports whether it found a fault.
func (m *Mended) mendTypes(types managedfields.TypeConverter) bool {
	_, err := types.ObjectToTyped(m.Object)
	errs, ok := errors.AsType[typed.ValidationErrors](err)
	if !ok {
		return false
	}
	slices.SortFunc(errs, func(a, b typed.ValidationError) int { return cmp.Compare(a.Error(), b.Error()) })
	errs = errs[:min(len(errs), maxFaults)]
	paths := make([]objpath.Path, len(errs))
	for i, err := range errs {
		place := err.Path
		if match := badElement.FindStringSubmatch(err.ErrorMessage); match != nil {
			place += "[" + match[1] + "]"
		} else if match := duplicateKey.FindStringSubmatch(err.ErrorMessage); match != nil {
			place += match[1]
		}
		paths[i], _ = objpath.Resolve(place, m.Object.Object)
	}
	before := len(m.SchemaFaults)
	for i, err := range errs {
		fault := finding.Finding{Field: err.Path, Path: m.original(paths[i]), Message: err.ErrorMessage, Flaw: flawOf(err.ErrorMessage)}
		if slices.ContainsFunc(m.SchemaFaults[:before], func(other finding.Finding) bool { return other.Field == fault.Field && other.Message == fault.Message }) {
			continue
		}
		switch value, _ := paths[i].Get(m.Object.Object); value.(type) {
		case bool, int64, float64:
			if expectsString(err.ErrorMessage) {
				fault.Flaw, fault.Hint = finding.Unquoted, "put it in quotes: unquoted, YAML reads it as "+describe(value)
				paths[i].Set(m.Object.Object, fmt.Sprint(value))
				break
			}
			m.remove(paths[i])
		default:
			m.remove(paths[i])
		}
		m.SchemaFaults = append(m.SchemaFaults, fault)
	}
	return len(m.SchemaFaults) > before
}

func describe(scalar any) string {
	if _, ok := scalar.(bool); ok {
		return "a boolean"
	}
	return "a number"
}

func (m *Mended) mendValues() {
	convert := func(fields map[string]any) error {
		_, err := server.Convert(m.Object.GroupVersionKind(), fields)
		return err
	}
	for _, fault := range isolate(m.Object.Object, convert) {
		m.remove(fault.Path)
		fault.Path = m.original(fault.Path)
		m.ValueFaults = append(m.ValueFaults, fault)
	}
}
