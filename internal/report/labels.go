package report

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/labels"
)

// LabelsText writes each object's labels with their reasons, and then the commands that mend the stored ones.
// With a question about one key, or a suggestion, it writes only the answer to that.
func LabelsText(w io.Writer, report *labels.Report) error {
	out := bufio.NewWriter(w)
	line := func(margin, format string, args ...any) {
		out.WriteString(margin + oneLine(fmt.Sprintf(format, args...)) + "\n")
	}
	var commands []string
	for i, o := range report.Objects {
		if i > 0 {
			out.WriteString("\n")
		}
		line("", "%s %s", o.Kind, o.Name)
		switch {
		case o.Why != nil:
			writeWhy(line, o)
		case o.Suggestion == nil:
			writeLabels(line, o)
			if o.Mend != "" {
				commands = append(commands, o.Mend)
			}
		}
		if s := o.Suggestion; s != nil {
			line("  ", "%s is the tightest level for its %s", s.Level, count(s.Workloads, "workload"))
			for _, blocker := range s.Blockers {
				line("  ", "%s %s blocks %s: %s", blocker.Kind, blocker.Name, s.Next, blocker.Message)
			}
		}
		for _, assumption := range o.Assumptions {
			line("  ", "assumed: %s", assumption)
		}
	}
	if len(commands) > 0 {
		out.WriteString("\nThe stored labels differ. To mend them:\n")
	}
	for _, command := range commands {
		line("  ", "%s", command)
	}
	return out.Flush()
}

type lineWriter func(margin, format string, args ...any)

func writeWhy(line lineWriter, o labels.Object) {
	if o.Why.Present {
		line("  ", "%s=%s", o.Why.Key, o.Labels[o.Why.Key])
	} else {
		line("  ", "%s is absent", o.Why.Key)
	}
	for _, reason := range o.Why.Reasons {
		line("      ", "%s", reason)
	}
}

func writeLabels(line lineWriter, o labels.Object) {
	because := map[string]string{}
	for _, derived := range o.Derived {
		because[derived.Key] = derived.Because
	}
	for _, key := range slices.Sorted(maps.Keys(o.Labels)) {
		margin := "  "
		if _, changes := o.Set[key]; changes {
			margin = "+ "
		}
		if line(margin, "%s=%s", key, o.Labels[key]); because[key] != "" {
			line("      ", "%s", because[key])
		}
	}
	for _, key := range o.Removed {
		line("- ", "%s", key)
	}
	for _, key := range slices.Sorted(maps.Keys(o.Annotations)) {
		line("  ", "annotation %s=%s", key, o.Annotations[key])
	}
	for _, taint := range o.Taints {
		line("  ", "taint %s", taint.ToString())
	}
	for _, key := range slices.Sorted(maps.Keys(o.ExtendedResources)) {
		line("  ", "resource %s=%s", key, o.ExtendedResources[key])
	}
	for _, note := range o.Notes {
		line("  ", "note: %s", note)
	}
}
