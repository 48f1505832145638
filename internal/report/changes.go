package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeverdict/kubeverdict/internal/accessdiff"
	"github.com/kubeverdict/kubeverdict/internal/check"
)

// clusterChanges is what a change does to one cluster, or to the builds that name none.
type clusterChanges struct {
	cluster string
	changes []check.Change
}

func byCluster(changes []check.Change) []clusterChanges {
	var clusters []clusterChanges
	for _, change := range changes {
		i := slices.IndexFunc(clusters, func(c clusterChanges) bool { return c.cluster == change.Cluster })
		if i < 0 {
			i, clusters = len(clusters), append(clusters, clusterChanges{cluster: change.Cluster})
		}
		clusters[i].changes = append(clusters[i].changes, change)
	}
	return clusters
}

// heading counts the changes: "1 added, 2 changed in clusters/prod".
func (c clusterChanges) heading() string {
	counts := map[check.ChangeKind]int{}
	for _, change := range c.changes {
		counts[change.Change]++
	}
	var parts []string
	for _, kind := range []check.ChangeKind{check.Added, check.Changed, check.Removed} {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
	}
	if c.cluster == "" {
		return strings.Join(parts, ", ")
	}
	return strings.Join(parts, ", ") + " in " + c.cluster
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
	for _, c := range byCluster(changes) {
		fmt.Fprintf(w, "change: %s\n", oneLine(c.heading()))
		for _, change := range c.changes[:min(len(c.changes), mostObjects)] {
			line := changeLine(change)
			if len(change.Fields) > 0 {
				fields := make([]string, len(change.Fields))
				for i, field := range change.Fields {
					fields[i] = shortenTo(field.Field, maxExcerpt)
				}
				line += ": " + firstFew(fields, mostFields)
			}
			fmt.Fprintf(w, "  %s\n", oneLine(line))
		}
		if rest := len(c.changes) - mostObjects; rest > 0 {
			fmt.Fprintf(w, "  and %d more, which -o json lists\n", rest)
		}
		fmt.Fprintln(w)
	}
}

// accessEntries drops the clusters' names, and with them the entries that several clusters share.
func accessEntries(changes []check.AccessChange) []accessdiff.Entry {
	var entries []accessdiff.Entry
	seen := sets.New[string]()
	for _, change := range changes {
		if key := fmt.Sprint(change.Subject, accessLines(change.Entry)); !seen.Has(key) {
			seen.Insert(key)
			entries = append(entries, change.Entry)
		}
	}
	return entries
}
