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
	var commands []string
	for i, o := range report.Objects {
		if i > 0 {
			out.WriteString("\n")
		}
		writeLines(out, "", o.Kind+" "+o.Name)
		switch {
		case o.Why != nil:
			writeWhy(out, o)
		case o.Suggestion == nil:
			writeLabels(out, o)
			if o.Mend != "" {
				commands = append(commands, o.Mend)
			}
		}
		if s := o.Suggestion; s != nil {
			writeLines(out, "  ", fmt.Sprintf("%s is the tightest level for its %s", s.Level, count(s.Workloads, "workload")))
			for _, blocker := range s.Blockers {
				writeLines(out, "  ", fmt.Sprintf("%s %s blocks %s: %s", blocker.Kind, blocker.Name, s.Next, blocker.Message))
			}
		}
		writeLines(out, "  assumed: ", o.Assumptions...)
	}
	if len(commands) > 0 {
		out.WriteString("\nThe stored labels differ. To mend them:\n")
	}
	writeLines(out, "  ", commands...)
	return out.Flush()
}

func writeWhy(w io.Writer, o labels.Object) {
	if o.Why.Present {
		writeLines(w, "  ", o.Why.Key+"="+o.Labels[o.Why.Key])
	} else {
		writeLines(w, "  ", o.Why.Key+" is absent")
	}
	writeLines(w, "      ", o.Why.Reasons...)
}

func writeLabels(w io.Writer, o labels.Object) {
	because := map[string]string{}
	for _, derived := range o.Derived {
		because[derived.Key] = derived.Because
	}
	for _, key := range slices.Sorted(maps.Keys(o.Labels)) {
		margin := "  "
		if _, changes := o.Set[key]; changes {
			margin = "+ "
		}
		if writeLines(w, margin, key+"="+o.Labels[key]); because[key] != "" {
			writeLines(w, "      ", because[key])
		}
	}
	writeLines(w, "- ", o.Removed...)
	for _, key := range slices.Sorted(maps.Keys(o.Annotations)) {
		writeLines(w, "  ", "annotation "+key+"="+o.Annotations[key])
	}
	for _, taint := range o.Taints {
		writeLines(w, "  ", "taint "+taint.ToString())
	}
	for _, key := range slices.Sorted(maps.Keys(o.ExtendedResources)) {
		writeLines(w, "  ", "resource "+key+"="+o.ExtendedResources[key])
	}
	writeLines(w, "  note: ", o.Notes...)
}
