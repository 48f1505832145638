package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/accessdiff"
	"github.com/kubeverdict/kubeverdict/internal/check"
)

// byCluster parts the changes of each cluster, and those of the builds that name none.
func byCluster(changes []check.Change) [][]check.Change {
	return groupBy(changes, func(change check.Change) string { return change.Cluster })
}

// heading counts the changes: "1 added, 2 changed in clusters/prod".
func heading(changes []check.Change, cluster string) string {
	counts := map[check.ChangeKind]int{}
	for _, change := range changes {
		counts[change.Change]++
	}
	var parts []string
	for _, kind := range []check.ChangeKind{check.Added, check.Changed, check.Removed} {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
	}
	return strings.Join(parts, ", ") + after(" in ", cluster)
}

var changeMarks = map[check.ChangeKind]string{check.Added: "+", check.Changed: "~", check.Removed: "-"}

// changeLine names an object and says what happens to it.
func changeLine(change check.Change) string {
	line := changeMarks[change.Change] + " " + change.String()
	if change.Cluster == "" && change.Source != "" {
		line += ", in " + change.Source
	}
	if change.Change == check.Removed && !change.Pruned {
		line += " (nothing is known to delete it from the cluster)"
	}
	return line
}

// writeChangesText lists the changed objects and the names of their fields. The Markdown and JSON formats have the values.
func writeChangesText(w io.Writer, changes []check.Change) {
	const mostObjects, mostFields = 50, 4
	for _, group := range byCluster(changes) {
		writeLines(w, "change: ", heading(group, group[0].Cluster))
		for _, change := range group[:min(len(group), mostObjects)] {
			line := changeLine(change)
			if len(change.Fields) > 0 {
				line += ": " + firstFew(each(change.Fields, func(field check.FieldChange) string { return shortenTo(field.Field, maxExcerpt) }), mostFields)
			}
			writeLines(w, "  ", line)
		}
		if rest := len(group) - mostObjects; rest > 0 {
			fmt.Fprintf(w, "  and %d more, which -o json lists\n", rest)
		}
		fmt.Fprintln(w)
	}
}

// accessEntries drops the clusters' names, and with them the entries that several clusters share.
func accessEntries(changes []check.AccessChange) []accessdiff.Entry {
	var entries []accessdiff.Entry
	for _, same := range groupBy(changes, func(change check.AccessChange) string { return fmt.Sprint(change.Subject, accessLines(change.Entry)) }) {
		entries = append(entries, same[0].Entry)
	}
	return entries
}
