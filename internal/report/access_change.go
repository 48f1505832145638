package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/accessdiff"
)

// The text and Markdown formats show this much of a change in access. The JSON has it all.
const (
	mostAccessSubjects = 20
	mostAccessLines    = 6
	mostAccessObjects  = 6
)

// accessLines puts an entry in words, with one line for the permissions that share their verbs and their namespace.
func accessLines(entry accessdiff.Entry) []string {
	return slices.Concat(permissionLines("gains", entry.Gained), permissionLines("loses", entry.Lost))
}

func permissionLines(change string, permissions []accessdiff.Permission) (lines []string) {
	verbsOf := func(p accessdiff.Permission) string { return strings.Join(slices.Sorted(slices.Values(p.Verbs)), ", ") }
	for _, group := range groupBy(permissions, func(p accessdiff.Permission) [2]string { return [2]string{verbsOf(p), p.Where()} }) {
		verbs, objects := verbsOf(group[0]), each(group, accessdiff.Permission.Object)
		if verbs != "" {
			verbs += " on "
		}
		lines = append(lines, change+" "+verbs+strings.Join(cutAccess(objects, mostAccessObjects, "and %d more"), ", ")+group[0].Where())
	}
	return cutAccess(lines, mostAccessLines, change+" %d more kinds of access")
}

func cutAccess(items []string, most int, rest string) []string {
	if len(items) <= most+1 {
		return items
	}
	return append(items[:most:most], fmt.Sprintf(rest, len(items)-most))
}

// writeAccessText writes who gains and loses what, and a blank line; nothing if nobody does.
func writeAccessText(w io.Writer, entries []accessdiff.Entry) {
	if len(entries) == 0 {
		return
	}
	fmt.Fprintln(w, "access:")
	for _, entry := range entries[:min(len(entries), mostAccessSubjects)] {
		writeLines(w, "  ", entry.Subject.String())
		writeLines(w, "    ", accessLines(entry)...)
	}
	if rest := len(entries) - mostAccessSubjects; rest > 0 {
		fmt.Fprintf(w, "  and %s, which -o json lists\n", count(rest, "more subject"))
	}
	fmt.Fprintln(w)
}

// writeAccessMarkdown writes a table.
func writeAccessMarkdown(w io.Writer, entries []accessdiff.Entry) {
	if len(entries) == 0 {
		return
	}
	fmt.Fprint(w, "\n| Subject | Access |\n|---|---|\n")
	for _, entry := range entries[:min(len(entries), mostAccessSubjects)] {
		fmt.Fprintf(w, "| %s | %s |\n", markdownCell(entry.Subject.String()), markdownCell(strings.Join(accessLines(entry), "; ")))
	}
	if rest := len(entries) - mostAccessSubjects; rest > 0 {
		fmt.Fprintf(w, "\nThe access of %s changes, which `-o json` lists.\n", count(rest, "more subject"))
	}
}
